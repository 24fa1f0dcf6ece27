"""A budget against plain loops over entry years, and against lifetime costs."""

import itertools
import os
import random
from collections import defaultdict

import numpy as np
import pytest
from planned_models import BUDGET, CONFIRMED, KINDS, STATES, planned, screened, sections
from pytest import approx
from scipy.linalg import expm
from screening.random_programmes import random_programme

from dxecon import Model, evaluate
from dxecon.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")
TIMES = int(os.environ.get("DXECON_MODELS", 1))
NAMES = ("ill", "worse", "dead")
TIMINGS = [
    *itertools.product(("trapezoid", "start", "end", "time_points"), (1, 0.25, 0.4)),
    *((None, length) for length in (1, 0.4, 2)),
]


class Generated:
    """A test, a confirming test and two cohorts, with every number drawn at random."""

    def __init__(self, seed):
        u = (rng := random.Random(seed)).uniform
        self.counting, self.length = TIMINGS[seed % len(TIMINGS)]
        self.years = rng.randint(1, 6)
        self.cycles = int(np.ceil(self.years / self.length)) + rng.randint(0, 2)
        self.prevalence, self.se, self.sp, self.second = (
            u(0.05, 0.4),
            u(0.6, 1),
            u(0.6, 1),
            u(0.8, 1),
        )
        self.price, self.treatment, self.toll = u(10, 90), u(500, 3000), u(0, 5000)
        self.yearly = np.array([u(100, 900), u(2000, 6000), 0])
        self.spread = {"early": u(0.01, 0.02), "late": u(0.02, 0.04)}
        self.dying = u(0.005, 0.02), u(0.02, 0.04)
        self.people = [u(500, 5000) for _ in range(self.years)]
        self.shares = {mix: [u(0, 1) for _ in self.people] for mix in ("current", "proposed")}
        self.typed = rng.choice(["at_entry", "left_out"])
        self.in_a_formula = rng.random() < 0.5

    def model(self):
        key = "probability" if self.counting else "rate"
        moves = [
            {"worse": {key: "r", "cost": self.toll}, "dead": {key: self.dying[0]}, "ill": "rest"},
            {"dead": {key: self.dying[1]}, "worse": "rest"},
        ]
        states = {
            name: {"cost": self.yearly[at], "utility": 0.7, "to": moves[at]}
            for at, name in enumerate(NAMES[:2])
        }
        chain = {"cycles": self.cycles, "cycle_years": self.length}
        chain |= {"states": states | {"dead": {"alive": False}}}
        treat = {"cohort": "early", "cost": self.treatment}
        if self.in_a_formula:
            treat = {"cost": f"early.cost + {self.treatment}", "qalys": "early.qalys"}
        return planned(
            settings={"draws": 2},
            prevalence=self.prevalence,
            parameters={"r": self.spread["late"]},
            tests={
                "Scan": {"sensitivity": self.se, "specificity": self.sp, "cost": self.price},
                "Scope": {"sensitivity": self.second, "specificity": 1, "cost": 600},
            },
            strategies={"None": "discharge", "Scan": CONFIRMED},
            markov={"m": chain | ({"counting": self.counting} if self.counting else {})},
            cohorts={
                "early": {"markov": "m", "start": "ill", "with": {"r": self.spread["early"]}},
                "late": {"markov": "m", "start": "ill"},
            },
            outcomes={
                "diseased": {"treat": treat, "discharge": {"cohort": "late"}},
                "healthy": {"treat": {}, "discharge": {}},
            },
            budget={"years": self.years, "people": self.people, "outcome_costs": self.typed}
            | {mix: {"Scan": own, "None": "rest"} for mix, own in self.shares.items()},
            capacity=None,
        )

    def cohort_cost(self, name, year):
        """In that year since the start, from 0."""
        spread, (first, second) = self.spread[name], self.dying
        moves = np.array([[-spread - first, spread, first], [0, -second, second], [0, 0, 0]])
        if not self.counting:  # a last column gathers the cost
            whole = np.zeros((4, 4))
            whole[:3, :3], whole[:3, 3] = moves, self.yearly + np.array([spread * self.toll, 0, 0])
            return expm(whole * (year + 1))[0, 3] - expm(whole * year)[0, 3]
        at_start = {"start": 1, "end": 0}.get(self.counting, 0.5)
        now, total = np.array([1.0, 0, 0]), 0
        for cycle in range(self.cycles):
            then = now + now @ moves
            tolls = now[0] * spread * self.toll
            if self.counting == "time_points" and cycle == self.cycles - 1:
                tolls /= 2
            cost = self.length * (at_start * now + (1 - at_start) * then) @ self.yearly + tolls
            overlap = min(year + 1, (cycle + 1) * self.length) - max(year, cycle * self.length)
            total, now = total + cost * max(0, overlap) / self.length, then
        return total

    def spent(self, mix):
        p, found = self.prevalence, np.zeros(self.years)
        treated, positive = p * self.se * self.second, p * self.se + (1 - p) * (1 - self.sp)
        for entered in range(self.years):
            scanned = self.people[entered] * self.shares[mix][entered]
            found[entered] += scanned * (self.price + positive * 600)
            found[entered] += scanned * treated * self.treatment * (self.typed == "at_entry")
            missed = self.people[entered] * p - scanned * treated
            for year in range(entered, self.years):
                found[year] += scanned * treated * self.cohort_cost("early", year - entered)
                found[year] += missed * self.cohort_cost("late", year - entered)
        return found


