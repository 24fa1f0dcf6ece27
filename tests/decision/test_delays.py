"""Delay to diagnosis, against matrix exponentials and plain loops."""

import copy
from collections import defaultdict

import numpy as np
import outside
import pytest
from decision.everywhere import report_of, results
from pytest import approx
from scipy import integrate, stats
from scipy.linalg import expm

from dxecon import Model, evaluate, export_run
from dxecon.decision.pathways.ledger import ledger_of
from dxecon.decision.planning.plans import Budget
from dxecon.decision.planning.profiles import lifetime_uses, profile_of
from dxecon.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")
YEARS, FORCE = 20, np.log(1.035)
# By state: early, late and dead. Treatment slows progression, and costs more.
UTILITY, PROGRESSION, TREATING = np.array([0.85, 0.5, 0]), 4000, 900


def generator(ratio):
    return np.array([[-0.5 * ratio - 0.02, 0.5 * ratio, 0.02], [0, -0.3, 0.3], [0, 0, 0]])


def rewards(ratio, drug):
    """Cost and QALYs for a year in each state."""
    return np.array([[drug + 0.5 * ratio * PROGRESSION, 2000, 0], UTILITY]).T


MISSED, TREATED = (generator(1), rewards(1, 0)), (generator(0.3), rewards(0.3, 500))
ALIVE = np.array([1.0, 1, 0])


def span(people, phase, start, end):
    """Discounted cost and QALYs between two times, and the people at the second."""
    rates, amounts = phase
    net = rates - FORCE * np.eye(len(rates))
    years = np.linalg.solve(net, expm(net * (end - start)) - np.eye(len(rates)))
    return np.exp(-FORCE * start) * people @ years @ amounts, people @ expm(rates * (end - start))


def fixed(delay, found=1.0, visit_cost=0.0, visits=1):
    """Cost and QALYs, one visit at a time."""
    missed, now, total = np.array([1.0, 0, 0]), 0.0, np.zeros(2)
    for _ in range(visits):
        so_far, missed = span(missed, MISSED, now, now := min(now + delay, YEARS))
        seen = missed * ALIVE * (now < YEARS)
        paid = np.exp(-FORCE * now) * seen.sum() * (visit_cost + found * TREATING)
        total += so_far + span(found * seen, TREATED, now, YEARS)[0] + [paid, 0]
        missed = missed - found * seen
    return total + span(missed, MISSED, now, YEARS)[0]


def random(rates, found=1.0, visit_cost=0.0):
    coming = np.diag(rates * ALIVE)
    both = np.block([[MISSED[0] - found * coming, found * coming], [np.zeros((3, 3)), TREATED[0]]])
    amounts = np.vstack([MISSED[1], TREATED[1]])
    amounts[:3, 0] += rates * ALIVE * (visit_cost + found * TREATING)
    return span(np.eye(6)[0], (both, amounts), 0, YEARS)[0]


def sections(found, *, cycle=1, by_cycles=False):
    def moves(state, **rates):
        if not by_cycles:
            return {to: {"rate": rate} for to, rate in rates.items()} | {state: "rest"}
        whole = " + ".join(map(str, rates.values()))
        chance = f"/ ({whole}) * (1 - exp(-({whole}) * ill.cycle_years))"
        return {to: {"probability": f"{r} {chance}"} for to, r in rates.items()} | {state: "rest"}

    states = {
        "early": {"cost": {"drugs": "drug"}, "utility": 0.85},
        "late": {"cost": {"care": 2000}, "utility": 0.5, "to": moves("late", dead=0.3)},
        "dead": {"alive": False},
    }
    states["early"]["to"] = moves("early", late="0.5 * ratio", dead=0.02)
    states["early"]["to"]["late"]["cost"] = {"care": PROGRESSION}
    return {
        "prevalence": 1,
        "parameters": {"ratio": 0.3, "drug": 500},
        "markov": {
            "ill": {"cycles": f"{YEARS} / ill.cycle_years", "cycle_years": cycle, "states": states}
        },
        "cohorts": {
            "treated": {"markov": "ill", "start": "early"},
            "missed": {"markov": "ill", "start": "early", "with": {"ratio": 1, "drug": 0}},
        },
        "tests": {
            "Blood": {"sensitivity": 0.7, "specificity": 0.9, "cost": 10},
            "Scan": {"sensitivity": 0.8, "specificity": 0.95, "cost": {"imaging": 150}},
        },
        "strategies": {"None": "discharge", "All": "treat"},
        "outcomes": {
            "diseased": {
                "treat": {"cohort": "treated", "cost": {"surgery": TREATING}},
                "discharge": {"cohort": "missed"} | ({"found": found} if found else {}),
            },
            "healthy": {"treat": {"cost": TREATING}, "discharge": {}},
        },
        "settings": {"draws": 12},
    }


