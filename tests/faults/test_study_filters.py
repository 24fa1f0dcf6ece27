"""Which rows of a study table are fitted, and which of them count as studies."""

from pathlib import Path

import pandas as pd
import pytest
from pytest import approx

from dxecon import (
    DxeconWarning,
    InputError,
    evaluate,
    load_model,
    load_run,
    synthesize,
    write_report,
)
from dxecon.synthesis.data import overlap

INPUTS = Path(__file__).parent / "inputs"
RENAMED, UNNAMED = INPUTS / "renamed_where.csv", INPUTS / "no_study_column.csv"

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.errors.DxeconWarning")

GOOD = """study,test,setting,age,tp,fp,fn,tn
Ash,CT,primary,25,40,12,10,88
Birch,CT,primary,40,27,4,13,96
Cedar,CT,primary,50,45,15,5,60
Dale,CT,primary,60,20,21,12,99
"""
OVER_30 = ["Birch", "Cedar", "Dale"]
# Each way to drop the row of Elm that the tests add.
DROPS = [{"exclude": ["Elm"]}, {"test": "CT"}, {"where": {"setting": "primary"}}]


@pytest.fixture
def fitted(tmp_path):
    def fit(text, **options):
        (tmp_path / "studies.csv").write_text(text)
        return synthesize(tmp_path / "studies.csv", draws=50, **{"method": "ml"} | options)

    return fit


@pytest.mark.parametrize("column", ["Marker", "marker", "test"])
def test_a_filter_names_a_column_by_its_heading_or_its_new_name(cli, column):
    options = ("--method", "ml", "--column", "test=Marker", "--where", f"{column}=Alpha", "--csv")
    status, out, _ = cli("synth", RENAMED, *options)
    estimates = {row.split(",")[1]: row.split(",")[2] for row in out.splitlines()}
    assert status == 0
    assert float(estimates["sensitivity"]) == approx(0.81126, abs=1e-5)  # five printed digits
    assert float(estimates["specificity"]) == approx(0.88437, abs=1e-5)


@pytest.mark.parametrize(
    "options",
    [
        {"columns": {"cutoff": "Dose cut"}, "where": {"Dose cut": "15 U/mL"}},
        {"columns": {"study": "Paper"}, "where": {"Paper": "!= Elm 2018", "Marker": "Alpha"}},
        {"where": {"study": "!= Elm 2018", "Marker": "Alpha"}},
    ],
)
def test_so_does_a_filter_on_any_other_column(options):
    names = synthesize(RENAMED, method="ml", draws=50, **options).studies.names
    assert names == ["Ash 2011", "Birch 2012", "Cedar 2014", "Dale 2016"]


def test_a_heading_that_a_new_name_displaces_is_still_the_files(fitted):
    text = GOOD.replace("test,setting", "Test,Marker").replace("Ash,CT", "Ash,MRI")
    fit = fitted(text, columns={"test": "Marker"}, where={"Test": "CT", "test": "primary"})
    assert fit.studies.names == OVER_30


def test_a_full_stop_does_not_lose_a_study(fitted):
    fit = fitted(GOOD.replace("primary,25", "Primary.,25"), where={"setting": "primary"})
    assert len(fit.studies) == 4


def test_a_covariate_may_go_by_its_heading(fitted):
    fit = fitted(GOOD, columns={"cutoff": "age"}, covariate=["age"])
    assert fit.studies.table["age"].tolist() == [25, 40, 50, 60]


@pytest.mark.parametrize("drop", DROPS)
@pytest.mark.parametrize("age", ["adults", "#REF!", "03-Jun", ">30"])
def test_a_cell_in_a_dropped_row_neither_stops_nor_sways_a_filter(fitted, drop, age):
    where = {"age": ">30"} | drop.get("where", {})
    fit = fitted(f"{GOOD}Elm,MRI,hospital,{age},33,6,2,64\n", **drop | {"where": where})
    assert fit.studies.names == OVER_30