@pytest.mark.parametrize("seed", range(len(TIMINGS) * TIMES))
def test_a_budget_agrees_with_a_loop_over_entry_years(seed):
    generated = Generated(seed)
    result = evaluate(generated.model()).budget()
    assert list(result.table) == ["year", "current", "proposed", "impact", "lower", "upper"]
    assert list(result.table["year"]) == list(range(1, generated.years + 1))
    for mix in ("current", "proposed"):
        assert result.table[mix].to_numpy() == approx(generated.spent(mix), rel=1e-9)
        for split in ("categories", "stages"):
            summed = result.details[split].groupby("year")[mix].sum()
            assert summed.to_numpy() == approx(generated.spent(mix), rel=1e-9)


def one_intake(years, current, proposed):
    mixes = {"current": {current: 1}, "proposed": {proposed: 1}, "outcome_costs": "at_entry"}
    return {"years": years, "people": [1] + [0] * (years - 1), **mixes}


def sums_to_lifetime_costs(given, years, rel=1e-9):
    given = given | {"settings": given.get("settings", {}) | {"discount": {"costs": 0}, "draws": 5}}
    current, *_, proposed = Model(**given).strategies
    run = evaluate(Model(**given | {"budget": one_intake(years, current, proposed)}))
    (total,) = run.budget().details["total"].itertuples()
    costs = run.draws[[f"cost.{current}", f"cost.{proposed}"]].to_numpy().T
    assert [total.current, total.proposed] == approx(costs.mean(axis=1), rel=rel)
    ends = np.quantile(costs[1] - costs[0], [0.025, 0.975])
    assert [total.lower, total.upper] == approx(ends, rel=rel, abs=rel * costs.max())
    return run


TUNNEL = STATES | {"worse": STATES["worse"] | {"tunnel": 3, "cost": "9000 / cycle_in_state"}}
AGEING = STATES | {"worse": STATES["worse"] | {"cost": "4000 + 100 * time"}}
MIXED = {"treat": {"cohort": {"early": 0.7, "late": "rest"}}, "discharge": {"cohort": "late"}}
YEARLY = {"cost": "early.cost + 200 * early.life_years", "qalys": "early.qalys"}
HEALTHY = {"treat": {"cost": 9}, "discharge": {}}
LIFETIMES = {
    "rates": {},
    "tunnel": {"markov": {"m": {"cycles": 12, "states": TUNNEL}}},
    "time": {"markov": {"m": {"cycles": 12, "states": AGEING}}},
    "mixture": {"outcomes": {"diseased": MIXED, "healthy": HEALTHY}},
    "life years": {"outcomes": {"diseased": MIXED | {"treat": YEARLY}, "healthy": HEALTHY}},
    "trait": {
        "traits": {"pace": {"fast": 0.3, "slow": "rest"}},
        "parameters": {"r": {"by": "pace", "fast": 0.5, "slow": "beta(1, 9)"}},
    },
}


