"""A screening programme is live in the workbook and in R, or they stop and say why."""

import json

import numpy as np
import openpyxl
import outside
import programme_models as models
import pytest
from pytest import approx
from screening.random_programmes import random_programme
from test_exported_text import pack, unzipped

from dxecon import Model, evaluate, export_run, load_model
from dxecon.export.cells import translate

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")
EVERY, PERSISTENCE = "screening.tracks.routine.every", "Stool.persistence"


@pytest.fixture(autouse=True)
def few_spare_points(monkeypatch):
    """LibreOffice then has less than half as much to read."""
    monkeypatch.setattr("dxecon.export.cells.programmes.plan.HIGHEST", 0.45)


def totals(program):
    return np.array([[cell.value for cell in pair] for pair in program.results.values()])


def pasted(program):
    return [cell.name for cell in program.inputs if cell.pasted and "Ages" not in cell.name]


def typed(changes):
    return {outside.identifier(name): value for name, value in changes.items()}


def both_persist():
    return models.programme().replace({"Scope.persistence": 0.1}), {"Scope.persistence": 0.05}


@pytest.mark.parametrize("build", [*models.LIVE, both_persist])
def test_the_cells_give_dxecons_results(build):
    program = translate(run := evaluate(build()[0]), redact=False)
    assert totals(program) == approx(outside.at_means(run), rel=1e-10)
    assert not pasted(program)


@pytest.mark.parametrize("seed", [1, 3])
def test_random_programmes_give_dxecons_results(seed):
    program = translate(run := evaluate(Model(**random_programme(seed))), redact=False)
    assert totals(program) == approx(outside.at_means(run), rel=1e-10)
    assert not pasted(program)


@pytest.mark.slow
def test_the_example_gives_its_expected_results(shared, tmp_path):
    run = evaluate(load_model(shared / "screening" / "example.yaml"), draws=2)
    expected = json.loads((shared / "screening" / "expected.json").read_text("utf-8"))
    wanted = np.array(
        [[expected[name]["cost"], expected[name]["qalys"]] for name in run.strategies]
    )
    program = translate(run, redact=False)
    assert totals(program) == approx(wanted, rel=1e-6) and not pasted(program)
    printed, _, _ = outside.run_in_r(export_run(run, tmp_path / "model.R")[0])
    assert printed[["cost", "qalys"]].to_numpy() == approx(wanted, rel=1e-6)


@pytest.mark.slow
def test_libreoffice_follows_a_change_or_stops(tmp_path):
    jobs, wanted, paths = [], [], {}
    for build in models.LIVE:
        model, changes = build()
        (paths[build],) = export_run(evaluate(model), tmp_path / f"{build.__name__}.xlsx")
        jobs.append((paths[build], typed(changes) | {"draw": 3}))
        wanted.append(outside.in_draw(evaluate(model.replace(changes)), 3))
    (paths[models.fading],) = export_run(evaluate(models.fading(0.1)), tmp_path / "fading.xlsx")
    stops = [
        (models.fading, {"k": 0.2}, "Inputs have been changed"),
        (models.fading, {"k": 10}, "STOP: these sheets cannot follow"),
        (models.rates, {EVERY: 1}, "STOP: a pasted value is out of date"),
        (models.rates, {"disease.start_age": 61}, "STOP: a pasted value is out of date"),
        (models.rates, {PERSISTENCE: 0.9}, "STOP: these sheets cannot follow"),
        (models.months, {"p": 0}, "STOP: these sheets cannot follow"),
        (models.once, {"disease.cycles": 8}, "Some results have no value"),
        (models.recall, {}, "Every result agrees"),
    ]
    jobs += [(paths[build], typed(changes)) for build, changes, _ in stops]
    books = outside.recalculated(tmp_path, jobs)
    for book, expected in zip(books, wanted, strict=False):
        assert outside.totals_in(book) == approx(expected, rel=1e-6)
        assert outside.verdict_in(book).startswith("Inputs have been changed")
    for book, (_, _, verdict) in zip(books[len(wanted) :], stops, strict=True):
        assert outside.verdict_in(book).startswith(verdict)
    outside.same_as_stored(paths[models.recall], books[-1])


@pytest.mark.slow
@pytest.mark.parametrize("build", models.LIVE)
def test_r_follows_a_change_of_input_or_of_schedule(build, tmp_path):
    model, changes = build()
    if build not in (models.once, models.one_curve):
        changes |= {EVERY: 1, "disease.start_age": 59, "disease.cycles": 30}
    outside.script_agrees(evaluate(model), tmp_path, changes)


@pytest.mark.slow
def test_r_takes_many_draws_in_blocks(tmp_path):
    model, changes = models.recall()
    outside.script_agrees(evaluate(model, draws=501), tmp_path, changes)


