"""A command replaces only what dxecon wrote, of the same kind and unchanged since."""

import errno
import io
import json
import os
import shutil
import subprocess
from fnmatch import fnmatchcase
from pathlib import Path

import pandas as pd
import pytest

import dxecon
from dxecon import InputError

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")

MODEL = """\
settings: {draws: 40}
prevalence: beta(10, 90)
tests: {Scan: {sensitivity: 0.8, specificity: 0.9, cost: 40}}
strategies: {None: discharge, Scan at £40: Scan}
outcomes:
  diseased: {treat: {qalys: 0.2}, discharge: {}}
  healthy: {treat: {cost: 500}, discharge: {}}
"""
STUDIES = "study,tp,fp,fn,tn\nA,30,2,20,98\nB,35,9,15,95\nC,44,6,10,90\nD,45,20,9,80\n"
PSA = "p,cost.A,cost.B,qalys.A,qalys.B\n" + "".join(
    f"{at % 7},{at},50,1.{at % 7},1.3\n" for at in range(100)
)
# Each command, the function that does its long work, and a file that it writes.
COMMANDS = {
    "run": ("run model.yaml", "dxecon.psa.evaluate", "tables/strategies.csv"),
    "search": ("search model.yaml", "dxecon.psa.search", "tables/search.csv"),
    "psa": ("psa psa.csv", "dxecon.psa.PSA.evppi", "draws.csv"),
    "synth": (
        "synth studies.csv --method ml --draws 40",
        "dxecon.synthesis.synthesize",
        "tables/synthesis.csv",
    ),
    "report": ("report saved", "dxecon.psa.PSA.ceac", "draws.csv"),
    "compare": (
        "compare saved saved",
        "dxecon.report.comparison.compare_runs",
        "tables/changes.csv",
    ),
}


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def put(path, text="mine"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, "utf-8")


def blank_figures(patch):
    patch.setattr("dxecon.report.document.render_drawing", lambda *a, **k: (b"png", b"svg"))


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    for name, text in {"model.yaml": MODEL, "studies.csv": STUDIES, "psa.csv": PSA}.items():
        put(folder / name, text)
    with pytest.MonkeyPatch.context() as patch:
        blank_figures(patch)
        run = dxecon.evaluate(dxecon.load_model(folder / "model.yaml"))
        dxecon.write_report(run, folder / "saved")
    return folder


@pytest.fixture(autouse=True)
def project(template, tmp_path, monkeypatch):
    """The working folder, with a model, studies, a PSA and the results `saved`."""
    monkeypatch.chdir(shutil.copytree(template, tmp_path / "project"))
    monkeypatch.setattr("dxecon.retrying.PAUSES", (0, 0, 0))
    blank_figures(monkeypatch)


@pytest.fixture
def stopped(cli, monkeypatch):
    """The message of a command that must stop before its long work, and change nothing."""

    def call(command, *more):
        words, work, _ = COMMANDS[command]
        before = contents(".")
        with monkeypatch.context() as patch:
            patch.setattr(work, lambda *a, **k: pytest.fail("the long work began"))
            status, _, message = cli(*words.split(), *more)
        assert status == 2 and contents(".") == before
        return message

    return call


def hold(monkeypatch, path, times=float("inf")):
    """As on Windows, where a file that another program has open cannot be renamed or replaced."""
    replace, refusals = Path.replace, []

    def refusing(source, target):
        if Path(path) in (source, Path(target)) and len(refusals) < times:
            refusals.append(source)
            raise PermissionError(errno.EACCES, "Access is denied", str(source))
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", refusing)
    return refusals


@pytest.mark.parametrize("command", COMMANDS)
def test_a_users_own_files_are_replaced_only_by_force(command, cli, stopped):
    words, _, name = COMMANDS[command]
    for own in (name, "report.html", "tables/own.csv", "figures/own.png"):
        put(f"out/{own}")
    message = stopped(command, "--out", "out")
    assert name in message and "report.html" in message and "--force" in message
    assert "own." not in message
    assert cli(*words.split(), "--out", "out", "--force")[0] == 0
    mine = {name for name, raw in contents("out").items() if raw == b"mine"}
    assert mine == {"tables/own.csv", "figures/own.png"}

    assert cli(*words.split(), "--out", "out")[0] == 0
    put(f"out/{name}", "edited")
    assert f"{name}: changed since" in stopped(command, "--out", "out")


@pytest.mark.parametrize("command", ["synth", "search", "psa", "compare"])
def test_results_of_another_kind_are_not_replaced_and_force_removes_none(command, cli, stopped):
    shutil.copytree("saved", "out")
    assert "results of another kind, from `run`" in stopped(command, "--out", "out")
    assert cli(*COMMANDS[command][0].split(), "--out", "out", "--force")[0] == 0
    assert contents("out").keys() >= contents("saved").keys()
    assert contents("out")["tables/checks.csv"] == contents("saved")["tables/checks.csv"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["starter", "diabetes"])