@pytest.mark.parametrize("changes", LIFETIMES.values(), ids=LIFETIMES)
def test_one_years_entrants_sum_to_the_undiscounted_lifetime_cost(changes):
    sums_to_lifetime_costs(sections(**changes), 12)


@pytest.mark.slow
@pytest.mark.parametrize("name", KINDS)
def test_so_do_those_of_other_kinds_of_model(name):
    sums_to_lifetime_costs(sections(**KINDS[name], capacity=None), 12)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2 * TIMES))
def test_so_do_those_of_a_generated_programme(seed):
    given = random_programme(seed)
    (chain,) = given["markov"].values()
    chain["cycles"] += chain["cycles"] % 2  # so that it ends with a year
    run = sums_to_lifetime_costs(given, round(chain["cycles"] * chain.get("cycle_years", 1)))
    counts = run.budget().details["counts"].groupby("counted")["proposed"].sum()
    table = run.programmes().table.set_index("strategy")
    before = run.accuracy().table.set_index("strategy").loc[last := run.strategies[-1]]
    for name, count in table.loc[last].filter(regex=r"^tests\.[^_]+$").dropna().items():
        first = np.nan_to_num(before.get(name, 0))
        assert 1000 * counts.get(name.removeprefix("tests."), 0) == approx(count + first)


@pytest.mark.parametrize("counting", ["trapezoid", "time_points"])
def test_a_programme_agrees_with_a_loop_over_entry_years(counting):
    """People are well, hidden, cured or advanced."""
    people, shares = [100, 200, 150, 300, 50], [0.1, 0.3, 0.5, 0.9, 1]
    mixes = {"current": {"None": 1}, "proposed": {"Scan": shares, "None": "rest"}}
    model = screened(
        counting,
        budget={"people": people, **mixes},
        capacity={"people": 100, "limits": {"Scope": 1000}},
    )
    moves = np.array([[0.93, 0.05, 0, 0], [0, 0.68, 0, 0.3], [0.2, 0, 0.78, 0], [0, 0, 0, 0.98]])
    spent, scopes, whole = np.zeros(5), np.zeros(5), defaultdict(float)
    for entered, is_screened in itertools.product(range(5), (True, False)):
        count = people[entered] * (shares[entered] if is_screened else 1 - shares[entered])
        now = np.array([0.9, 0.1, 0, 0])
        for since in range(7):
            cost = scoped = 0
            if is_screened and since in (1, 3, 5):
                found = 0.7 * now[1]
                scoped = found + 0.1 * now[0]
                cost = 10 * now[:2].sum() + 500 * scoped + 4000 * found
                now = now + found * np.array([0, -1, 1, 0])
            cost, now = cost + 9000 * (now + now @ moves)[3] / 2, now @ moves
            whole[entered] += scoped
            if entered + since < 5:
                spent[entered + since] += count * cost
                scopes[entered + since] += count * scoped
    run = evaluate(model)
    assert run.budget().table["proposed"].to_numpy() == approx(spent, rel=1e-9)
    counts = run.budget().details["counts"].query("counted == 'Scope'")
    assert counts["proposed"].to_numpy() == approx(scopes, rel=1e-9)
    assert run.capacity().details["use"]["use"].to_numpy() == approx([0, 100 * whole[0]])


def test_a_lifetime_that_a_move_is_charged_starts_at_that_move():
    def chain(cost, to):
        alive = {"cost": cost, "utility": 1, "to": {"gone": to, "here": "rest"}}
        states = {"here": alive, "gone": {"alive": False}}
        return {"cycles": 6, "counting": "start", "states": states}

    onward = {"probability": 0.25, "cost": "50 + early.cost"}
    run = evaluate(
        planned(
            markov={"first": chain(100, onward), "second": chain(1000, 0.5)},
            parameters=None,
            prevalence=0.5,
            cohorts={
                "early": {"markov": "second", "start": "here"},
                "late": {"markov": "first", "start": "here"},
            },
            budget=one_intake(4, "None", "Scan"),
        )
    )
    expected = np.zeros(12)
    for cycle in range(4):
        expected[cycle] += 0.75**cycle * (100 + 0.25 * 50)
        for since in range(4):
            expected[cycle + 1 + since] += 0.75**cycle * 0.25 * 1000 * 0.5**since
    assert run.budget().table["current"].to_numpy() == approx(0.5 * expected[:4], rel=1e-9)