def model(found, changes=(), **options):
    """`changes` are by dotted path."""
    given = copy.deepcopy(sections(found, **options))
    for path, value in dict(changes).items():
        *keys, last = path.split(".")
        part = given
        for key in keys:
            part = part.setdefault(key, {})
        part[last] = value
    return Model(**given)


def missed(found, changes=(), **options):
    return results(model(found, changes, **options))[0]


# A fixed delay's visits take 1 / 2048 of a cycle, so are late by up to half of that.
BURST = 1e-4


@pytest.mark.parametrize("delay", [0, 0.25, 1, 2.7, 20])
def test_a_fixed_delay_is_two_spans_of_one_life(delay):
    assert missed({"after": delay}) == approx(fixed(delay), rel=BURST)


def yearly_and_weekly(changes=(), **options):
    return (results(model({"after": "3 / 12"}, changes, cycle=c, **options)) for c in (1, "1 / 52"))


def test_three_months_is_the_same_with_yearly_and_weekly_cycles():
    yearly, weekly = yearly_and_weekly()
    assert yearly[0] == approx(weekly[0], rel=BURST)
    # So is what the delay loses, which is far smaller.
    assert yearly[0] - yearly[1] == approx(weekly[0] - weekly[1], rel=0.002)


def test_so_it_is_with_probabilities_if_nobody_can_move_twice_in_a_year():
    dying = {"dead": "1 - exp(-0.2 * ratio * ill.cycle_years)", "early": "rest"}
    yearly, weekly = yearly_and_weekly({"markov.ill.states.early.to": dying}, by_cycles=True)
    assert yearly[0] == approx(weekly[0], rel=0.01)


def by_matrix(progressing, cycles_a_year):
    """Probabilities for each cycle, which are a root of one yearly matrix. No move has a toll."""
    rate = -np.log(1 - progressing)
    missed, treated = (expm(generator(rate / 0.5 * ratio) / cycles_a_year) for ratio in (1, 0.3))

    def chance(*at):
        return f"ifelse(ratio == 1, {missed[at]:.17g}, {treated[at]:.17g})"

    changes = {
        "markov.ill.states.early.to": {"late": chance(0, 1), "dead": chance(0, 2), "early": "rest"},
        "markov.ill.states.late.to": {"dead": chance(1, 2), "late": "rest"},
    }
    return model({"after": "3 / 12"}, changes, cycle=f"1 / {cycles_a_year}")


@pytest.mark.parametrize("progressing", [0.1, 0.3])
def test_so_it_is_with_progression_if_the_weekly_matrix_is_the_root_of_the_yearly(progressing):
    yearly, weekly = (results(by_matrix(progressing, cycles)) for cycles in (1, 52))
    assert yearly == approx(weekly, rel=0.01)


def test_a_delay_within_a_cycle_of_probabilities_is_warned_of_and_a_shorter_cycle_mends_it():
    progressing, exact = 1 - np.exp(-0.5), fixed(0.25)[1]
    with pytest.warns(match="shorter than a cycle of ill"):
        yearly = by_matrix(progressing, 1)
    assert results(yearly)[0, 1] / exact == approx(1.013, abs=0.001)  # as the manual says
    for cycles in (4, 52):
        shorter = by_matrix(progressing, cycles)
        assert not any("shorter than a cycle" in note for note in shorter.structure.notes)
        assert results(shorter)[0, 1] == approx(exact, rel=0.001)


def test_a_scenario_can_change_the_cycle():
    run = evaluate(
        model({"after": 0.25}, {"scenarios": {"Monthly": {"ill.cycle_years": "1 / 12"}}})
    )
    monthly = run.model.variants["scenarios"]["Monthly"]
    assert results(monthly)[0] == approx(fixed(0.25), rel=BURST)


def test_a_random_delay_may_differ_by_health_state():
    assert missed({"rate": 2}) == approx(random(np.full(3, 2.0)))
    assert missed({"rate": {"early": 0.2, "late": 3}}) == approx(random(np.array([0.2, 3, 0])))
    assert missed({"rate": 3, "in": ["late"]}) == approx(random(np.array([0, 3.0, 0])))