def test_every_file_of_a_case_study_is_foreseen(name, case_studies):
    from dxecon.report.output import run_folder

    model = dxecon.load_model(case_studies / name / "model.yaml")
    dxecon.write_report(dxecon.evaluate(model, draws=2000), "out")
    destination = run_folder(Path("out"), model, False)
    patterns = [".*", *destination.names, *destination.likely]
    unforeseen = [n for n in contents("out") if not any(fnmatchcase(n, p) for p in patterns)]
    assert not unforeseen, f"Add {unforeseen} to the names in report/output.py."


def test_a_file_that_appears_during_the_work_is_kept(cli, monkeypatch):
    def render(*_, **__):
        put("out/draws.csv")
        return b"png", b"svg"

    monkeypatch.setattr("dxecon.report.document.render_drawing", render)
    status, _, message = cli("run", "model.yaml", "--out", "out")
    assert status == 2 and "draws.csv" in message and contents("out") == {"draws.csv": b"mine"}


def test_stale_results_go_unless_they_were_edited(cli, stopped):
    put("more.yaml", MODEL + "scenarios: {Dear: {Scan.cost: 90}}")
    assert cli("run", "more.yaml", "--out", "out")[0] == 0
    put("out/tables/scenarios.csv", "edited")
    assert "scenarios.csv" in stopped("run", "--out", "out")
    status, _, message = cli("run", "model.yaml", "--out", "out", "--force")
    assert status == 0 and "do not include tables/scenarios.csv" in message
    assert [name for name in contents("out") if "scenarios" in name] == ["tables/scenarios.csv"]
    assert cli("run", "model.yaml", "--out", "out")[0] == 0
    assert contents("out")["tables/scenarios.csv"] == b"edited"


def test_an_input_is_never_replaced(cli):
    put("out/draws.csv", STUDIES)
    for command in (["synth", "out/draws.csv", "--out", "out"], ["psa", "saved/draws.csv"]):
        status, _, message = cli(*command, "--out", Path(command[1]).parent, "--force")
        assert status == 2 and "which is an input" in message
    assert contents("out") == {"draws.csv": STUDIES.encode()}


def test_an_input_may_lie_among_the_results(cli):
    put("tables/studies.csv", STUDIES)
    for _ in range(2):
        assert cli("synth", "tables/studies.csv", "--method", "ml", "--out", ".")[0] == 0
    assert Path("tables/studies.csv").read_text() == STUDIES


def test_a_folder_in_the_place_of_a_file_is_kept(stopped):
    put("out/report.html/notes.txt")
    assert "this is a folder" in stopped("run", "--out", "out", "--force")


def test_a_manifest_cannot_have_a_file_elsewhere_removed(cli):
    manifest = Path("saved/.dxecon-files")
    entries = json.loads(manifest.read_text())
    shutil.copy("saved/draws.csv", "copy.csv")
    manifest.write_text(json.dumps(entries | {"../copy.csv": entries["draws.csv"]}))
    assert cli("run", "model.yaml", "--out", "saved")[0] == 0 and Path("copy.csv").exists()


@pytest.mark.parametrize("damage", ["", "{", '{"draws.csv": 1}', "[1]", "\0\0"])
def test_a_damaged_manifest_vouches_for_nothing(damage, stopped):
    put("saved/.dxecon-files", damage)
    assert "no record" in stopped("run", "--out", "saved")


def test_a_lone_saved_run_is_redrawn_in_place_but_not_run_over(cli, stopped):
    Path("out").mkdir()
    shutil.copy("saved/run.nc", "out")
    assert "run.nc" in stopped("run", "--out", "out")
    assert cli("report", "out")[0] == 0


def without_checksums(folder):
    """Make a folder as the first release left it: its files in order, then a list of them."""
    manifest = Path(folder, ".dxecon-files")
    names = list(json.loads(manifest.read_text()))
    manifest.write_text("\n".join(names))
    for at, name in enumerate([*names, manifest.name]):
        os.utime(Path(folder, name), (1e9 + at, 1e9 + at))


def test_a_folder_without_checksums_is_judged_by_its_times(cli, stopped):
    without_checksums("saved")
    assert "another kind" in stopped("synth", "--out", "saved")
    for copy in ("edited", "reordered"):
        shutil.copytree("saved", copy)
    put("edited/tables/evpi.csv", "edited")
    assert "\n  tables/evpi.csv: from an earlier version" in stopped("run", "--out", "edited")
    os.utime("reordered/report.html", (0, 0))
    assert "report.html" in stopped("run", "--out", "reordered")
    assert cli("run", "model.yaml", "--out", "saved")[0] == 0


@pytest.mark.parametrize(
    ("out", "kind", "name"),
    [
        ("model.xlsx", "xlsx", "model.xlsx"),
        ("model.R", "r", "model_draws.csv"),
        ("own", "savi", "own_costs.csv"),
        ("own", "bcea", "own_results.csv"),
        pytest.param("report.docx", "docx", "report.docx", marks=pytest.mark.slow),
    ],
)
def test_an_export_that_was_edited_is_kept(out, kind, name, cli):
    command = ["export", "saved", "--out", out, "--format", kind]
    assert cli(*command)[0] == 0 and cli(*command)[0] == 0
    put(name, "edited")
    before = contents(".")
    status, _, message = cli(*command)
    assert status == 2 and f"{name}: changed" in message and "--force" in message
    assert "Writing" not in message and contents(".") == before
    assert cli(*command, "--force")[0] == 0 and contents(".")[name] != b"edited"


