"""A redacted copy's run: on public values, with no trace of what they replace."""

import numpy as np
import pandas as pd
import pytest

from dxecon import InputError, Model, evaluate
from dxecon.export.redaction import on_public_values
from dxecon.store.runs.provenance import files_read

SECRET = 137.91


def secret(public=50, value=SECRET, **more):
    return {"value": value, "confidential": True, "public": public, **more}


def table(value):
    return pd.DataFrame({"age": [0, 1], "c": [value, value]})


def run(price="price", **sections):
    plain = {
        "prevalence": "beta(20, 80)",
        "parameters": {"price": 50},
        "tests": {"Scan": {"sensitivity": 0.9, "specificity": 0.8, "cost": price}},
        "strategies": {"None": "discharge", "Scan": "Scan"},
        "outcomes": {
            "diseased": {"treat": {"cost": 100, "qalys": 1}, "discharge": {}},
            "healthy": {"treat": {"cost": 100}, "discharge": {}},
        },
    }
    return evaluate(Model(**plain | sections), draws=20)


def everything(result):
    model = result.model
    texts = [value.text for value in result.model.structure.graph.values.values()]
    return str([model.spec.written(), model.replaced, result.notes, result.strategies, texts])


HIDDEN = {"price": secret(label=f"At {SECRET}", source=f"Quoted at {SECRET}")}
LOOKUP = {"file": table(SECRET), "key": "age", "value": "c", "confidential": True}
PLACES = {
    "parameter": {"parameters": HIDDEN, "about": {"assumptions": [f"It costs {SECRET}."]}},
    "test": {"price": secret()},
    "category": {"price": {"kit": secret(30), "staff": 20}},
    "by state": {"price": {"by": "state", "diseased": secret(), "healthy": 50}},
    "with": {"strategies": {"None": "discharge", "Scan": {"rule": "Scan", "with": HIDDEN}}},
    "with of a secret": {
        "parameters": {"price": secret(value=1)},
        "strategies": {"None": "discharge", "Scan": {"rule": "Scan", "with": {"price": SECRET}}},
    },
    "with of another name": {
        "parameters": HIDDEN,
        "strategies": {
            "None": "discharge",
            "Scan": {"rule": "Scan", "with": {"Scan.cost": SECRET}},
        },
    },
    "variants of a formula": {
        "price": "price + 20",
        "parameters": {"price": secret(30)},
        "scenarios": {f"At {SECRET}": {"Scan.cost": SECRET}},
        "subgroups": {"All": {"share": 1, "Scan.cost": SECRET}},
        "sweeps": {"Price": {"Scan.cost": [1, SECRET]}},
    },
    "family": {
        "parameters": HIDDEN,
        "settings": {"comparator": f"At {SECRET}"},
        "strategies": {
            "None": "discharge",
            "At {p}": {"for": {"p": [SECRET]}, "rule": "Scan", "with": {"price": "p"}},
        },
    },
    "variants": {
        "parameters": HIDDEN,
        "scenarios": {f"At {SECRET}": {"price": SECRET}},
        "subgroups": {"All": {"share": 1, "price": SECRET}},
        "sweeps": {"Price": {"price": [1, SECRET]}},
    },
    "joint": {
        "price": "100 * mix.a / (mix.a + mix.a)",
        "parameters": {
            "mix": {
                "dirichlet": {"a": SECRET, "b": 3},
                "confidential": True,
                "public": {"a": 5, "b": 5},
            }
        },
    },
    "lookup": {"price": "tariff(0)", "lookups": {"tariff": LOOKUP | {"public": table(50)}}},
}


@pytest.mark.parametrize("place", PLACES)
def test_a_public_value_replaces_the_secret_wherever_it_is_written(place):
    public = on_public_values(run(**PLACES[place]))
    assert np.allclose(public.simulation.cost, run().simulation.cost)
    assert str(SECRET) not in everything(public)
    assert not any(value.confidential for value in public.model.structure.graph.values.values())
    assert public.notes[0].startswith("Public values stand in")


@pytest.mark.parametrize("name", ["price", "Scan.cost"])
def test_a_value_set_for_the_run_takes_the_public_value_too(name):
    model = run(parameters={"price": secret(value=1)}).model.replace({name: SECRET})
    public = on_public_values(evaluate(model, draws=20))
    assert np.allclose(public.simulation.cost, run().simulation.cost)
    assert str(SECRET) not in everything(public)


@pytest.mark.parametrize("name", ["price", "Scan.cost"])
def test_a_scenario_keeps_a_relative_change_and_a_public_value_of_its_own(name):
    scenarios = {"Half": {name: "price / 2"}, "Free": {name: {"value": 0, "public": 0}}}
    results = on_public_values(run(parameters=HIDDEN, scenarios=scenarios)).scenarios().table
    cost = results[results["strategy"] == "Scan"].set_index("scenario")["cost"]
    assert (cost["Base case"] - cost).tolist() == pytest.approx([0, 25, 50])


def test_what_has_no_public_value_stays_flagged_with_all_that_replaces_it():
    sections = PLACES["with of a secret"] | {"parameters": {"price": secret(None)}}
    public = on_public_values(run(**sections, scenarios={"Dear": {"price": 200}}))
    assert public.model.structure.graph.values["price"].confidential
    assert public.model.structure.strategies["Scan"].replacements["price"].confidential
    dear = public.model.variants["scenarios"]["Dear"]
    assert dear.structure.graph.values["price"].confidential


def test_a_file_of_strategies_that_holds_the_secret_is_not_kept(tmp_path):
    (tmp_path / "prices.csv").write_text(f"p\n{SECRET}\n")
    family = {"for": str(tmp_path / "prices.csv"), "rule": "Scan", "with": {"price": "p"}}
    whole = run(parameters=HIDDEN, strategies={"None": "discharge", "At {p}": family})
    assert files_read(whole)
    assert not files_read(on_public_values(whole))


def test_a_public_value_that_does_not_suit_the_model_is_named_as_the_cause():
    with pytest.raises(InputError, match="does not run on its public values.*prevalence"):
        on_public_values(run(prevalence=secret(7, 0.2)))
