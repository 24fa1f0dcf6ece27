"""Small models that between them use every feature that an export has to express."""

import numpy as np
import pandas as pd

from dxecon import Model
from dxecon.synthesis import make_evidence

OUTCOMES = {
    "diseased": {
        "treat": {"cost": 900, "qalys": "gamma(mean=0.3, se=0.05)"},
        "discharge": {"cost": 200},
    },
    "healthy": {"treat": {"cost": 400, "qalys": -0.01}, "discharge": {}},
}
SUMMARY = {
    "logit_sensitivity": 1.5,
    "logit_specificity": 2.0,
    "sd_sensitivity": 0.8,
    "sd_specificity": 1.2,
    "correlation": -0.5,
}


def model(**sections):
    base = {
        "prevalence": "beta(20, 80)",
        "tests": {"A": {"sensitivity": "beta(80, 20)", "specificity": 0.9, "cost": 40}},
        "strategies": {"None": "discharge", "Test": "A"},
        "outcomes": OUTCOMES,
        "settings": {"draws": 12},
    }
    return Model(**base | sections)


def paying(cost, **sections):
    healthy = {"treat": {"cost": cost}, "discharge": {}}
    return model(outcomes=OUTCOMES | {"healthy": healthy}, **sections)


def accuracy_draws(**options):
    rng = np.random.default_rng(1)
    draws = pd.DataFrame({k: v + 0.1 * rng.standard_normal(40) for k, v in SUMMARY.items()})
    return make_evidence(draws=draws, **options)


def formulas():
    """Signs, powers, comparisons, names that look like cells, and formulas too large for one."""
    parameters = {
        "x": "normal(2, 0.1)",
        "X": 3,
        "CA125": "-x^2 + (-X)^2 + 2^-x + 2^x^0.5 - -x - (X - x) / (X / x)",
        "r": "(1 < x <= 3) * 5 + (x != X) - (x == X) + ifelse(x > 2, 7, 9) + ifelse(X - 3, 1, 2)",
        "TRUE": "min(x, X, 1.9) + max(x, 2) + sqrt(x) + log(x) + exp(-x) + normal_cdf(x - 2)",
        "function": "logit(expit(x) / 2) + probability(x, 0.5) + expit(-800 * x) + (X - 3)^(X - 3)",
        "é": "expit(logit(X - 3)) + exp(log(X - 3)) + 1e-3",
        "long": " + ".join(f"x * {at}" for at in range(2, 150)),
        "deep": "sqrt(1 + " * 70 + "x" + ")" * 70,
    }
    return paying("100 * (CA125 + r + TRUE + function + é + deep) + long", parameters=parameters), {
        "x": 2.5
    }


def rescaled_shares():
    """A price that rests on a state's share, under another prevalence."""
    built = model(
        prevalence=None,
        states={"early": "beta(6, 94)", "very late": 0.02, "healthy": "rest"},
        tests={"A": {"sensitivity": 0.8, "specificity": 0.9, "cost": "1000 * states.early"}},
        strategies={"None": "discharge", "Test": {"rule": "A", "with": {"prevalence": 0.3}}},
        outcomes=dict.fromkeys(("early", "very late"), OUTCOMES["diseased"])
        | {"healthy": OUTCOMES["healthy"]},
        settings={"draws": 12, "diseased": ["early", "very late"]},
    )
    return built, {"states.very late": 0.05}


def distributions():
    """Each family with arguments that are other values, which the export draws itself."""
    parameters = {
        "m": "uniform(0.3, 0.5)",
        "s": 0.05,
        **{
            f"{family}_1": f"{family}(mean=m, se=s)"
            for family in (
                "beta",
                "gamma",
                "normal",
                "lognormal",
                "logistic",
                "uniform",
                "triangular",
            )
        },
        "beta_2": "beta(10 * m, 20000 * s)",
        "gamma_2": "gamma(shape=m, rate=1 / s)",
        "gamma_3": "gamma(shape=10 * m, scale=s)",
        "lognormal_2": "lognormal(meanlog=m, sdlog=s)",
        "halfnormal_1": "halfnormal(s)",
        "triangular_2": "triangular(0, s, m)",
        "mix": {"dirichlet": {"a": 30, "b": "4000 * s", "c": 0, "d": 0.5, "e": 12000}},
        "pair": {
            "multinormal": {"mean": {"u": 1, "v": 2}, "sd": {"u": 1, "v": 1}, "correlation": 0.5}
        },
    }
    names = [name for name in parameters if "_" in name]
    shares = "90 * mix.a + 9 * mix.b + mix.c + 900 * mix.d"
    cost = f"1000 * ({' + '.join(names)} + {shares} + pair.u * pair.v)"
    return paying(cost, parameters=parameters), {"s": 0.08}