@pytest.mark.parametrize("age", ["adults", "#REF!", "03-Jun"])
def test_the_same_cell_in_a_kept_row_is_refused(fitted, age):
    with pytest.raises(InputError, match=f"row 6: age is '{age}'"):
        fitted(f"{GOOD}Elm,CT,primary,{age},33,6,2,64\n", where={"age": ">30", "test": "CT"})


@pytest.mark.parametrize("drop", DROPS[1:])
@pytest.mark.parametrize("name", ["", "#REF!", "Total"])
def test_a_dropped_row_needs_no_name(fitted, drop, name):
    assert len(fitted(f"{GOOD}{name},MRI,hospital,1,33,6,2,64\n", **drop).studies) == 4


def test_a_value_that_only_dropped_rows_have_is_explained_by_the_rest(fitted):
    said = "no row has setting 'primary care', among those.*Did you mean 'primary'"
    with pytest.raises(InputError, match=said):
        fitted(
            f"{GOOD}Elm,MRI,primary care,1,3,6,2,6\n", test="CT", where={"setting": "primary care"}
        )


@pytest.mark.parametrize("drop", [{"exclude": ["South"]}, {"study": "North"}])
def test_a_file_of_patterns_is_judged_alike(fitted, drop):
    rows = [f"North,40,{a},{b},{c},{10 + a}" for a in (0, 1) for b in (0, 1) for c in (0, 1)]
    text = "\n".join(["study,Years,A,B,truth,count", *rows, "South,adults,#N/A,1,1,5"])
    own = {"model": "joint", "method": None, "reference": "truth", "columns": {"age": "Years"}}
    fit = fitted(text, where={"Years": ">30"}, **own, **drop)
    assert fit.studies.table["count"].sum() == 84


def test_rows_of_one_paper_are_not_pooled_for_want_of_a_study_column(cli):
    status, out, said = cli("synth", UNNAMED, "--method", "ml")
    assert (status, out) == (2, "")
    assert "no study column was found" in said
    remedies = ("--column", "study=PaperLink", "--where", "Biomarker=Alpha")
    assert all(part in said for part in remedies)
    assert "3 studies" in cli("synth", UNNAMED, "--method", "ml", *remedies)[1]
    _, out, said = cli("synth", UNNAMED, "--method", "ml", "--column", "study=none")
    assert "6 studies" in out and "study column" not in said


def test_rows_of_different_sizes_are_pooled_with_a_warning():
    table = pd.read_csv(UNNAMED).assign(TN=[88, 90, 96, 80, 60, 55])
    with pytest.warns(DxeconWarning, match="no study column was found.*--column study=HEADING"):
        assert len(synthesize(table, method="ml", draws=50).studies) == 6


def test_one_name_in_two_cases_is_one_name(fitted):
    with pytest.warns(DxeconWarning, match="rows 2 and 6: 'Ash'.*differ in setting"):
        fitted(f"{GOOD}ASH,CT,hospital,25,33,6,2,64\n")


@pytest.mark.slow
def test_a_stored_run_of_such_rows_still_opens(tmp_path, monkeypatch):
    (tmp_path / "model.yaml").write_text(f"""
settings: {{draws: 100}}
evidence: {{review: {{studies: '{UNNAMED}', method: ml}}}}
prevalence: 0.2
tests: {{A: {{evidence: review}}}}
strategies: {{Wait: discharge, Test: A}}
outcomes:
  diseased: {{treat: {{qalys: 1}}, discharge: {{}}}}
  healthy: {{treat: {{cost: 500}}, discharge: {{}}}}
""")
    with monkeypatch.context() as unchecked:
        unchecked.setattr(overlap, "without_names", lambda table, counts: ([], ()))
        run = evaluate(load_model(tmp_path / "model.yaml"))
        write_report(run, tmp_path / "results")
    assert load_run(tmp_path / "results").draws.equals(run.draws)
    with pytest.raises(InputError, match="no study column was found"):
        evaluate(load_model(tmp_path / "model.yaml"))