def test_exports_and_results_share_a_folder(cli):
    export = ["export", "saved", "--out", "saved/own", "--format", "savi"]
    for command in (export, ["run", "model.yaml", "--out", "saved"]):
        assert cli(*command)[0] == 0 and Path("saved/own_costs.csv").exists()
    assert cli(*export)[0] == 0


def test_python_follows_the_same_rule():
    run = dxecon.load_run("saved")
    fit = dxecon.synthesize("studies.csv", method="ml", draws=40)
    for name, write in {
        "out/report.html": lambda **force: dxecon.write_report(run, "out", **force),
        "model.R": lambda **force: dxecon.export_run(run, "model.R", **force),
        "own.nc": lambda **force: fit.save("own.nc", **force),
    }.items():
        put(name)
        with pytest.raises(InputError, match="force=True"):
            write()
        assert Path(name).read_text() == "mine"
        write(force=True)
        write()
        assert Path(name).read_bytes() != b"mine"
    with pytest.raises(InputError, match="another kind"):
        fit.save("saved/run.nc")
    with pytest.raises(InputError, match="an input"):
        fit.save("studies.csv", force=True)
    fit.save(shutil.copy("own.nc", "unrecorded.nc"))


def test_new_replaces_a_model_only_by_force(cli):
    status, _, message = cli("new")
    assert status == 2 and "model.yaml" in message and "--force" in message
    assert Path("model.yaml").read_text("utf-8") == MODEL
    assert cli("new", "--force")[0] == 0 and Path("model.yaml").read_text("utf-8") != MODEL


def test_a_result_that_is_open_is_found_before_the_analysis(stopped, monkeypatch):
    for name in ("draws.csv", "tables/ceac.csv"):
        hold(monkeypatch, f"saved/{name}")
    message = stopped("run", "--out", "saved", "--force")
    assert all(word in message for word in ("draws.csv", "ceac.csv", "Excel", "Close them"))


def test_a_rename_that_is_refused_for_a_moment_is_tried_again(cli, monkeypatch):
    refusals = hold(monkeypatch, "out/draws.csv", times=2)
    assert cli("run", "model.yaml", "--out", "out")[0] == 0
    assert len(refusals) == 2 and len(pd.read_csv("out/draws.csv")) == 40


@pytest.mark.parametrize(("times", "expected"), [(2, 0), (99, 2)])
def test_a_locked_input_is_tried_again_and_then_named(times, expected, cli, monkeypatch):
    opener, refusals = Path.open, []

    def refusing(path, *arguments, **keywords):
        if path.name == "studies.csv" and len(refusals) < times:
            refusals.append(path)
            raise PermissionError(errno.EACCES, "Permission denied", str(path))
        return opener(path, *arguments, **keywords)

    monkeypatch.setattr(Path, "open", refusing)
    status, _, message = cli("synth", "studies.csv", "--method", "ml", "--draws", 40)
    assert status == expected
    assert ("studies.csv" in message and "Excel or another program, close it" in message) == (
        expected == 2
    )


def as_excel_reads(raw):
    """Excel in western Europe takes a file with no byte-order mark for Windows-1252."""
    encoding = "utf-8-sig" if raw.startswith(b"\xef\xbb\xbf") else "cp1252"
    return pd.read_csv(io.StringIO(raw.decode(encoding)))


def test_every_csv_file_reads_alike_in_excel_and_pandas(cli):
    assert cli("export", "saved", "--out", "saved/own", "--format", "savi")[0] == 0
    assert cli("new", "diabetes", "--out", "saved/example")[0] == 0
    for path in Path("saved").rglob("*.csv"):
        pd.testing.assert_frame_equal(as_excel_reads(path.read_bytes()), pd.read_csv(path))
    assert "Scan at £40" in set(pd.read_csv("saved/tables/strategies.csv")["strategy"])
    for files in (["saved/draws.csv"], sorted(Path("saved").glob("own_*"))):
        psa = dxecon.read_psa(files)
        assert psa.strategies == ("None", "Scan at £40") and "prevalence" in psa.draws


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
def test_r_reads_and_writes_a_pound_sign(cli):
    assert cli("export", "saved", "--out", "model.R")[0] == 0
    read = 'stopifnot("Scan at \\u00a340" %in% read.csv("saved/tables/strategies.csv")$strategy)'
    subprocess.run(["Rscript", "-e", read], check=True, env=os.environ | {"LC_ALL": "C.UTF-8"})
    for locale in ("C", "C.UTF-8"):
        subprocess.run(["Rscript", "model.R"], check=True, env=os.environ | {"LC_ALL": locale})
        assert "cost.Scan at £40" in as_excel_reads(Path("model_psa.csv").read_bytes())
