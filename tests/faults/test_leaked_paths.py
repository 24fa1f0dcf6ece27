"""No file that dxecon writes names the user's own folders."""

import base64
import io
import json
import re
import shutil
import zipfile
from pathlib import Path, PureWindowsPath

import h5py
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import dxecon
from dxecon.synthesis import make_evidence

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")

PRIVATE = "jbloggs"
STUDIES = "study,tp,fp,fn,tn\nA,30,2,20,98\nB,35,9,15,95\nC,44,6,10,90\nD,45,20,9,80\n"
MODEL = """\
settings: {{draws: 40}}
evidence:
  review: {{studies: "{folder}studies.csv", method: ml}}
parameters:
  found: {{draws: "{folder}gains.csv"}}
  unused: 1
lookups:
  risk: {{file: "{folder}book.xlsx#Risks", key: at, value: risk}}
prevalence: risk(1)
tests: {{Scan: {{evidence: review, cost: 40}}}}
strategies: {{None: discharge, Scan: Scan}}
outcomes:
  diseased: {{treat: {{qalys: found.gain}}, discharge: {{}}}}
  healthy: {{treat: {{cost: 500}}, discharge: {{}}}}
scenarios:
  Other studies: {{review.studies: "{folder}other/studies.csv"}}
"""


def layers(raw):
    """These bytes, and all that is packed in them."""
    yield raw
    if raw.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(raw)) as archive:
            for name in archive.namelist():
                yield from layers(archive.read(name))
    for picture in re.findall(rb"base64,([\w+/=]+)", raw):
        yield base64.b64decode(picture)


def leaking(*places):
    files = [path for place in places for path in (place, *place.rglob("*")) if path.is_file()]
    assert files
    words = [PRIVATE.encode(encoding) for encoding in ("utf-8", "utf-16-le", "utf-32-le")]
    return [
        path.name
        for path in files
        if any(word in raw for raw in layers(path.read_bytes()) for word in words)
    ]


@pytest.fixture
def project(tmp_path):
    (folder := tmp_path / f"{PRIVATE} & co" / "étude").joinpath("other").mkdir(parents=True)
    (folder / "studies.csv").write_text(STUDIES)
    (folder / "other/studies.csv").write_text(STUDIES.replace("30", "20"))
    (folder / "gains.csv").write_text("gain\n" + "0.1\n0.3\n" * 20)
    risks = pd.DataFrame({"at": [1], "risk": [0.2]})
    risks.to_excel(folder / "book.xlsx", sheet_name="Risks", index=False)
    (folder / "model.yaml").write_text(MODEL.format(folder=""), "utf-8")
    (folder / "absolute.yaml").write_text(MODEL.format(folder=f"{folder.as_posix()}/"), "utf-8")
    return folder


@pytest.fixture
def blank_figures(monkeypatch):
    monkeypatch.setattr("dxecon.report.document.render_drawing", lambda *a, **k: (b"png", b"svg"))


def export_all(run, out):
    for kind in ("xlsx", "r", "docx", "savi"):
        dxecon.export_run(run, out / "export", format=kind)


@pytest.mark.parametrize(
    "name", [pytest.param("model.yaml", marks=pytest.mark.slow), "absolute.yaml"]
)
def test_a_run_names_no_folder_and_still_knows_its_files(name, project, cli, blank_figures):
    out, changed = project / "results", f"risk.file={project}/book.xlsx"
    assert cli("run", project / name, "--out", out, "--set", changed)[0] == 0
    assert leaking(out) == []
    scenarios = pd.read_csv(out / "tables/scenarios.csv")
    stored = dxecon.load_run(out).scenarios().table
    assert stored["qalys"].tolist() == pytest.approx(scenarios["qalys"].tolist())
    status, _, message = cli("report", out)
    assert status == 0 and "Unchanged since" in message and "are not those" not in message
    assert leaking(out) == []
    (project / name).write_text((project / name).read_text("utf-8").replace("500", "600"), "utf-8")
    assert f"{name} has changed" in cli("report", out)[2]


@pytest.mark.slow
def test_no_figure_export_search_or_comparison_names_a_folder(project, cli):
    out, model = project / "out", project / "absolute.yaml"
    dxecon.write_report(run := dxecon.evaluate(dxecon.load_model(model)), out / "first")
    export_all(run, out)
    changed = f"review.studies={project}/other/studies.csv"
    for command in (
        ["run", model, "--set", changed, "--out", out / "second"],
        ["compare", out / "first", out / "second", "--out", out / "compared"],
        ["search", model, "--set", changed, "--out", out / "search"],
    ):
        assert cli(*command)[0] == 0
    assert leaking(out) == []