def dependence():
    """Every closed form, `by`, failure, `with`, chance nodes and shares of people."""
    tests = {
        name: {"sensitivity": f"beta({70 + 2 * at}, 30)", "specificity": 0.8 + at / 100, "cost": at}
        for at, name in enumerate("ABCDEFGHI", 1)
    }
    tests["E"]["failure"] = {"by": "state", "diseased": 0.1, "healthy": 0.05}
    tests["J"] = {
        "sensitivity": {"by": "E", "positive": 0.9, "negative": 0.6, "failed": 0.7},
        "specificity": 0.7,
        "cost": {"by": "state", "diseased": 5, "healthy": "3 + 10 * share(J)"},
    }
    entries = {
        "three": {
            "tests": [*"ABC"],
            "correlation": [["A", "B", 0.2], ["C", "B", 0.1], [*"ABC", 0.02]],
        },
        "odds": {
            "tests": [*"DE"],
            "odds_ratio": {"diseased": "gamma(mean=4, se=1)", "healthy": 0.05},
        },
        "most": {"tests": [*"FG"], "share_of_max": {"diseased": 0.4, "healthy": -0.3}},
    }
    after_e = {"test": "E", "positive": "D or J", "negative": "D", "failed": "J and D"}
    strategies = {
        "Vote": "at_least(2, C, A, B)",
        "At once": {"rule": "F and not G or H", "parallel": True},
        "Fails": after_e,
        "J first": {"test": "J", "positive": after_e, "negative": "discharge", "cost": 7},
        "Dearer {k}": {"for": {"k": [2, 3]}, "with": {"F.cost": "F.cost * k"}, "rule": "G or F"},
        "Rarer": {"with": {"prevalence": "beta(5, 95)"}, "rule": "I"},
        "Attend": {
            "chance": {"by": "D", "positive": 0.9, "negative": 0.5},
            "then": {"rule": "A and B", "with": {"A.specificity": 0.7}},
            "else": "discharge",
        },
    }
    built = paying(
        "400 + 900 * share(treat)", tests=tests, dependence=entries, strategies=strategies
    )
    return built, {"D.sensitivity": 0.5, "F.cost": 50, "odds.odds_ratio.healthy": 1}


def curves():
    """Points on a summary curve, whose accuracy at the means is a mean over draws."""
    tests = {
        "A": {"evidence": "e", "fpf": 0.05, "cost": 10},
        "B": {"evidence": "new", "fpf": "min(0.4, 2 * (1 - new.specificity))", "cost": 20},
        "C": {"evidence": "known", "cost": 5},
        "A2": {"repeat_of": "A"},
    }
    built = model(
        evidence={
            "e": accuracy_draws(),
            "new": accuracy_draws(target="predictive"),
            "known": make_evidence(summary=SUMMARY),
        },
        tests=tests,
        dependence={"again": {"tests": ["A", "A2"], "odds_ratio": 6}},
        strategies={
            "Twice": "A or A2",
            "B": "B and C",
            "A at {f}": {"for": {"f": [0, 0.2, 1]}, "with": {"A.fpf": "f"}, "rule": "A"},
        },
    )
    return built, {"A.fpf": 0.1, "e.sensitivity": 0.7, "known.logit_specificity": 1}


def continuous_cohorts():
    """The same with a rate for the one probability, and no `counting`, over fewer cycles."""
    built, changes = cohorts({"cycles": 6, "start_age": 68}, {"rate": "noisy(age)"}, small=True)
    return built, changes | {"course.cycles": 5, "course.start_age": 67.7}


