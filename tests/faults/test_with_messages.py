"""A fault that comes of a `with` says where that is, and what to do."""

import warnings

import pytest

from dxecon import InputError, evaluate, load_model

MODEL = """
parameters: {price: 40}
prevalence: 0.1
tests:
  A: {sensitivity: 0.9, specificity: 0.9}
  B: {sensitivity: 0.8, specificity: 0.9, cost: price}
dependence: {pair: {tests: [A, B], correlation: 0.55}}
outcomes:
  diseased: {treat: {qalys: 0.2}, discharge: {}}
  healthy: {treat: {cost: 9}, discharge: {}}
strategies:
  Both: {rule: A, positive: {rule: B, with: {CHANGE}}}
"""


def run(folder, change, more=""):
    (path := folder / "model.yaml").write_text(MODEL.replace("CHANGE", change) + more)
    return evaluate(load_model(path), draws=2)


@pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")
@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("price", "age", "cohort"),
        ("B.sensitivity", "share(B)", "not probabilities"),
        ("B.sensitivity", 0.3, "infeasible"),
    ],
)
def test_an_error_names_the_strategy_and_its_with(tmp_path, name, value, cause):
    where = rf"strategy 'Both'.*line 12 \(strategies.Both.positive.with.{name}\)"
    with pytest.raises(InputError, match=f"{cause}.*{where}"):
        run(tmp_path, f"{name}: {value}")


@pytest.mark.parametrize("name", ["wtp", "settings.wtp", "discount.costs"])
def test_a_setting_is_sent_to_the_settings(tmp_path, name):
    with pytest.raises(InputError, match=f"{name} is a setting.*under `settings`"):
        run(tmp_path, f"{name}: 0.05")


def test_a_cancelled_with_is_not_also_called_idle(tmp_path):
    with (
        warnings.catch_warnings(record=True, action="always") as told,
        pytest.raises(InputError, match="would cancel the `with`"),
    ):
        run(tmp_path, "price: 30", "scenarios: {Dear: {B.cost: 90}}")
    assert not any("nothing under" in str(each.message) for each in told)
