import shutil

import h5py
import pytest

from dxecon import load_run

MODEL = """\
settings: {draws: 40, preset: nice-appraisal-2026, wtp: 30000}
parameters: {found: {draws: gains.csv}}
prevalence: 0.1
tests: {Scan: {sensitivity: 0.8, specificity: 0.9, cost: -40}}
strategies: {None: discharge, Scan: Scan}
outcomes:
  diseased: {treat: {qalys: found.gain}, discharge: {}}
  healthy: {treat: {cost: 500}, discharge: {}}
"""


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    for name in ("figure", "drawing"):
        monkeypatch.setattr(f"dxecon.report.document.Document.{name}", lambda *a, **k: None)


def page(folder):
    return (folder / "report.html").read_text("utf-8")


@pytest.mark.slow
def test_a_run_is_redrawn_and_says_what_has_changed_since(tmp_path, cli):
    (project := tmp_path / "project").mkdir()
    (project / "model.yaml").write_text(MODEL)
    (project / "gains.csv").write_text("gain\n" + "0.1\n0.3\n" * 20)
    status, printed, err = cli("run", project / "model.yaml", "--out", project / "results")
    assert status == 0 and "fails black-box check 9" in err
    for told in ("fails black-box check 9", "Checks of the model", "with these departures"):
        assert told in page(project / "results")
    project = shutil.move(project, tmp_path / "moved")
    tables = {path.name: path.read_bytes() for path in project.glob("results/**/*.csv")}
    status, out, err = cli("report", project / "results")
    assert status == 0 and out.strip() in printed
    assert "Unchanged since these results were saved: model.yaml and gains.csv" in err
    assert tables == {path.name: path.read_bytes() for path in project.glob("results/**/*.csv")}
    assert "other numbers" not in err and "redrawn from the run of" in page(project / "results")

    (project / "model.yaml").write_text(MODEL.replace("0.8", "0.7"))
    (project / "gains.csv").unlink()
    with h5py.File(project / "results/run.nc", "r+") as file:
        file["tables/evpi/values"][0] += 1
    status, _, err = cli("report", project / "results/run.nc", "--out", tmp_path / "again")
    for told in ("model.yaml has changed", "gains.csv has gone", "were saved for evpi.csv"):
        assert told in err and told in page(tmp_path / "again")
    assert (tmp_path / "again/draws.csv").read_bytes() == tables["draws.csv"]
    original = load_run(tmp_path / "again").model.structure.place.origin.files["model.yaml"]
    assert original.location.resolve() == (project / "model.yaml").resolve()


@pytest.mark.slow
def test_a_fit_is_redrawn(tmp_path, case_studies, cli, no_fitting):
    studies = shutil.copy(case_studies / "starter/studies.csv", tmp_path / "studies.csv")
    assert cli("synth", studies, "--method", "ml", "--draws", 50, "--out", tmp_path / "fit")[0] == 0
    no_fitting()
    studies.write_text("study,tp,fp,fn,tn")
    status, out, err = cli("report", tmp_path / "fit")
    assert status == 0 and "sensitivity" in out
    assert "studies.csv has changed" in err and "studies.csv has changed" in page(tmp_path / "fit")


@pytest.mark.slow
def test_a_psa_made_elsewhere_is_redrawn(tmp_path, cli):
    rows = (f"{at % 7},{at},50,1.{at % 7},1.3" for at in range(100))
    (path := tmp_path / "psa.csv").write_text("\n".join(["p,cost.A,cost.B,qalys.A,qalys.B", *rows]))
    assert cli("psa", path, "--evppi", "p", "--out", tmp_path / "out")[0] == 0
    before = (tmp_path / "out/tables/evppi.csv").read_bytes()
    path.unlink()
    status, _, err = cli("report", tmp_path / "out")
    assert status == 0 and "psa.csv has gone" in err and "other numbers" not in err
    assert (tmp_path / "out/tables/evppi.csv").read_bytes() == before


def test_what_is_not_a_saved_result_is_refused(tmp_path, cli):
    (tmp_path / "model.yaml").write_text(MODEL)
    for name, told in (("", "no run.nc"), ("model.yaml", "not a saved run"), ("x", "no such")):
        status, _, err = cli("report", tmp_path / name)
        assert status == 2 and told in err