def test_a_delay_may_differ_between_people_or_be_uncertain():
    delays = stats.gamma(4, scale=0.25)
    expected = integrate.quad_vec(lambda d: fixed(d) * delays.pdf(d), 0, 10)[0]
    spread = {"after": {"between_people": "gamma(mean=1, se=0.5)"}}
    assert missed(spread) == approx(expected, rel=BURST)
    draws = evaluate(model({"after": {"uncertain": "gamma(mean=1, se=0.5)"}})).draws
    each = np.array([fixed(delay) for delay in draws["outcomes.diseased.discharge.found.after"]])
    assert draws[["cost.None", "qalys.None"]].to_numpy() == approx(each, rel=BURST)


AGAIN = {"then": {"rule": "Blood and Scan", "cost": 40}, "independent": True}
VISIT = {"found": 0.7 * 0.8, "visit_cost": 40 + 10 + 0.7 * 150}


def test_people_go_through_a_pathway_again_and_can_be_missed_again():
    assert missed({"rate": 2, **AGAIN}) == approx(random(np.full(3, 2.0), **VISIT))
    thrice = missed({"after": 0.5, "visits": 3, **AGAIN})
    assert thrice == approx(fixed(0.5, visits=3, **VISIT), rel=BURST)


def test_a_visit_follows_a_with_of_its_own_or_of_the_strategy():
    then = {"rule": "Scan", "with": {"Scan.sensitivity": 0.4}}
    found = missed({"rate": 2, "then": then, "independent": True})
    assert found == approx(random(np.full(3, 2.0), 0.4, 150))
    sooner = {"action": "discharge", "with": {"outcomes.diseased.discharge.found.after": 0.1}}
    assert missed({"after": 2}, {"strategies.None": sooner}) == approx(fixed(0.1), rel=BURST)
    useless = {"then": {"action": "treat", "with": {"ratio": 1}}, "after": 1}
    assert missed(useless)[1] == approx(fixed(YEARS)[1])


def by_cycles(shares, found=1.0, visit_cost=0.0):
    """By the trapezoid rule, with `shares` of people having their visit at each cycle's start."""
    total = np.zeros(2)
    for boundary, share in shares.items():
        groups = {(1, 0): np.array([1.0, 0, 0]), (0.3, 500): np.zeros(3)}
        for cycle in range(YEARS):
            early, late = 1.035**-cycle, 1.035 ** -(cycle + 1)
            if cycle == boundary:
                seen = groups[1, 0] * ALIVE
                total[0] += share * early * seen.sum() * (visit_cost + found * TREATING)
                groups = {(1, 0): groups[1, 0] - found * seen, (0.3, 500): found * seen}
            for (ratio, drug), people in groups.items():
                leave = 1 - np.exp(-0.5 * ratio - 0.02)
                worse = leave * 0.5 * ratio / (0.5 * ratio + 0.02)
                stay = np.exp(-0.3)
                after = people @ [[1 - leave, worse, leave - worse], [0, stay, 1 - stay], [0, 0, 1]]
                yearly = np.array([[drug, 2000, 0], UTILITY]).T
                total += share * (early * people + late * after) / 2 @ yearly
                total[0] += share * late * people[0] * worse * PROGRESSION
                groups[ratio, drug] = after
    return total


def test_by_cycles_a_visit_is_shared_between_the_ends_of_its_cycle():
    at_once = results(model({"after": 0}, by_cycles=True))
    assert at_once[0] == approx(at_once[1])
    assert missed({"after": 0.25}, by_cycles=True) == approx(by_cycles({0: 0.75, 1: 0.25}))
    once = missed({"after": 2.6, "visits": 1, **AGAIN}, by_cycles=True)
    assert once == approx(by_cycles({2: 0.4, 3: 0.6}, **VISIT))

    def near(end):
        return integrate.quad(lambda t: (1 - abs(t - end)) * np.exp(-t), max(end - 1, 0), end + 1)[
            0
        ]

    shares = {end: near(end) for end in range(25)}
    assert missed({"rate": 1}, by_cycles=True) == approx(by_cycles(shares))


def test_the_breakdown_keeps_categories_and_life_years():
    table = evaluate(model({"rate": 2, **AGAIN})).breakdown().table.query("strategy == 'None'")
    costs = table.query("measure == 'cost'").groupby("category")["discounted"].sum()
    rates = np.full(3, 2.0)
    visits = (random(rates, VISIT["found"], 1) - random(rates, VISIT["found"]))[0]
    assert costs["imaging"] == approx(visits * 0.7 * 150)
    assert costs["surgery"] == approx(visits * VISIT["found"] * TREATING)
    years = table.query("measure == 'life_years'")
    assert {"early (not found)", "late (treated)"} <= set(years["state"])


