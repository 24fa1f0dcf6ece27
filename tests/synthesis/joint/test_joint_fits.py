"""The joint meta-analysis, sampled: against JAGS, a plain likelihood and a known truth."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from monte_carlo import mean_gap, misses
from pytest import approx
from scipy import stats
from scipy.special import expit, logit

from dxecon import Model, evaluate, load_model, write_report
from dxecon.graph.streams import monte_carlo_error
from dxecon.spec.places import Origin, Place
from dxecon.synthesis import load_fit, synthesize
from dxecon.synthesis.catalogue import read_options
from dxecon.synthesis.engines.samplers.compiling import compile_model, without_compiler
from dxecon.synthesis.models.joint import hierarchy
from dxecon.synthesis.models.joint.forms import Form

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")]

SIDES = {"se": "sensitivity", "sp": "specificity"}
# Illustrative payoffs: a referral gains a person with a clot 0.263 QALYs, and costs anyone 200.
DVT_MODEL = """\
prevalence: 0.15
settings: {{wtp: 20000, draws: 8000}}
evidence:
  review: {{studies: '{path}', model: joint, reference: dvt}}
tests:
  wells: {{evidence: review}}
  ddimer: {{evidence: review}}
strategies:
  Either: wells or ddimer
  Both: wells and ddimer
  D-dimer: ddimer
outcomes:
  diseased: {{treat: {{cost: 200, qalys: 0.263}}, discharge: {{}}}}
  healthy: {{treat: {{cost: 200}}, discharge: {{}}}}
