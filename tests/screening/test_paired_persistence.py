"""A persistence from a paired study, against tetrachoric correlations found by plain quadrature."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import integrate, optimize, special
from test_programmes import PREVALENCE, two_rounds

from dxecon import InputError, evaluate
from dxecon.decision.testing.tetrachoric import tetrachoric
from dxecon.synthesis import make_evidence

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")

PATTERNS = ("positive.positive", "positive.negative", "negative.positive", "negative.negative")
OXFORD = {"diseased": (8, 1, 0, 1), "healthy": (63, 66, 48, 1122)}


def both_below(first, second, correlation):
    """Sheppard's integral for two normals, each below the limit that gives it that chance."""
    h, k = special.ndtri([first, second])

    def slope(angle):
        return np.exp(-(h * h + k * k - 2 * h * k * np.sin(angle)) / (2 * np.cos(angle) ** 2))

    return first * second + integrate.quad(slope, 0, np.arcsin(correlation))[0] / (2 * np.pi)


def correlation_of(cells):
    both, first_only, second_only, _ = np.array(cells) / sum(cells)

    def excess(correlation):
        return both_below(both + first_only, both + second_only, correlation) - both

    return optimize.brentq(excess, -1, 1, xtol=1e-12)


def study(counts=OXFORD, **columns):
    rows = [
        (*pattern.split("."), int(state == "diseased"), count)
        for state, own in counts.items()
        for pattern, count in zip(PATTERNS, own, strict=True)
    ]
    table = pd.DataFrame(rows, columns=["first", "again", "ill", "count"])
    return make_evidence(patterns=table.assign(**columns), reference="ill")


def model_with(evidence=None, test=(), **keys):
    given = {"persistence": {"evidence": "study", **keys}, **dict(test)}
    return two_rounds(given, evidence={"study": evidence or study()})


def cost_and_qalys(sensitivity, persistence):
    """Of `two_rounds`, in which the cured gain 0.5 a year and are not tested again."""
    first = PREVALENCE * sensitivity
    second = PREVALENCE * (sensitivity - both_below(sensitivity, sensitivity, persistence))
    return 10 * (2 - first), 4 - 2 * PREVALENCE + 2 * first + second


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ((4, 2, 2, 4), 0.5),  # with both margins at a half it is -cos(2 pi P(both)), by Sheppard
        ((1, 3, 3, 1), -(0.5**0.5)),
        ((6, 14, 24, 56), 0),
        ((8, 1, 0, 1), 1),
        ((0, 3, 2, 5), -1),
        ((7, 3, 0, 0), 0),
    ],
)
def test_closed_forms(cells, expected):
    assert tetrachoric(np.reshape(cells, (2, 2, 1))).item() == approx(expected, abs=1e-10)


@pytest.mark.parametrize("lasting", [1, 0.6])
def test_each_draw_has_the_accuracy_and_the_correlation_of_one_table(lasting):
    own = {"sensitivity": None, "specificity": None, "evidence": "study", "test": "first"}
    few = study(OXFORD | {"diseased": (3, 1, 0, 0)})  # so that draws pass both limits
    draws = evaluate(model_with(few, own, lasting=lasting), draws=60).draws
    for state in OXFORD:
        tables = draws[[f"study.{state}.{pattern}" for pattern in PATTERNS]].to_numpy()
        found = np.array([correlation_of(cells) for cells in tables])
        held = np.clip(lasting * found, 0, 0.99)
        assert draws[f"Stool.persistence.{state}"].to_numpy() == approx(held, abs=1e-6)
        if state == "diseased":
            assert found.min() < 0 and found.max() > 0.99
            expected = list(map(cost_and_qalys, tables[:, :2].sum(axis=1), held))
            ours = draws[["cost.Screen", "qalys.Screen"]].to_numpy()
            assert ours == approx(np.array(expected), rel=1e-6)


def test_at_the_means_it_is_that_of_the_mean_table_and_can_be_replaced():
    found = correlation_of(np.add(OXFORD["diseased"], 0.25))
    for changes, persistence in [
        ({}, found),
        ({"Stool.persistence.lasting": 0.5}, found / 2),
        ({"Stool.persistence": 0.3}, 0.3),
    ]:
        table = evaluate(model_with().replace(changes), draws=4).deterministic().table
        assert table.set_index("strategy").loc["Screen", "qalys"] == approx(
            cost_and_qalys(0.7, persistence)[1], rel=1e-6
        )


def test_two_of_three_tests():
    evidence = study(other=["positive", "negative", "negative", "positive"] * 2)
    draws = evaluate(model_with(evidence, tests=["other", "first"]), draws=4).draws
    columns = [
        [f"study.healthy.{first}.{again}.{other}" for again in ("positive", "negative")]
        for first, other in (pattern.split(".") for pattern in PATTERNS)
    ]
    tables = np.transpose([draws[own].sum(axis=1) for own in columns])
    expected = [correlation_of(cells) for cells in tables]
    assert draws["Stool.persistence.tetrachoric.healthy"].to_numpy() == approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("columns", "keys", "message"),
    [
        ({}, {"evidence": "studdy"}, "study"),
        ({}, {"tests": ["first", "first"]}, "Name the two that are the test and its repeat"),
        ({}, {"tests": ["first", "agin"]}, "again"),
        ({}, {"lasting": 1.5}, "share of the study's correlation"),
        ({"other": [1, 0] * 4}, {}, r"as in `tests: \[first, again\]`"),
        ({"again": ["high", "low", "medium", "low"] * 2}, {}, "positive or negative, and again"),
    ],
)
def test_mistakes(columns, keys, message):
    persistence = {"persistence": {"evidence": "study"} | keys}
    with pytest.raises(InputError, match=message):
        evaluate(two_rounds(persistence, evidence={"study": study(**columns)}))


def test_evidence_of_one_test_is_refused():
    table = pd.DataFrame({"tp": [8, 9, 7], "fp": [3, 5, 4], "fn": [2, 1, 4], "tn": [40, 50, 60]})
    with pytest.raises(InputError, match="takes paired results"):
        model_with(make_evidence(studies=table, method="ml"))