def cohorts(timing=None, dying="noisy(age)", *, small=False):
    """Rates, curves, a tunnel, tolls, tables that are uncertain, and every way of counting."""
    ages = np.arange(60, 72)
    table = pd.DataFrame({"age": ages, "q": np.r_[np.linspace(0.01, 0.3, 11), 1], "se": 0.003})
    lookups = {
        "death": {"file": table, "key": "age", "value": "q", "beyond": "nearest"},
        "noisy": {"file": table[:-2], "key": "age", "value": "beta(mean=q, se=se)", "beyond": 0.5},
        "scaled": {"file": table, "key": "age", "value": "q * hr"},
        "limits": {
            "file": table,
            "key": "age",
            "value": "lognormal(lower=q, upper=2 * q)",
            "beyond": "nearest",
        },
    }
    well = {
        "ill": {"survival": "weibull(shape=1.4, scale=9)", "hazard_ratio": "hr", "cost": 3000},
        "worse": {"survival": "gompertz(shape=0.1, rate=0.02)", "qalys": -0.1},
        "dead": {"rate": "-log(1 - death(age))"},
        "well": "rest",
    }
    ill = {
        "worse": {"survival": "lognormal(meanlog=1, sdlog=0.8)", "at": "time_in_state"},
        "well": {"survival": "loglogistic(shape=1.2, scale=4)"},
        "dead": {"survival": "exponential(rate=0.1)"},
        "ill": "rest",
    }
    states = {
        "well": {
            "utility": "beta(mean=0.9 - 0.004 * time, se=0.02)",
            "cost": "900 * limits(age)",
            "to": well,
        },
        "ill": {
            "tunnel": 3,
            "utility": 0.6,
            "cost": {"care": "2000 / cycle_in_state", "drug": 50},
            "to": ill,
        },
        "worse": {
            "utility": "0.5 - scaled(min(age, 70)) / 4",
            "to": {"dead": dying, "worse": "rest"},
        },
        "dead": {"alive": False},
    }
    chain = {"cycles": 26, "cycle_years": "1 / 2", "start_age": 60, "states": states}
    chain |= timing or {"counting": "trapezoid"}
    first = "late" if small else "early"  # each cohort in continuous time has two wide sheets
    short = {
        "a": {"utility": 0.7, "cost": f"{first}.cost / 100", "to": {"dirichlet": {"a": 8, "b": 2}}},
        "b": {"alive": False},
    }
    better = {"Better care": {"rule": "A", "with": {"hr": 0.5}}}
    built = model(
        parameters={"hr": "lognormal(median=0.8, lower=0.7, upper=0.914)"},
        lookups=lookups,
        markov={
            "course": chain,
            "first": {"cycles": 5, "counting": "start", "discount_at": "end", "states": short},
            "last": {"cycles": 5, "counting": "end", "discount_at": "start", "states": short},
        },
        cohorts={
            "early": {"markov": "course", "start": "well"},
            "late": {
                "markov": "course",
                "start": {"well": "beta(7, 3)", "ill": "rest"},
                "with": {"hr": "hr * 1.2"},
            },
            "one": {"markov": "first", "start": "a"},
            "other": {"markov": "last", "start": "a"},
        },
        strategies={"None": "discharge", "Test": "A"} | ({} if small else better),
        outcomes={
            "diseased": {"treat": {"cohort": first, "cost": 50}, "discharge": {"cohort": "late"}},
            "healthy": {
                "treat": {"cohort": "one"},
                "discharge": {"qalys": "other.life_years", "cost": "other.cost"},
            },
        },
    )
    return built, {"hr": 0.9, "course.cycles": 20, "course.start_age": 61.5, "discount.qalys": 0.06}


def treated_for(cost, **sections):
    """The ill die at a rate of 1.5, and bear this cost in a tunnel of two years."""
    ill = {"tunnel": 2, "cost": cost, "utility": 0.5, "to": {"dead": {"rate": 1.5}, "ill": "rest"}}
    return model(
        prevalence=0.5,
        markov={"course": {"cycles": 6, "states": {"ill": ill, "dead": {"alive": False}}}},
        cohorts={"life": {"markov": "course", "start": "ill"}},
        strategies={"All": "treat"},
        outcomes={"diseased": {"treat": {"cohort": "life"}}, "healthy": {"treat": {}}},
        settings={"draws": 3, "discount": {"costs": 0, "qalys": 0}},
        **sections,
    )


def pasted():
    """What no formula can give. The change is to an input that none of it rests on."""
    tests = {
        "A": {"sensitivity": "beta(80, 20)", "specificity": 0.9, "cost": 40},
        "B": {"sensitivity": 0.7, "specificity": "logitnormal(meanlogit=centre, sdlogit=0.2)"},
        "C": {"evidence": "e", "fpf": 0.1},
        "C2": {"repeat_of": "C"},
    }
    states = {
        "well": {
            "utility": "logitnormal(meanlogit=2 - time / 9, sdlogit=0.1)",
            "to": {"dead": 0.5, "well": "rest"},
        },
        "dead": {"alive": False},
    }
    built = paying(
        "100 * life.qalys",
        parameters={"centre": 1.5},
        evidence={"e": accuracy_draws(target="population")},
        tests=tests,
        dependence={
            "copula": {"tests": ["A", "B"], "latent_correlation": 0.6},
            "again": {"tests": ["C", "C2"], "correlation": 0},
        },
        markov={"course": {"cycles": 8, "states": states}},
        cohorts={"life": {"markov": "course", "start": "well"}},
        strategies={"Either": "A or B", "Once": "C", "Twice": "C and C2"},
    )
    return built, {"A.cost": 90}


LIVE = (formulas, rescaled_shares, distributions, dependence, curves, cohorts, continuous_cohorts)