def impact(run):
    return run.budget().table["impact"].to_numpy()


def test_discounting_does_not_enter_and_a_formula_of_the_year_is_a_list():
    listed = evaluate(planned(budget=BUDGET | {"people": [1000, 1100, 1210]}))
    formula = planned(budget=BUDGET | {"people": "1000 * 1.1 ^ (year - 1)"})
    assert impact(evaluate(formula.replace({"discount.costs": 0.2}))) == approx(impact(listed))


def test_scenarios_and_subgroups_are_the_same_models_written_out():
    slow = {"budget.years": 2, "budget.proposed.Scan": [0.1, 0.2], "Scan.cost": 90}
    old = {"prevalence": 0.3, "budget.proposed.Scan": 1}
    subgroups = {"Old": {"share": 0.25, **old}, "Young": {"share": "rest"}}
    run = evaluate(planned(scenarios={"Slow": slow}, subgroups=subgroups))
    by_scenario = run.budget(by="scenario").table.set_index("scenario")["impact"]
    mixes = {"years": 2, "proposed": {"Scan": [0.1, 0.2], "None": "rest"}}
    alone = planned(budget=BUDGET | mixes).replace({"Scan.cost": 90})
    assert by_scenario["Slow"].to_numpy() == approx(impact(evaluate(alone)))
    by_subgroup = run.budget(by="subgroup").table.set_index("subgroup")["impact"]
    everyone = planned(prevalence=0.3, budget=BUDGET | {"proposed": {"Scan": 1}})
    pooled = 0.25 * impact(evaluate(everyone)) + 0.75 * impact(run)
    assert by_subgroup["All subgroups"].to_numpy() == approx(pooled)


@pytest.mark.slow
def test_the_tornado_is_the_budget_with_each_input_replaced():
    model = planned(prevalence=0.1, parameters={"r": 0.2}).replace({"Scan.sensitivity": 0.8})
    bars = evaluate(model).budget_tornado().table.set_index("input")
    assert "m.states.ill.utility" not in bars.index
    for name, high in (
        ("Scan.cost", 48),
        ("r", 0.24),
        ("budget.people", 1200),
        ("budget.proposed.Scan", [0.24, 0.6, 0.84]),
    ):
        expected = impact(evaluate(model.replace({name: high}))).sum()
        assert bars.loc[name, "at_high"] == approx(expected)


CAPPED = {"cost": "min(early.cost, 5000)", "qalys": "early.qalys"}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"proposed": {"Scan": [0.2, 0.5, 0.6], "None": [0.8, 0.5, 0.3]}}, "year 3 .* sum to 0.9"),
        ({"proposed": {"Scan": "0.4 * year", "None": "rest"}}, "budget.proposed.Scan"),
        ({"proposed": {"Scan": 0.7, "Scope all": 0.4, "None": "rest"}}, "over 1. Lower them"),
        ({"proposed": {"Scna": 1}}, "Did you mean 'Scan'"),
        ({"proposed": {"Scan": "rest", "None": "rest"}}, "only one can be `rest`"),
        ({"proposed": "Scan"}, "write {Scan: 1}"),
        ({"years": 4}, "lists 3 years, but the budget has 4"),
        ({"years": 13, "proposed": {"Scan": 1}}, "horizon .* 12 years.*Shorten the budget to 12"),
        ({"outcome_costs": None}, "outcomes.diseased.treat.cost.*`outcome_costs: at_entry`"),
        ({"people": -5}, "Give a number of people"),
    ],
)
def test_a_faulty_budget_stops_the_run_with_its_remedy(changes, message):
    budget = {key: value for key, value in (BUDGET | changes).items() if value is not None}
    with pytest.raises(InputError, match=message):
        evaluate(planned(budget=budget))


def test_a_cost_that_cannot_be_placed_in_years_is_refused():
    with pytest.raises(InputError, match="not a sum of multiples of early.cost"):
        evaluate(planned(outcomes={"diseased": MIXED | {"treat": CAPPED}, "healthy": HEALTHY}))
    with pytest.raises(InputError, match="`year` has a value only in"):
        evaluate(planned().replace({"Scan.cost": "40 * year"}))