@pytest.mark.slow
def test_a_model_built_in_python_names_no_folder(project, simple, blank_figures):
    (project / "CODAindex.txt").write_text("sensitivity 1 1500\nspecificity 1501 3000\n")
    draws = np.random.default_rng(1).beta(80, 20, 3000)
    lines = (f"{at % 1500 + 1} {draw}\n" for at, draw in enumerate(draws))
    (project / "CODAchain1.txt").write_text("".join(lines))
    fit = dxecon.synthesize(project / "studies.csv", method="ml", draws=200)
    fit.save(project / "fit.nc")
    evidence = {
        "a": make_evidence(studies=project / "other/studies.csv", method="ml"),
        "b": make_evidence(studies=str(project / "studies.csv"), method="ml"),
        "c": make_evidence(fit=project / "fit.nc"),
        "d": make_evidence(draws=project / "CODAindex.txt"),
        "e": fit.evidence(),
    }
    model = simple(
        evidence=evidence,
        tests={name.upper(): {"evidence": name} for name in evidence},
        strategies={name: name.upper() for name in evidence},
    )
    dxecon.write_report(run := dxecon.evaluate(model), out := project / "results")
    dxecon.export_run(run, out / "model.R")
    assert leaking(out, project / "fit.nc") == []
    assert_frame_equal(dxecon.load_run(out).deterministic().table, run.deterministic().table)


def test_fits_and_a_psa_name_no_folder(project, cli, blank_figures):
    rows = (f"{at % 7},x,{at},50,1.{at % 7},1.3\n" for at in range(100))
    (project / "psa.csv").write_text("p,note,cost.A,cost.B,qalys.A,qalys.B\n" + "".join(rows))
    paired = [f"{line},{test}" for test in "XY" for line in STUDIES.splitlines()[1:]]
    paired[-1] = "D,20,9,34,91,Y"
    (project / "two.csv").write_text("\n".join(["study,tp,fp,fn,tn,test", *paired]))
    out, synth = project / "out", ["synth", project / "two.csv", "--model", "shared"]
    for command in (
        ["psa", project / "psa.csv", "--out", out / "psa"],
        [*synth, "--method", "ml", "--draws", 40, "--out", out / "a/fit"],
        ["report", out / "a/fit", "--out", out / "b/fit"],
        ["compare", out / "a/fit", out / "b/fit", "--out", out / "compared"],
    ):
        assert cli(*command)[0] == 0
    assert leaking(out) == []
    assert str(Path("b/fit")) in (out / "compared/report.html").read_text("utf-8")


def test_the_way_to_an_input_never_passes_through_the_home_folder(
    project, tmp_path, cli, monkeypatch, blank_figures
):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(project.parent))
    assert (
        cli("synth", project / "studies.csv", "--method", "ml", "--out", tmp_path / "far")[0] == 0
    )
    assert leaking(tmp_path / "far") == []
    assert "not been compared" in cli("report", tmp_path / "far")[2]


def with_folders(source, target, folder):
    """A copy of a stored file of the first release, as if its inputs had been given in full."""

    def lengthen(name, item):
        for key, text in item.attrs.items():
            if isinstance(text, str) and key in ("shown", "model_file", "json", "notes"):
                prefix = folder if key == "shown" else json.dumps(folder)[1:-1]
                pattern = r"(?=(model\.yaml|studies\.csv|life\.csv))"
                item.attrs[key] = re.sub(pattern, lambda _, prefix=prefix: prefix, text)

    # The bytes that HDF5 leaves behind do not matter, as this is an input.
    with h5py.File(shutil.copy(source, target), "r+") as file:
        file.visititems(lengthen)
    assert leaking(target) == [target.name]
    return target


FORMAT_1 = Path(__file__).parents[1] / "formats" / "1"
FOLDERS = [f"/home/{PRIVATE}/", f"{PureWindowsPath('D:/Users', PRIVATE)}\\"]


@pytest.mark.parametrize("folder", FOLDERS)
def test_an_earlier_fit_passes_on_no_folder(folder, tmp_path, simple, cli, blank_figures):
    old = with_folders(FORMAT_1 / "fit.nc", tmp_path / "old.nc", folder)
    (out := tmp_path / "out").mkdir()
    dxecon.load_fit(old).save(out / "saved.nc")
    assert cli("report", old, "--out", out / "fit")[0] == 0
    model = simple(evidence={"e": make_evidence(fit=old)}, tests={"A": {"evidence": "e"}})
    dxecon.write_report(dxecon.evaluate(model, draws=100), out / "run")
    assert leaking(out) == []
    assert "Unchanged since these results were saved: old.nc" in cli("report", out / "run")[2]


@pytest.mark.slow
@pytest.mark.parametrize("folder", FOLDERS)
def test_an_earlier_run_passes_on_no_folder(folder, tmp_path, cli, blank_figures):
    old = with_folders(FORMAT_1 / "run.nc", tmp_path / "old.nc", folder)
    out = tmp_path / "out"
    assert cli("report", old, "--out", out)[0] == 0
    for name in ("model.R", "model.xlsx"):
        dxecon.export_run(old, out / name)
    assert leaking(out) == []
    assert_frame_equal(dxecon.load_run(out).draws, dxecon.load_run(old).draws)
