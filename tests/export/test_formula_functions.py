"""Each function of a formula means the same in numpy, Excel and R."""

import math

import outside
import pytest
from pytest import approx

from dxecon import InputError, evaluate
from dxecon.formulas.operations import FUNCTIONS

# With x = -1.25, and `floor` a parameter of 3.
CASES = {
    "exp(x)": math.exp(-1.25),
    "log(-x)": math.log(1.25),
    "sqrt(1 - x)": 1.5,
    "logit(-x / 5)": math.log(1 / 3),
    "expit(x)": 1 / (1 + math.exp(1.25)),
    "normal_cdf(x)": math.erfc(1.25 / math.sqrt(2)) / 2,
    "abs(x) + abs(floor)": 4.25,
    "floor(x)": -2,
    "floor(floor + x)": 1,
    "floor(0.7 / 0.1)": 7,  # which floating point puts just under 7
    "min(x, floor, 0)": -1.25,
    "max(x, floor)": 3,
    "ifelse(x < 0 < floor, 7, 9)": 7,
    "probability(1 - x, floor - 1)": 1 - math.exp(-4.5),
}


@pytest.fixture
def run(simple):
    strategies = {f"Case {at}": {"action": "treat", "cost": text} for at, text in enumerate(CASES)}
    outcomes = {"diseased": {"treat": {}}, "healthy": {"treat": {}}}
    parameters = {"x": -1.25, "floor": 3}
    model = simple(parameters=parameters, tests=None, strategies=strategies, outcomes=outcomes)
    return evaluate(model, draws=2)


def test_each_function_has_its_value(run):
    assert {text.partition("(")[0] for text in CASES} == set(FUNCTIONS)
    assert run.draws.filter(like="cost.").iloc[0].tolist() == approx(list(CASES.values()))


@pytest.mark.slow
def test_excel_and_r_agree_and_follow_a_changed_input(run, tmp_path):
    outside.exports_agree(run, tmp_path, {"x": -0.5})


def test_a_lookup_cannot_take_a_functions_name(simple):
    with pytest.raises(InputError, match="'floor' is a reserved word"):
        simple(lookups={"floor": {"file": "floors.csv", "key": "age", "value": "qx"}})