def test_mixed_cohorts_can_be_missed_or_found():
    frail = {"markov": "ill", "start": "late", "with": {"ratio": 1, "drug": 0}}
    changes = {"cohorts.frail": frail, "outcomes.diseased.discharge.cohort": "frail"}
    mixed = changes | {"outcomes.diseased.discharge.cohort": {"missed": 0.4, "frail": "rest"}}
    for options in ({}, {"by_cycles": True}):
        each = [missed({"after": 0.5}, own, **options) for own in ({}, changes)]
        assert missed({"after": 0.5}, mixed, **options) == approx(0.4 * each[0] + 0.6 * each[1])
    half = {"outcomes.diseased.treat.cohort": {"treated": 0.5, "missed": "rest"}}
    assert missed({"after": 1}, half)[1] == approx((fixed(1) + fixed(YEARS))[1] / 2, rel=BURST)


def first_years(found, outcome_costs="at_entry", **options):
    """What one missed person costs by category, and uses, in each of four years."""
    run = evaluate(model(found, **options)).evaluation
    budget = Budget(4, "", {}, outcome_costs, run.structure.place)
    profile, costs = profile_of(run.structure, "None", run.at_means, budget), defaultdict(float)
    for (_, category), amounts in profile.costs.items():
        costs[category] += amounts[:, 0]
    ever = lifetime_uses(run.structure, ledger_of(run.structure, "None", run.at_means), ["Blood"])
    return costs, profile, ever


@pytest.mark.parametrize("by_cycles", [False, True])
@pytest.mark.parametrize("delay", [0.25, 1, 1.5])
def test_a_budget_has_a_visit_in_the_year_in_which_it_falls(delay, by_cycles):
    def alive(time):
        return span(np.eye(3)[0], MISSED, 0, time)[1] @ ALIVE

    seen = alive(delay)
    if by_cycles:  # the share alive at each end of the cycle
        leave = 1 - np.exp(-0.52)
        worse = leave * 0.5 / 0.52
        second = (1 - leave) * (1 - leave + worse) + worse * np.exp(-0.3)
        seen = np.interp(delay, [0, 1, 2], [1, 1 - leave + worse, second])
    expected = approx(seen * np.eye(4)[int(delay)], rel=BURST, abs=1e-9)
    found = {"after": delay, "visits": 1, **AGAIN}
    costs, profile, ever = first_years(found, by_cycles=by_cycles)
    assert costs["surgery"] / (TREATING * VISIT["found"]) == expected
    assert costs["imaging"] / (0.7 * 150) == expected
    assert profile.uses["Blood"][:, 0] == expected
    assert ever["Blood"] == approx(seen, rel=BURST)
    assert list(profile.typed) == ["outcomes.diseased.treat.cost"]
    without = first_years(found, "left_out", by_cycles=by_cycles)[0]
    assert not np.any(without["surgery"]) and without["imaging"] == approx(costs["imaging"])


@pytest.mark.parametrize("by_cycles", [False, True])
def test_a_budget_has_random_visits_in_their_years(by_cycles):
    immortal = {"changes": {"markov.ill.states.early.to": {"early": "rest"}}}
    uses = first_years({"rate": 0.7}, by_cycles=by_cycles, **immortal)[1].uses
    assert uses["treat"][:, 0] == approx(-np.diff(np.exp(-0.7 * np.arange(5))))


FIRST_YEAR = {"parameters.drug": "ifelse(time < 1, 500, 0)"}


def test_time_continues_or_restarts_as_the_model_says():
    def drugs(start, end):
        """For those who are still early when found at half a year."""
        rate = 0.17 + FORCE
        at_start = np.exp(-(0.52 + FORCE) * 0.5)
        return 500 * at_start * (np.exp(-rate * (start - 0.5)) - np.exp(-rate * (end - 0.5))) / rate

    others = fixed(0.5)[0] - drugs(0.5, YEARS)
    for time, end in (("continues", 1), ("restarts", 1.5)):
        found = missed({"after": 0.5, "time": time}, FIRST_YEAR)[0]
        assert found == approx(others + drugs(0.5, end), rel=BURST)


