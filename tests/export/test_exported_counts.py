"""The table of counts in the workbook and the R script."""

import numpy as np
import outside
import pandas as pd
import programme_models
import pytest
from decision import test_delays, test_effects
from pytest import approx

from dxecon import evaluate, export_run
from dxecon.export.cells import counts, translate
from dxecon.export.cells.selector import with_selector
from dxecon.export.cells.variants import variants_of

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")


def delayed(per, *, is_uncertain=True, by_cycles=True):
    """Visits that can miss again, a mixed cohort, and a scenario that needs other sheets."""
    changes = {
        "prevalence": "beta(20, 80)" if is_uncertain else 0.2,
        "parameters.ratio": "lognormal(mean=0.3, se=0.05)" if is_uncertain else 0.3,
        "parameters.wait": 0.5,
        "markov.ill.cycles": 3,
        "strategies": {"None": "discharge", "Blood": "Blood"},
        "outcomes.diseased.treat.cohort": {"treated": 0.9, "missed": "rest"},
        "counts": {"scans": {"test": "Scan"}, "worse": {"entering": "late"}},
        "settings.per": per,
        "scenarios": {"Later": {"wait": 1.5}, "Longer": {"ill.cycles": 5}},
    }
    found = {"after": "wait", "visits": 2, **test_delays.AGAIN}
    return test_delays.model(found, changes, by_cycles=by_cycles)


def screened():
    own = {"scopes": {"test": "Scope"}, "advanced": {"entering": "advanced"}}
    settings = {"draws": 4, "diseased": ["hidden"], "per": "cases_found"}
    return programme_models.programme(counts=own, settings=settings)


def in_formulas():
    """A cost comparison, whose outcomes take lives from cohorts by a formula."""
    mixed = {m: f"0.25 * early.{m} + 0.75 * late.{m} - 0.3" for m in ("cost", "qalys")}
    outcomes = {
        "diseased": {"treat": mixed, "discharge": {"cohort": "late"}},
        "healthy": {"treat": {}, "discharge": {}},
    }
    return test_effects.model("none", outcomes=outcomes, settings={"per": "case"})


def by_quantity(run, column="mean"):
    """(strategy, quantity)"""
    return run.counts().table[column].to_numpy().reshape(-1, len(run.strategies)).T


def cases_of(model):
    return [evaluate(own) for own in (model, *model.variants["scenarios"].values())]


@pytest.mark.parametrize("build", [in_formulas, screened])
def test_each_count_is_a_formula_of_the_inputs_that_the_results_have(build):
    run = evaluate(build())
    program, table = translate(run, redact=False), run.counts(1).table.set_index("quantity")
    for name in run.model.structure.counts:
        found = [cell.value for cell in program.counts.counts[name].cells]
        assert found == approx(table.loc[name, "mean"].tolist(), rel=1e-9)
    names = [cell.name for cell in program.inputs]
    assert len(names) == len(set(names))
    assert not [cell for cell in program.inputs if cell.pasted and "Ages with" not in cell.name]


def test_a_cohort_in_which_nothing_is_counted_takes_no_further_sheet():
    program = translate(evaluate(test_effects.model()), redact=False)
    sheets = {cell.axis.name for cell in program.cells if cell.start}
    assert sheets == {"early", "late", "early, for falls", "late, for falls"}


def test_people_who_differ_only_by_a_table_have_named_sheets_that_scenarios_share():
    falls = pd.DataFrame({"time": [0, 5], "men": [0.1, 0.2], "women": [0.2, 0.3]})
    by_sex = {"by": "sex", "male": "men", "female": "women"}
    built = test_effects.model(
        traits={"sex": {"male": 0.5, "female": "rest"}},
        lookups={"risk": {"file": falls, "key": "time", "value": by_sex, "beyond": "nearest"}},
        cohorts={
            name: {"markov": "bones", "start": "well", "with": {"p_fall": f"{ratio} * risk(time)"}}
            for name, ratio in (("early", 0.5), ("late", 1))
        },
        scenarios={"Rare": {"prevalence": 0.01}},
    )
    base = translate(evaluate(built), redact=False)
    whole = with_selector(base, variants_of(base).held)
    sheets = [axis.name for axis in {cell.axis for cell in whole.cells if cell.start}]
    assert len(set(sheets)) == len(sheets) == 8 and "late, sex: female" in sheets


