"""A boundary that falls on a cycle's start is met there, whatever the cycle's length."""

from fractions import Fraction
from pathlib import Path

import outside
import pandas as pd
import pytest
from pytest import approx

from dxecon import InputError, Model, evaluate, load_model

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")
INPUTS = Path(__file__).parent / "inputs"
CYCLES = 12
LENGTHS = [Fraction(1, 12), Fraction(1, 52), Fraction(1, 3), Fraction(1, 10), Fraction(1, 365)]
# Each test of a clock against n cycles, and the number of cycles in which it holds.
TESTS = {
    "time < n / per_year": lambda n: n,
    "time <= n * m.cycle_years": lambda n: n + 1,
    "time * per_year >= n": lambda n: CYCLES - n,
    "time - n / per_year > 0": lambda n: CYCLES - n - 1,
    "n / per_year == time": lambda n: 1,
    "time != n / per_year": lambda n: CYCLES - 1,
    "1 / per_year <= time < n / per_year": lambda n: n - 1,
    "age < 61.3 + n / per_year": lambda n: n,
    "(age - 61.3) * per_year <= n": lambda n: n + 1,
    "time_in_state < n / per_year": lambda n: n,
    "cycle <= n / per_year / m.cycle_years": lambda n: n,
    "cycle_in_state * m.cycle_years > n / per_year": lambda n: CYCLES - n,
    "counted(time * per_year) < n": lambda n: n,
    "counted((age - 61.3) * per_year) == n": lambda n: 1,
}


def counting_cycles(tests, length, boundaries):
    """A strategy for each test and boundary, which costs 1 for each cycle in which that holds."""
    table = pd.DataFrame({"key": range(CYCLES), "value": range(CYCLES)})
    timing = {"cycles": CYCLES, "cycle_years": f"{length}", "start_age": 61.3, "counting": "start"}
    state = {"tunnel": CYCLES, "cost": "per_year * holds"}
    return Model(
        parameters={"per_year": length.denominator, "n": 1, "holds": 0},
        lookups={"counted": {"file": table, "key": "key", "value": "value"}},
        markov={"m": timing | {"states": {"well": state}}},
        cohorts={"c": {"markov": "m", "start": "well"}},
        states={"person": 1},
        strategies={
            f"Test {at} at {n}": {"action": "care", "with": {"n": n, "holds": test}}
            for at, test in enumerate(tests)
            for n in boundaries
        },
        outcomes={"person": {"care": {"cohort": "c"}}},
        settings={"draws": 2, "discount": {"costs": 0}},
    )


@pytest.mark.parametrize("months", [4, 7])
def test_a_drug_costs_the_months_for_which_it_is_given(months):
    model = load_model(INPUTS / "four_months.yaml").replace({"months": months})
    costs = evaluate(model).incremental().table.set_index("strategy")["cost"]
    assert costs["Everybody"] == approx(1_000 * months)


@pytest.mark.parametrize("length", LENGTHS, ids=str)
def test_each_comparison_holds_for_the_cycles_that_it_names(length):
    run = evaluate(counting_cycles(TESTS, length, range(1, CYCLES)))
    expected = [holds(n) for holds in TESTS.values() for n in range(1, CYCLES)]
    assert outside.at_means(run)[:, 0] == approx(expected)


def test_a_formula_under_with_meets_its_boundary():
    model = load_model(INPUTS / "four_months.yaml").replace(
        {"months": 24, "course.well.cost": "course.states.well.cost * (time < 5 / 12)"}
    )
    assert evaluate(model).incremental().table["cost"].max() == approx(5_000)


def test_a_boundary_within_a_cycle_stops_unless_the_counting_is_named(tmp_path):
    text = (
        (INPUTS / "four_months.yaml").read_text().replace("cycle_years: 1 / 12", "cycle_years: 1")
    )
    (path := tmp_path / "model.yaml").write_text(text)
    assert "cost 200% higher" in " ".join(evaluate(load_model(path)).notes)
    path.write_text(text.replace("    counting: start\n", ""))
    with pytest.raises(InputError, match="cost 200% higher.*`cycle_years: 1 / 12`"):
        evaluate(load_model(path))


@pytest.mark.slow
def test_the_exports_meet_the_same_boundaries(tmp_path):
    run = evaluate(counting_cycles(TESTS, Fraction(1, 12), [7]))
    assert outside.at_means(run)[:, 0] == approx([holds(7) for holds in TESTS.values()])
    outside.exports_agree(run, tmp_path, {"per_year": 6})


@pytest.mark.parametrize(
    ("length", "test", "said"),
    [
        ("1 / 12", "time <= 4 / 12", "write `<` for `<=`"),
        ("1 / 12", "4 / 12 >= time", "write `<` for `<=`"),
        (0.08333, "time < 1", "Write 1 / 12"),
        (0.0192, "time < 1", "Write 1 / 52"),
    ],
)
def test_a_comparison_that_would_cost_a_cycle_too_many_stops(simple, length, test, said):
    well = {
        "cost": f"ifelse({test}, 12000, 0)",
        "utility": 1,
        "to": {"dead": 0.005, "well": "rest"},
    }
    states = {"well": well, "dead": {"alive": False}}
    model = simple(
        markov={"m": {"cycles": 120, "cycle_years": length, "states": states}},
        cohorts={"c": {"markov": "m", "start": "well"}},
        strategies={"All": "treat"},
        outcomes={state: {"treat": {"cohort": "c"}} for state in ("diseased", "healthy")},
    )
    with pytest.raises(InputError, match=said):
        evaluate(model)