def joined():
    return models.programme(dependence=models.JOINED).replace({PERSISTENCE: 0})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("build", "changes", "message"),
    [
        (models.programme, {EVERY: 1.5}, "must fall on the start of a cycle"),
        (models.programme, {PERSISTENCE: 1}, "cannot be above 0.99"),
        (models.programme, {"disease.cycle_years": 0.5}, "The change in disease.cycle_years"),
        (lambda: models.fading(0.1), {"k": 10}, "need shorter steps"),
        (joined, {PERSISTENCE: 0.2}, "cannot persist"),
        (lambda: models.once()[0], {"screening.tracks.routine.to": 65}, "is out of date"),
        (lambda: models.months()[0], {"p": 0}, "order has turned round"),
    ],
)
def test_r_stops_at_what_dxecon_would_not_follow_so(build, changes, message, tmp_path):
    script, _ = export_run(evaluate(build()), tmp_path / "model.R")
    assert message in outside.refusal_in_r(script, typed(changes))


def test_the_steps_are_short_enough_for_those_whom_a_round_moves():
    run = evaluate(models.fading(10))
    rate = 10 + 0.02 + 0.2 + np.log(1.035)  # of fading, dying, recovering and discounting
    exact = 0.1 * 0.7 * 0.9 * 1000 * -np.expm1(-2 * rate) / rate
    assert outside.at_means(run)[1, 0] == approx(exact, rel=0.0025)  # what dxecon allows
    assert totals(translate(run, redact=False))[1, 0] == approx(exact, rel=0.0025)


def test_past_the_limit_of_cells_a_workbook_pastes_and_r_does_not(monkeypatch):
    run = evaluate(models.programme())
    monkeypatch.setattr("dxecon.export.cells.sheets.MOST_CELLS", 300)
    program = translate(run, redact=False)
    assert totals(program) == approx(outside.at_means(run), rel=1e-10)
    cost = next(cell for cell in program.inputs if cell.name == "screening.well.cost")
    assert "too many for a workbook" in cost.pasted
    assert {EVERY, "Stool.cost"} <= {cell.name for cell in program.unfollowed(cost)}
    monkeypatch.setattr("dxecon.export.cells.sheets.MOST_CELLS", 1)
    assert not any(cell.pasted for cell in translate(run, redact=False, in_loops=True).inputs)


def with_secret(kind, x):
    def secret(value):
        return {"value": value, "confidential": True}

    by_age = {"invite": {"test": "Stool", "positive": "treat", "negative": "home", "cost": "age"}}
    every = {"routine": models.ROUTINE | {"every": secret(round(4 * x))}}
    sections = {
        "price": {"stool": {"cost": secret(100 * x)}},
        "persistence": {"stool": {"persistence": secret(x)}},
        "onset": {"parameters": {"onset": secret(x / 10)}},
        "schedule": {"tracks": every, "pathways": by_age},
    }
    return models.programme(**sections[kind])


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["price", "persistence", "onset", "schedule"])
def test_a_redacted_programme_is_the_same_whatever_the_secret(kind, tmp_path):
    packs = [pack(with_secret(kind, x), tmp_path / str(x), redact=True) for x in (0.73, 0.42)]
    assert unzipped(packs[0]) == unzipped(packs[1])


@pytest.mark.parametrize("in_loops", [False, True])
@pytest.mark.parametrize(
    ("kind", "marked"),
    [
        ("price", [False, False, True, False]),
        ("persistence", [False, False, True, True]),
        ("onset", [True, True, True, True]),
        ("schedule", [False, False, True, True]),
    ],
)
def test_just_the_results_that_rest_on_a_secret_are_marked(kind, marked, in_loops):
    program = translate(evaluate(with_secret(kind, 0.5)), redact=False, in_loops=in_loops)
    assert [cell.secret for pair in program.results.values() for cell in pair] == marked


def test_a_schedule_has_a_row_for_each_round_under_named_columns(tmp_path):
    (path,) = export_run(evaluate(models.once()[0]), tmp_path / "model.xlsx")
    rows = list(openpyxl.load_workbook(path, data_only=True)["Rounds screening"].values)
    header, start, only = rows[-3:]
    assert header[:3] == ("point", "round", "age") and "Cost if due, in hidden" in header
    assert (start[:3], only[:3]) == ((1, 0, 60), (1, 1, 61))


@pytest.mark.slow
def test_whoever_knows_a_redacted_persistence_can_type_it_into_r(tmp_path):
    run = evaluate(with_secret("persistence", 0.4))
    script, _ = export_run(run, tmp_path / "model.R", redact=True)
    assert list(np.isnan(outside.run_in_r(script)[0]["cost"])) == [False, True]
    printed, _, _ = outside.run_in_r(script, typed({PERSISTENCE: 0.4}))
    assert printed[["cost", "qalys"]].to_numpy() == approx(outside.at_means(run), rel=1e-8)