"""
DEPENDENCE = "dependence:\n  pair: {tests: [wells, ddimer], evidence: review}\n"


def jags(shared, name):
    return json.loads((shared / f"reference/patterns/joint_dvt_{name}.json").read_text())[
        "posterior"
    ]


@pytest.fixture(scope="module")
def dvt_runs(shared, tmp_path_factory):
    path, runs = tmp_path_factory.mktemp("dvt") / "model.yaml", []
    for entry in (DEPENDENCE, ""):
        text = DVT_MODEL.format(path=shared / "data/patterns/dvt_wells_ddimer.csv")
        path.write_text(text + entry)
        runs.append(evaluate(load_model(path)))
    return runs


@pytest.fixture(scope="module")
def dvt(dvt_runs):
    return dvt_runs[0].evaluation.scope.rows.samples["review"].fit


def agrees(fit, known, subjects):
    """The parameters' means and the table's rows, within the Monte Carlo errors of both runs."""
    gaps = {}
    for (k, subject), g in itertools.product(enumerate(subjects, start=1), (1, 2)):
        side, state = (("sensitivity", "diseased"), ("specificity", "healthy"))[g - 1]
        names, sign = (f"logit_{side}", f"sd_{side}"), (1, -1)[g - 1]
        if " and " in subject:
            names, sign = (f"log_odds_ratio_{state}", f"sd_log_odds_ratio_{state}"), 1
        for key, name, factor in zip(("mu", "sd"), names, (sign, 1), strict=True):
            draws = factor * fit.draws[f"{subject}.{name}"]
            gaps[subject, name] = mean_gap(draws, known[f"{key}[{g},{k}]"])
    rows = {}
    for short, side in SIDES.items():
        rows |= {f"{short.title()}[{j}]": (t, side) for j, t in ((1, "wells"), (2, "ddimer"))}
        for rule in ("and", "or"):
            rows[f"{short}_{rule}"] = f"wells {rule} ddimer", side
            rows[f"{short}_{rule}_indep"] = f"wells {rule} ddimer", f"{side}_if_independent"
    for key, name in rows.items():
        ours, theirs = fit.table.to_dict("index")[name], known[key]
        error = np.hypot(ours["mc_error"], 1.25 * theirs["mcse_mean"])
        gaps[key, "median"] = (ours["estimate"] - theirs["median"]) / error
        # A limit's error is its share's, over the density there, which the far half-width bounds.
        size = min(theirs["ess"], fit.diagnostics["ess_tail"][".".join(name)])
        for end, quantile in (("lower", "q025"), ("upper", "q975")):
            spread = max(theirs["sd"], abs(theirs[quantile] - theirs["median"]) / 1.96)
            gaps[key, end] = (ours[end] - theirs[quantile]) / (2.7 * spread * (2 / size) ** 0.5)
    assert not misses(gaps)


def test_margins_and_odds_ratio_agree_with_jags(shared, dvt):
    agrees(dvt, jags(shared, "or"), ["wells", "ddimer", "wells and ddimer"])


def test_the_conditional_form_agrees_with_jags(shared):
    path = shared / "data/patterns/dvt_wells_ddimer.csv"
    fit = synthesize(path, model="joint", reference="dvt", form="conditional", draws=8000)
    given = [f"ddimer given wells.{result}" for result in ("positive", "negative")]
    agrees(fit, jags(shared, "cond"), ["wells", *given])


def test_wells_and_ddimer_from_joint_fit_to_ceac_beside_independence(shared, dvt_runs):
    known, curves = jags(shared, "or"), []
    for run, suffix, best in zip(dvt_runs, ("", "_indep"), ("Either", "D-dimer"), strict=True):
        benefit = run.net_benefit().table.set_index("strategy")
        assert benefit["rank"].idxmin() == best
        for strategy, rule in (("Either", "or"), ("Both", "and")):
            se, sp = (known[f"{short}_{rule}{suffix}"] for short in SIDES)
            expected = 0.15 * 5060 * se["mean"] - 0.85 * 200 * (1 - sp["mean"])
            nmb = 20_000 * run.draws[f"qalys.{strategy}"] - run.draws[f"cost.{strategy}"]
            theirs = np.hypot(759 * se["mcse_mean"], 170 * sp["mcse_mean"])
            error = np.hypot(monte_carlo_error(nmb.to_numpy()), theirs)
            assert benefit["nmb"][strategy] == approx(expected, abs=4 * error)

        def positives(state, run=run, independent=bool(suffix)):
            both, first, second, _ = run.draws.filter(like=f"review.{state}.").to_numpy().T
            a, b = both + first, both + second
            both = a * b if independent else both
            return np.array([a + b - both, both, b])

        winners = (759 * positives("diseased") - 170 * positives("healthy")).argmax(axis=0)
        curve = run.ceac().table.query("wtp == 20000").set_index("strategy")["probability_best"]
        assert curve[["Either", "Both", "D-dimer"]].tolist() == approx(
            np.bincount(winners, minlength=3) / len(winners)
        )
        curves.append(curve["Either"])
    assert curves[0] > curves[1] + 0.1


SCORES = ("high", "moderate", "low")
# The chance of each score, and of a positive marker after it, in the diseased and the healthy.
TRUTH = np.array([[[0.5, 0.3, 0.2], [0.95, 0.85, 0.6]], [[0.1, 0.3, 0.6], [0.7, 0.5, 0.2]]])
CELLS = TRUTH[:, 0, :, None] * np.stack([TRUTH[:, 1], 1 - TRUTH[:, 1]], axis=-1)
DESIGNS = ["both"] * 3 + ["score"] * 2 + ["marker"] * 2 + ["if low"] * 3 + ["only low"]


def simulated(seed, unverified=0.0):
    """Eleven studies of one truth, in every design. Only low scores are left unverified."""
    rng, rows = np.random.default_rng(seed), []
    for at, design in enumerate(DESIGNS):
        people = np.array([rng.multinomial(600, cells.ravel()) for cells in CELLS])
        for (state, score, marker), count in np.ndenumerate(people.reshape(CELLS.shape)):
            low = SCORES[score] == "low"
            if design == "only low" and not low:
                continue
            first = "" if design == "marker" else SCORES[score]
            second = "" if design == "score" or (design == "if low" and not low) else "+-"[marker]
            hidden = rng.binomial(count, unverified * (first == "low"))
            rows.append((f"S{at}", first, second, "+-"[state], count - hidden))
            rows.append((f"S{at}", first, second, "", hidden))
    table = pd.DataFrame(rows, columns=["study", "score", "marker", "ill", "count"])
    return table.groupby(list(table.columns[:4]), sort=False).sum().reset_index()


@pytest.fixture(scope="module")
def mixed():
    return synthesize(simulated(1), model="joint", reference="ill", selected="S10", draws=8000)


def test_studies_of_every_design_recover_the_truth(mixed):
    for state, cells in zip(("diseased", "healthy"), CELLS, strict=True):
        draws = mixed.draws.filter(regex=rf"^{state}\.").to_numpy()
        assert (abs(draws.mean(axis=0) - cells.ravel()) < 3 * draws.std(axis=0)).all()
        assert draws.std(axis=0).max() < 0.03
    found = mixed.table["estimate"].to_dict()
    assert found["marker given score.low", "specificity"] == approx(0.8, abs=0.03)
    assert found["not score.low or marker", "sensitivity"] == approx(0.92, abs=0.02)


def test_three_wells_scores_collapse_to_the_binary_fit_without_compiling_again(shared, mixed):
    compiled = compile_model.cache_info().misses
    path = shared / "data/patterns/dvt_wells3_ddimer.csv"
    fit = synthesize(path, model="joint", reference="dvt", draws=8000)
    assert compile_model.cache_info().misses == compiled
    # The models differ only in what the split of the upper two scores says of D-dimer.
    known, found = jags(shared, "or"), fit.table["estimate"].to_dict()
    for (short, side), rule in itertools.product(SIDES.items(), ("and", "or")):
        theirs = known[f"{short}_{rule}"]
        ours = found[f"not wells.low {rule} ddimer", side]
        assert ours == approx(theirs["median"], abs=0.25 * theirs["sd"])


@pytest.mark.parametrize(("name", "unverified"), [("odds-ratio", 0.5), ("conditional", 0)])
def test_the_density_is_that_of_a_plain_loop_over_rows(name, unverified):
    table = simulated(2, unverified)
    given = {"model": "joint", "reference": "ill", "form": name, "selected": "S10"}
    family, options = read_options(given, Place(Origin("options")))
    counts = family.read(table, options)
    form = Form(name, counts.results)
    priors = hierarchy.priors_of({"mean_specificity": "normal(1, 2)"}, name)
    data = hierarchy.model_data(counts, form)

    def plain(mean, sd, study, prevalence):
        centres, scales = np.tile([0, -1], 5), np.tile([1.69, 2], 5)
        if name == "odds-ratio":
            centres[6:], scales[6:] = 0, 2.5
        total = stats.norm.logpdf(mean, centres, scales).sum()
        total += stats.norm.logpdf(study, mean[:, None], sd[:, None]).sum()
        total += stats.logistic.logpdf(logit(prevalence)).sum()
        cells = form.chances(study.reshape(5, 2, -1))
        cells = cells * np.array([prevalence, 1 - prevalence])[:, None, None]
        for where, score, marker, ill, count in table.itertuples(index=False):
            own = cells[..., int(where[1:])]
            g, a, b = (
                labels.index(result) if result else slice(None)
                for labels, result in (("+-", ill), (SCORES, score), ("+-", marker))
            )
            chance = own[g, a, b].sum()
            if where == "S10":
                chance /= own[slice(None) if unverified else g, a].sum()
            total += count * np.log(chance)
        return total

    with without_compiler():
        import pymc as pm
        import pytensor.tensor as pt

        with pm.Model() as model:
            tensors = {key: pt.as_tensor(values) for key, values in data.items()}
            kept = hierarchy.joint_model(tensors, name, form.shape, tuple(priors.items()))
        outputs = [model.logp(jacobian=False), *model.replace_rvs_by_values([*kept.values()])]
        density = model.compile_fn(outputs, inputs=model.value_vars, mode="FAST_COMPILE")
        rng, start, gaps = np.random.default_rng(0), model.initial_point(), []
        for _ in range(3):
            point = {key: rng.normal(0, 0.5, value.shape) for key, value in start.items()}
            ours, mean, sd, study = density(point)
            up, down = (
                np.array([density(point | {"distance": point["distance"] + x})[-1] for x in steps])
                for steps in np.multiply.outer([1e-4, -1e-4], np.eye(len(study))[..., None])
            )
            moved = up - down
            prevalence = expit(point.get("prevalence", np.zeros(11)).ravel())
            gaps.append(
                ours - np.linalg.slogdet(moved.T)[1].sum() - plain(mean, sd, study, prevalence)
            )
    assert np.ptp(gaps) < 1e-7


def either(evidence):
    model = Model(
        prevalence=1,
        evidence={"e": evidence},
        tests={"wells": {"evidence": "e"}, "ddimer": {"evidence": "e"}},
        dependence={"pair": {"tests": ["ddimer", "wells"], "evidence": "e"}},
        strategies={"Either": "wells or ddimer"},
        outcomes={
            "diseased": {"treat": {"qalys": 1}, "discharge": {}},
            "healthy": {"treat": {}, "discharge": {}},
        },
    )
    return evaluate(model, draws=8000).draws["qalys.Either"].to_numpy()  # the rule's sensitivity


def test_each_target_of_a_saved_fit_reaches_a_pathway(dvt, tmp_path):
    dvt.save(tmp_path / "fit.nc")
    fit, rng = load_fit(tmp_path / "fit.nc"), np.random.default_rng(5)
    assert repr(fit) == repr(dvt)

    a, b = (
        expit(
            rng.normal(
                fit.draws[f"{t}.logit_sensitivity"], fit.draws[f"{t}.sd_sensitivity"], (20, 8000)
            )
        )
        for t in ("wells", "ddimer")
    )
    ratio = [fit.draws[f"wells and ddimer.{sd}log_odds_ratio_diseased"] for sd in ("", "sd_")]
    psi = np.exp(rng.normal(*ratio, (20, 8000)))
    s = 1 + (psi - 1) * (a + b)
    new = a + b - 2 * psi * a * b / (s + np.sqrt(s**2 - 4 * psi * (psi - 1) * a * b))
    assert stats.ks_2samp(either(fit.evidence("predictive")), new[0]).pvalue > 0.001
    population = either(fit.evidence("population"))
    assert population.mean() == approx(new.mean(), abs=4 * new.std() / new.size**0.5)
    assert population.std() < new.std() / 2
    # Study 9 missed 5 of 81 on both tests, far more than the rest: it is shrunk towards them.
    assert 76 / 81 < either(fit.evidence({"study": "9"})).mean() < 0.98
    assert either(fit.evidence()).mean() == approx(
        1 - fit.draws["diseased.negative.negative"].mean()
    )


def test_the_report_shows_each_design_and_rule(mixed, tmp_path):
    report = write_report(mixed, tmp_path).read_text(encoding="utf-8")
    for words in ("marker only after score low", "not score.low or marker", "odds-ratio (default)"):
        assert words in report
    drawn = {path.stem for path in (tmp_path / "figures").glob("*.png")}
    assert drawn == {"rules", "roc", "odds_ratios", "odds_ratios_2", "trace"}