def test_a_count_past_the_size_of_a_workbook_is_named(monkeypatch, tmp_path):
    monkeypatch.setattr(counts, "MOST_CELLS", 100)
    (path,) = export_run(evaluate(test_effects.model()), tmp_path / "model.xlsx")
    book = outside.values_of(path)
    notes = [row[1] for row in book["About"].iter_rows(values_only=True) if row[0] == "Left out"]
    assert notes == ["The count of falls is left out, as the workbook would be too large."]
    assert outside.table_in(book, "Counts", "Costs and events for")["Scans"].tolist() == [0, 1000]


def test_a_count_that_rests_on_a_secret_is_redacted(tmp_path):
    scan = {"sensitivity": {"value": 0.8125, "confidential": True}, "specificity": 0.9}
    run = evaluate(test_effects.model(tests={"Scan": scan}))
    (path,) = export_run(run, tmp_path / "model.xlsx", redact=True)
    table = outside.table_in(outside.values_of(path), "Counts", "Costs and events for")
    assert table.loc["Scan", "Cases found"] == "#N/A"
    for file in (path, *export_run(run, tmp_path / "model.R", redact=True)):
        assert "0.1625" not in test_effects.text_of(file)  # the cases found in one person


@pytest.mark.slow
def test_a_workbook_follows_typed_inputs_and_the_selector(tmp_path):
    changes = {"Blood.sensitivity": 0.5, "ratio": 0.6, "discount.qalys": 0.2}
    typed = {outside.identifier(name): value for name, value in changes.items()}
    model, programme = delayed(1000, is_uncertain=False), screened()
    run, changed = evaluate(model), cases_of(model.replace(changes))
    (path,) = export_run(run, tmp_path / "model.xlsx")
    (other,) = export_run(evaluate(programme), tmp_path / "programme.xlsx")
    jobs = [(path, {}), *((path, typed | outside.chosen(at)) for at in (1, 2, 3))]
    books = outside.recalculated(tmp_path, [*jobs, (other, {"Stool_sensitivity": 0.4})])
    expected = [run, *changed, evaluate(programme.replace({"Stool.sensitivity": 0.4}))]
    for book, own in zip(books, expected, strict=True):
        titles = "Costs and events " + ("for" if book is not books[-1] else "per"), "Difference"
        for title, column in zip(titles, ("mean", "difference"), strict=True):
            table = outside.table_in(book, "Counts", title).apply(pd.to_numeric, errors="coerce")
            assert table.to_numpy() == approx(by_quantity(own, column), 1e-6, 1e-9, nan_ok=True)
    assert outside.verdict_in(books[0]).startswith("Every result agrees")
    outside.same_as_stored(path, books[0])


@pytest.mark.slow
@pytest.mark.parametrize(
    "build, changes",
    [
        (lambda: delayed("case", by_cycles=False), {"Blood.sensitivity": 0.5, "wait": 0.7}),
        (screened, {"onset": 0.1}),
    ],
)
def test_a_script_follows_typed_inputs_in_each_scenario(build, changes, tmp_path):
    script, _ = export_run(evaluate(model := build()), tmp_path / "model.R")
    outside.run_in_r(script, {outside.identifier(name): x for name, x in changes.items()})
    found = pd.read_csv(tmp_path / "model_counts.csv")
    expected = pd.concat([own.counts().table for own in cases_of(model.replace(changes))])
    assert found["quantity"].tolist() == expected["quantity"].tolist()
    numbers = list(expected.select_dtypes("number"))
    np.testing.assert_allclose(found[numbers], expected[numbers], rtol=1e-8, atol=1e-10)


def test_the_workbook_of_a_cost_comparison_has_costs_alone(tmp_path):
    run = evaluate(in_formulas())
    (path,) = export_run(run, tmp_path / "model.xlsx")
    book = outside.values_of(path)
    table, costs = outside.table_in(book, "PSA", "Cost for each"), run.evaluation.cost.mean(axis=1)
    assert table["Above the cheapest"].tolist() == approx(costs - costs.min())
    shown = (book[name].iter_rows(values_only=True) for name in ("Results", "PSA", "Checks"))
    text = str([*map(list, shown)]).lower()
    assert not [word for word in ("willingness", "icer", "dominated", "benefit") if word in text]
