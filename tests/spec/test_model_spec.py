"""A model's spec: its keys, what it remembers of how it was written, and changes to it."""

import inspect
from importlib import import_module
from pathlib import Path
from typing import Any, get_args

import pytest
from pytest import approx

from dxecon import InputError, Model, evaluate, load_model
from dxecon.spec import sections
from dxecon.spec.model import ModelSpec
from dxecon.spec.places import Place
from dxecon.spec.records import Record

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")

TEST = {"sensitivity": 0.8, "specificity": 0.9}
OUTCOMES = {"treat": {"cost": 100}, "discharge": {}}
SECTIONS = {
    "prevalence": 0.1,
    "tests": {"A": TEST},
    "strategies": {"Test": "A"},
    "outcomes": {"diseased": OUTCOMES, "healthy": OUTCOMES},
}


def records():
    names = [path.stem for path in Path(sections.__file__).parent.glob("[!_]*.py")]
    modules = [import_module(f"{sections.__name__}.{name}") for name in names]
    found = {own for module in modules for _, own in inspect.getmembers(module, inspect.isclass)}
    return [ModelSpec, *(own for own in found if issubclass(own, Record))]


def holds_any(annotation):
    return annotation is Any or any(map(holds_any, get_args(annotation)))


def test_every_key_has_a_type_and_a_description():
    fields = {(own, key): field for own in records() for key, field in own.model_fields.items()}
    assert len(fields) > 100
    assert [key for key, field in fields.items() if not field.description] == []
    assert [key for key, field in fields.items() if holds_any(field.annotation)] == []


def test_a_model_takes_each_section_as_an_argument():
    assert set(inspect.signature(Model).parameters) == {*ModelSpec.names(), "inputs"}


def test_it_is_written_again_as_it_was_typed():
    text = b"""
        settings: {preset: nice-appraisal-2026, draws: 1e3, wtp_grid: {from: 0, to: 10, points: 3}}
        prevalence: 0.10
        strategies: {All: treat}
        outcomes: {healthy: {treat: {qalys: 0, cost: 5}}, diseased: {treat: {}}}
    """
    spec = load_model("m.yaml", files={"m.yaml": text}).spec
    assert (spec.settings.draws, spec.settings.wtp_grid) == (1000, [0, 5, 10])
    assert spec.settings.wtp == [25_000, 35_000]
    assert str(spec.written()) == (
        "{'settings': {'preset': 'nice-appraisal-2026', 'draws': 1e3, "
        "'wtp_grid': {'from': 0, 'to': 10, 'points': 3}}, 'prevalence': 0.10, "
        "'strategies': {'All': 'treat'}, "
        "'outcomes': {'healthy': {'treat': {'qalys': 0, 'cost': 5}}, 'diseased': {'treat': {}}}}"
    )


def test_changing_what_it_was_given_or_gave_changes_no_spec():
    tests = {"A": dict(TEST)}
    spec = Model(**SECTIONS | {"tests": tests}).spec
    tests["A"]["sensitivity"] = 0.5
    spec.written()["tests"]["A"]["specificity"] = 0.5
    changed = spec.with_keys({("tests", "A", "cost"): 7, ("settings", "seed"): 3}, Place())
    assert spec.written() == SECTIONS
    assert (changed.tests["A"].cost, changed.settings.seed) == (7, 3)


def test_a_repeat_takes_results_that_vary_by_another_test():
    def rows(high):
        return {state: {"high": high, "low": "rest"} for state in ("diseased", "healthy")}

    results = {"by": "A", "positive": rows(0.6), "negative": rows(0.2)}
    tests = {"A": TEST, "B": {"results": results}, "Again": {"repeat_of": "B"}}
    again = {"test": "Again", "high": "treat", "low": "discharge"}
    strategies = {"Test": {"test": "A", "positive": again, "negative": "discharge"}}
    run = evaluate(Model(**SECTIONS | {"tests": tests, "strategies": strategies}), draws=1)
    positive = 0.1 * 0.8 + 0.9 * 0.1
    assert run.incremental().table["cost"].tolist() == approx([positive * 0.6 * 100])


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"tests": {"A": TEST | {"cost": None}}}, r"^tests.A.cost: expected a number.*nothing"),
        (
            {"tests": {"A": TEST | {"cost": {"by": "state", "diseased": {"kit": []}}}}},
            r"^tests.A.cost.diseased.kit: expected a number",
        ),
        (
            {"strategies": {"S": {"test": "A", "positive": "treat", "cots": 3}}},
            "^strategies.S.cots: unknown key 'cots'. Did you mean 'cost'",
        ),
        (
            {"strategies": {"S {p}": {"for": {"p": [True, 3]}, "rule": "A", "parallel": "p"}}},
            r"^strategies.S \{p\}.parallel: write true or false, not 3",
        ),
        ({"outcomes": OUTCOMES}, "^outcomes.treat.cost: .*by true state and then by action"),
        ({"scenarios": {"S": {"A.cost": [1]}}}, r"^scenarios.S.A.cost: expected a number"),
        ({"evidence": {"review": {"studies": "a.csv"}}}, "^evidence.review: .*make_evidence"),
    ],
)
def test_a_mistake_of_shape_is_told_at_its_key(changes, said):
    with pytest.raises(InputError, match=said):
        Model(**SECTIONS | changes)


@pytest.mark.parametrize("depth", [400, 2_000])
def test_a_pathway_can_be_too_deep(depth):
    pathway = "treat"
    for _ in range(depth):
        pathway = {"chance": 0.9, "then": pathway, "else": "discharge"}
    with pytest.raises(InputError, match="too deep to follow"):
        Model(**SECTIONS | {"strategies": {"Deep": pathway}})