def test_people_may_die_of_what_is_done_or_go_on_in_another_state():
    risky = {"after": 1, "then": {"chance": 0.1, "then": "lost", "else": "treat"}}
    found = missed(risky, {"outcomes.diseased.lost": {"cohort": "none"}})
    assert found == approx(0.9 * fixed(1) + 0.1 * span(np.eye(3)[0], MISSED, 0, 1)[0], rel=BURST)
    so_far, people = span(np.eye(3)[0], MISSED, 0, 1)
    cured = so_far + span(np.eye(3)[0] * (people @ ALIVE), TREATED, 1, YEARS)[0]
    assert missed({"after": 1, "move": {"late": "early"}})[1] == approx(cured[1], rel=BURST)


@pytest.mark.parametrize(
    "found, changes, message",
    [
        ({"then": "treat"}, {}, "give one of `after`.*and `rate`"),
        ({"after": -1}, {}, "below 0.*never negative"),
        ({"after": "gamma(mean=1, se=0.5)"}, {}, "may mean two things.*between_people"),
        ({"after": "time"}, {}, "cannot use `time`"),
        ({"rate": {"lat": 1}}, {}, "unknown living health state 'lat'.*'late'"),
        ({"after": 1, "then": "discharge"}, {}, "nobody is found"),
        ({"after": 1, "then": "Scan"}, {}, "`visits: 1` for once only"),
        ({"after": 1, "visits": 2}, {}, "nobody comes back twice"),
        ({"rate": 1, "then": "Scan"}, {}, "may have had Scan before.*independent: true"),
        ({"after": 1, "visits": 1, "then": "Scan"}, {"strategies.S": "Scan"}, "had Scan before"),
        ({"after": 1}, {"outcomes.diseased.discharge.cohort": "none"}, "need a `cohort`"),
        ({"after": 1}, {"outcomes.diseased.treat": {"qalys": 9}}, "treat.*names no cohort"),
        ({"after": 1}, {"outcomes.diseased.treat.cost": "missed.cost"}, "reads the totals of"),
        ({"after": 1}, {"cohorts.treated.start": "late"}, r"`move: \{early: late\}`"),
        ({"after": 1}, {"cohorts.treated.with": {"ill.cycles": 5}}, "differ in `cycles`"),
        ({"after": 1}, FIRST_YEAR, "`time: continues`.*`time: restarts`"),
        ({"rate": 1, "time": "restarts"}, FIRST_YEAR, "only `time` can restart"),
        ({"after": 1}, {"scenarios.S": {"treated.qalys": 3}}, "would not see it"),
        ({"after": 1}, {"parameters.drug": "dug"}, "no value is named 'dug'"),
    ],
)
def test_a_delay_whose_meaning_is_open_is_refused(found, changes, message):
    with pytest.raises(InputError, match=message):
        evaluate(model(found, changes))


SURE = {"probability_at_least": "enough", "then": "treat", "else": "Scan"}
WHOLE = {
    "prevalence": 0.2,
    "parameters.ratio": "lognormal(mean=0.3, se=0.05)",
    "parameters.wait": "gamma(mean=0.25, se=0.05)",
    "parameters.enough": 0.9,
    "markov.ill.cycles": 6,
    "markov.ill.start_age": {"between_people": "normal(60, 10)", "points": 2},
    "markov.ill.states.early.utility": "1.2 - age / 170",
    "strategies.Blood": {"rule": "Blood", "positive": SURE},
    "outcomes.diseased.treat.cohort": {"treated": "beta(90, 10)", "missed": "rest"},
}


@pytest.mark.slow
def test_delays_mixed_people_and_probability_nodes_reach_the_reports_and_the_exports(tmp_path):
    found = {"after": "wait", "visits": 2, **AGAIN}
    run = evaluate(model(found, WHOLE, by_cycles=True))
    for text in report_of(run, tmp_path):
        assert "come back after a fixed delay" in text
        assert "The starting age differs between people" in text
        assert "with each uncertain input at its mean, as a clinician" in text
    changes = {"wait": 1.4, "Blood.sensitivity": 0.5, "enough": 0.2, "ill.start_age.mean": 66}
    outside.script_agrees(run, tmp_path, changes)
    (path,) = export_run(run, tmp_path / "model.xlsx")
    assert outside.totals_in(outside.values_of(path)) == approx(outside.at_means(run))


@pytest.mark.slow
def test_a_script_follows_a_delay_in_continuous_time(tmp_path):
    changes = {"parameters.wait": "gamma(mean=0.25, se=0.05)", "markov.ill.cycles": 6}
    run = evaluate(model({"after": "wait", "visits": 2, **AGAIN}, changes))
    outside.script_agrees(run, tmp_path, {"wait": 1.4, "Blood.sensitivity": 0.5})
