"""On random models with `with` and replacements, each analysis agrees with running the model."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from dxecon import Model, evaluate
from dxecon.synthesis import make_evidence

pytestmark = pytest.mark.filterwarnings("ignore:.*changes nothing")

SLOW = pytest.mark.slow
WTP = 20_000
# A value that only names a parameter is set through it, as a `with` may act on that parameter.
CARRIERS = {"prevalence": "risk", "B.cost": "price", "B.sensitivity": "se"}
CARRIERS |= {f"pair.{measure}": "link" for measure in ("correlation", "odds_ratio", "share_of_max")}


def random_model(seed):
    generator = np.random.default_rng(seed)

    def between(low, high):
        return round(float(generator.uniform(low, high)), 3)

    def some(options, most):
        chosen = generator.choice(len(options), generator.integers(1, most + 1), replace=False)
        return dict(options[at] for at in chosen)

    measure, link = [("correlation", 0.05), ("odds_ratio", 3), ("share_of_max", 0.3)][seed % 3]
    changes = [
        ("risk", f"risk * {between(0.5, 0.9)}"),
        ("prevalence", f"prevalence * {between(0.5, 0.9)}"),
        ("price", f"price * {between(0.3, 0.9)}"),
        ("B.cost", f"B.cost + {between(1, 20)}"),
        ("A.cost", between(1, 30)),
        ("A.sensitivity", f"A.sensitivity * {between(0.7, 0.95)}"),
        ("A.specificity", f"A.specificity^{between(1, 1.5)}"),
        ("se", f"se * {between(0.8, 0.95)}"),
        ("B.specificity", "beta(85, 15)"),
        ("link", f"link * {between(0.4, 0.9)}"),
        (f"pair.{measure}.diseased", link / 2),
        ("rate", f"rate + {between(0.01, 0.05)}"),
    ]
    rules = {"First": "A", "Second": "B", "Both": "A and B", "Either": "B or A"}
    strategies = {"None": "discharge"}
    for name, rule in rules.items():
        strategies[name] = {"rule": rule, "with": some(changes, 4)}
    curve = {"logit_sensitivity": between(1, 2), "logit_specificity": between(1.5, 2.5)}
    curve |= {"se_logit_sensitivity": 0.1, "se_logit_specificity": 0.1, "covariance": 0}
    curve |= {"sd_sensitivity": 0.8, "sd_specificity": 1.0}
    sections = {
        "parameters": {
            "risk": between(0.05, 0.3),
            "price": f"gamma(mean={between(20, 150)}, se=5)",
            "se": "beta(80, 20)",
            "link": link,
            "rate": "gamma(mean=0.2, se=0.12)",
        },
        "prevalence": "risk",
        "evidence": {"e": make_evidence(summary=curve)},
        "tests": {
            "A": {"evidence": "e", "fpf": between(0.1, 0.2), "cost": between(20, 90)},
            "B": {"sensitivity": "se", "specificity": between(0.8, 0.9), "cost": "price"},
        },
        "dependence": {"pair": {"tests": ["A", "B"], measure: "link"}},
        "strategies": strategies,
        "outcomes": {
            "diseased": {"treat": {"qalys": "0.03 / (rate + 0.035)"}, "discharge": {}},
            "healthy": {"treat": {"cost": between(300, 900)}, "discharge": {}},
        },
        "settings": {"draws": 40, "wtp": WTP, "seed": seed},
    }
    replacements = [
        ("A.sensitivity", f"A.sensitivity * {between(0.8, 0.95)}"),
        ("A.cost", between(10, 60)),
        ("rate", "gamma(mean=0.25, se=0.1)"),
        ("risk", between(0.05, 0.3)),
    ]
    return sections, some(replacements, 3)


@pytest.fixture(
    scope="module", params=[*range(3), *(pytest.param(n, marks=SLOW) for n in range(3, 15))]
)
def case(request):
    sections, replaced = random_model(request.param)
    return sections, replaced, evaluate(Model(**sections).replace(replaced))


def rerun(case, values):
    """Expected net benefit by strategy, from a new run of the model with these base values."""
    sections, replaced, _ = case
    later = {CARRIERS.get(name, name): float(value) for name, value in values.items()}
    if "A.fpf" in later:  # written into the model, so that the replacements come after it
        moved = sections["tests"]["A"] | {"fpf": later.pop("A.fpf")}
        sections = sections | {"tests": sections["tests"] | {"A": moved}}
    run = evaluate(Model(**sections).replace(replaced).replace(later))
    return run.net_benefit().table.set_index("strategy")["nmb"]


def assert_rows_agree(case, rows, values):
    found = rows.set_index("strategy")["nmb"]
    assert len(found)
    assert found.to_dict() == approx(rerun(case, values)[found.index].to_dict(), abs=1e-4)


def assert_tie(case, values, first, second):
    there = rerun(case, values)
    assert there[first] == approx(there[second], abs=1e-6)
    assert there[first] == approx(there.max(), abs=1e-6)


def test_the_prevalence_sweep_and_its_crossovers(case):
    sweep = case[2].prevalence_sweep([0.02, 0.4])
    for value, rows in sweep.table.groupby("prevalence"):
        assert_rows_agree(case, rows, {"prevalence": value})
    for row in sweep.details["crossovers"].itertuples():
        assert_tie(case, {"prevalence": row.prevalence}, row.below, row.above)


def test_a_sweep_of_two_values(case):
    grids = {"B.cost": [10, 200], "B.sensitivity": [0.6]}
    table = case[2].sweep(grids, probabilistic=True).table
    for values, rows in table.groupby(["value", "second_value"]):
        assert_rows_agree(case, rows, dict(zip(grids, values, strict=True)))


def test_the_operating_points(case):
    points = case[2].operating_points([0.15])
    curve = points.details["curve"]
    assert set(curve["strategy"]) == {"First", "Both", "Either"}
    middle = curve["point"].iloc[curve["point"].sub(0.2).abs().argmin()]
    assert_rows_agree(case, curve[curve["point"] == middle], {"A.fpf": middle})
    for _, best in points.table.groupby("strategy"):
        assert_rows_agree(case, best, {"A.fpf": best["point"].item(), "prevalence": 0.15})


def test_the_dependence_sweep_and_its_changes(case):
    sweep = case[2].dependence_sweep()
    own_scale = {"state": "all states", "measure": sweep.table["measure"][0]}
    line, changes = (
        t.merge(pd.DataFrame([own_scale])) for t in (sweep.table, sweep.details["changes"])
    )
    stated = line["stated"][0]
    # A model is refused if its phi does not suit a strategy with one of the tests, so stay near.
    for value in (stated, line["value"][line["value"] < stated].max()):
        assert_rows_agree(case, line[line["value"] == value], {"link": value})
    for row in changes.itertuples():
        assert_tie(case, {"link": row.value}, row.below, row.above)


def test_the_switching_values(case):
    table = case[2].switching_values().table
    assert {"rate", "price", "se", "risk", "A.sensitivity", "A.fpf"} <= set(table["input"])
    for row in table.itertuples():
        for point, best in ((row.switch_below, row.best_below), (row.switch_above, row.best_above)):
            if best:
                assert_tie(case, {row.input: point}, row.best_at_value, best)
        if not row.best_above:
            there = rerun(case, {row.input: row.tried_to})
            assert there[row.best_at_value] == approx(there.max())


def test_the_highest_prices(case):
    table = case[2].highest_prices().table
    assert "B" in set(table["test"])
    for row in table.itertuples():
        there = rerun(case, {f"{row.test}.cost": row.highest_price})
        assert there[row.strategy] == approx(there[row.against], abs=1e-6)


def test_the_required_accuracy(case):
    table = case[2].required_accuracy("B", price=1).table
    inside = table[table["sensitivity"].between(0.05, 0.95)]
    for row in inside[:: max(1, len(inside) // 2)].itertuples():
        values = {"B.cost": 1, "B.specificity": row.specificity}
        leads = []
        for step in (-1e-3, 1e-3):  # a straight line is drawn between steps of 0.01
            there = rerun(case, values | {"B.sensitivity": row.sensitivity + step})
            leads.append(there[["Second", "Both", "Either"]].max() - there[["None", "First"]].max())
        assert leads[0] < 0 < leads[1]
