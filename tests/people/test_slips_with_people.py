"""A new user's slips are named, and nothing is claimed that was not found."""

import numpy as np
import pandas as pd
import pytest
from binormal_cohorts import TESTS, cohort, model_of
from test_rows_stay_private import written_model
from typer.testing import CliRunner

from dxecon import DxeconWarning, InputError, evaluate, write_report
from dxecon.cli import app
from dxecon.psa import search
from dxecon.psa.search import cohorts
from dxecon.psa.search.space import Space
from dxecon.report.sections.analyses.search import better_pathway, verdicts
from dxecon.report.sections.evidence import _other_names
from dxecon.synthesis.data.studies import read_studies
from dxecon.synthesis.models.markers.reading.repeats import repeated_rows
from dxecon.tables import read_table

PEOPLE = cohort(40, 60, seed=1)
SCORED = {"scores": {"both": ["a", "2*b"]}}
SCORE = {"evidence": "cohort", "test": "both", "cutoff": 0.3}


def test_excluding_a_study_of_another_test_is_noted():
    rows = [("B 2019", "CT"), ("C", "CT"), ("B", "US"), ("C", "US")]
    table = pd.DataFrame(rows, columns=["study", "test"])
    table = table.assign(tp=[30, 40, 50, 60], fp=9, fn=8, tn=[70, 80, 90, 99])
    with pytest.warns(DxeconWarning, match="excluding 'B' leaves nothing out.*no study of CT"):
        studies = read_studies(table, test="CT", exclude=["B"])
    assert len(studies.table) == 2 and "leaves nothing out" in studies.notes[0]
    assert not read_studies(table, test="CT", exclude=["C"]).notes


def test_people_who_are_gone_are_not_called_unchanged(tmp_path):
    write_report(evaluate(written_model(tmp_path, "Either")), tmp_path / "out", only="run")
    (tmp_path / "people.csv").unlink()
    said = CliRunner().invoke(app, ["report", str(tmp_path / "out"), "--only", "run"]).output
    assert "not compared: people.csv" in said
    assert not any("Unchanged" in line and "people" in line for line in said.splitlines())


@pytest.mark.filterwarnings("ignore:.*no strategy ends in")
def test_no_gain_is_claimed_without_a_correction(monkeypatch):
    def refuse(*_):
        raise InputError("Too many.")

    monkeypatch.setattr(cohorts, "_designs", refuse)
    model = model_of(PEOPLE, draws=20, tests={"A": TESTS["A"]}, strategies={"All": "treat"})
    found = search(model)
    assert found.table["gain"].item() > 0 and np.isnan(found.table["corrected_nmb"].item())
    assert "shows no pathway to be better" in verdicts(found)[0]
    assert "No gain is claimed" in found.notes[0] and "allows for" not in " ".join(found.notes)
    assert better_pathway(evaluate(model)) is None


def test_the_search_measures_a_column_once_unless_the_model_does_otherwise():
    def together(**sections):
        model = model_of(PEOPLE, options=SCORED, tests=TESTS | {"S": SCORE}, **sections)
        return {done for done in Space(model.structure).moves if done[1:]}

    assert together() == {("A", "B"), ("Bands", "B")}
    assert together(strategies={"X": "B and S"}) == {("A", "B"), ("Bands", "B"), ("B", "S")}


def test_rows_that_repeat_beyond_chance_are_noted():
    def notes(*frames):
        return repeated_rows(read_table(pd.concat(frames, ignore_index=True), header=any))

    coarse = cohort(400, 600, seed=1).round()
    assert not notes(PEOPLE) and not notes(coarse)
    assert "of the 2,000 rows repeat" in notes(coarse, coarse)[0]
    assert "10 of the 110 rows repeat" in notes(PEOPLE, PEOPLE[:10])[0]
    with pytest.warns(DxeconWarning, match="100 of the 200 rows repeat"):
        evaluate(model_of(pd.concat([PEOPLE, PEOPLE], ignore_index=True), "Alone", draws=20))


@pytest.mark.parametrize(
    ("test", "options", "said"),
    [
        (SCORE | {"cutoff": 30}, SCORED, "write a cut-off of 30% as 0.3"),
        (TESTS["A"], {"where": "age>=50"}, '{age: ">= 50"}'),
        (TESTS["Bands"] | {"cutoffs": {"low": 2, "high": 0}}, {}, ": the cut-off `low` must not"),
    ],
)
def test_a_slip_is_named(test, options, said):
    rule = {"rule": "T.above" if "cutoffs" in test else "T"}
    with pytest.raises(InputError, match=said):
        evaluate(model_of(PEOPLE, options=options, tests={"T": test}, strategies={"S": rule}))


def test_each_marker_is_matched_to_its_tests_once():
    said = _other_names(model_of(PEOPLE, tests=dict(TESTS)).structure, "cohort")
    assert said.endswith("“a” is called A or Bands; “b” is called B.")
