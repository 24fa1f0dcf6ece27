"""`--only`: named parts of the report, and none of the work or the files of the others."""

import pandas as pd
import pytest

from dxecon import InputError, evaluate, load_run, write_report
from dxecon.psa import PSA, Run
from dxecon.report.parts import part_names

MODEL = """
prevalence: 0.1
settings: {draws: 50}
tests: {A: {sensitivity: 0.8, specificity: 0.9, cost: 40}}
strategies: {None: discharge, Test: A}
outcomes:
  diseased: {treat: {qalys: "beta(20, 80)"}, discharge: {}}
  healthy: {treat: {cost: 500}, discharge: {}}
scenarios: {Dear: {A.cost: 100}}
"""
TABLE = {"report.html", "tables/strategies.csv"}


@pytest.fixture
def model_file(tmp_path):
    (path := tmp_path / "model.yaml").write_text(MODEL)
    return path


def files_in(folder):
    found = {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}
    return {name for name in found if not name.startswith((".", "tables/table_"))}


def test_the_table_alone_takes_no_other_analysis(cli, model_file, tmp_path, monkeypatch):
    for name in ("checks", "tornado", "switching_values", "scenarios", "prevalence_sweep", "evppi"):
        monkeypatch.setattr(Run, name, None)  # so to call it is an error
    status, printed, asides = cli("run", model_file, "--out", tmp_path / "out", "--only", "table")
    assert status == 0 and "best strategy" in printed and "checks of the model were not" in asides
    assert files_in(tmp_path / "out") == TABLE
    table = pd.read_csv(tmp_path / "out/tables/strategies.csv", index_col=0, keep_default_na=False)
    assert table.loc["Test", "cost"] == pytest.approx(40 + 0.9 * 0.1 * 500)
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "quick run" in page and "were not run" in page and "would change" not in page


def test_a_psa_made_elsewhere_has_parts_too(cli, tmp_path):
    draws = {"cost.A": [0, 0], "cost.B": [90, 110], "qalys.A": [1, 1], "qalys.B": [1.1, 1.3]}
    pd.DataFrame(draws).to_csv(file := tmp_path / "psa.csv", index=False)
    assert cli("psa", file, "--out", tmp_path / "out", "--only", "table")[0] == 0
    assert files_in(tmp_path / "out") == TABLE
    status, _, error = cli("psa", file, "--out", tmp_path / "out", "--only", "scenarios")
    assert status == 2 and "unknown part 'scenarios'" in error


def test_a_quick_run_removes_stale_results_and_no_file_of_the_user(cli, model_file, tmp_path):
    run = ["run", model_file, "--out", out := tmp_path / "out"]
    assert cli(*run, "--only", "Scenarios, subgroups", "--only", "run,draws")[0] == 0
    assert files_in(out) > TABLE | {"run.nc", "draws.csv", "tables/scenarios.csv"}
    assert "nothing to report under subgroups" in (out / "report.html").read_text(encoding="utf-8")
    (out / "tables/mine.csv").write_text("mine")
    earlier = (out / "draws.csv").read_bytes()
    (out / "draws.csv").write_text("edited")
    status, _, error = cli(*run, "--only", "table")
    assert status == 2 and "draws.csv: changed since" in error
    (out / "draws.csv").write_bytes(earlier)
    assert cli(*run, "--only", "table", "--set", "A.cost=1")[0] == 0
    assert files_in(out) == TABLE | {"tables/mine.csv"}


def test_a_saved_run_gives_other_parts_later_and_is_never_removed(cli, simple, tmp_path):
    write_report(run := evaluate(simple()), tmp_path, only="run")
    assert cli("report", tmp_path, "--only", "breakdown")[0] == 0
    assert files_in(tmp_path) == TABLE | {"run.nc", "tables/breakdown.csv"}
    assert load_run(tmp_path).draws.equals(run.draws)


@pytest.mark.slow
def test_the_parts_one_by_one_give_the_files_of_the_whole(cli, model_file, tmp_path, monkeypatch):
    monkeypatch.setattr("dxecon.report.document.render_drawing", lambda *_: (b"png", b"svg"))

    def tables(name, *options):
        out = tmp_path / name
        assert cli("run", model_file, "--out", out, *options)[0] == 0
        return {own: own.endswith(".csv") and (out / own).read_bytes() for own in files_in(out)}

    found = {}
    for part in part_names(has_model=True):
        found |= tables(part, "--only", part)
    assert found == tables("whole")


def test_a_wrong_part_is_refused_before_any_work(cli, model_file, simple, tmp_path):
    status, _, error = cli("run", model_file, "--out", tmp_path / "out", "--only", "senarios")
    assert status == 2 and "Did you mean 'scenarios'?" in error and "Evaluating" not in error
    assert all(name in error for name in part_names(has_model=True))
    run = evaluate(simple())
    with pytest.raises(InputError, match="no part is named"):
        write_report(run, tmp_path / "out", only=[])
    with pytest.raises(InputError, match="unknown part 'checks'"):
        write_report(PSA(run.simulation), tmp_path / "out", only="checks")
    assert not (tmp_path / "out").exists()
