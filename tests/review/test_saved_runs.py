import json
import shutil
import subprocess
import sys
import warnings

import h5py
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from dxecon import DxeconWarning, InputError, evaluate, load_model, load_run, read_psa, synthesize
from dxecon.cli.options import open_model
from dxecon.graph.scope import Scope
from dxecon.psa import Explorer, Run
from dxecon.synthesis import make_evidence

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")

MODEL = """\
settings: {draws: 200}
evidence:
  review: {studies: data/studies.csv, method: ml}
prevalence: beta(10, 90)
parameters:
  extra: {draws: extra.csv}
tests:
  Scan: {evidence: review, cost: 40.10}
strategies:
  $number: discharge
  Scan: Scan
outcomes:
  diseased: {treat: {qalys: extra.gain}, discharge: {}}
  healthy: {treat: {cost: 500}, discharge: {}}
scenarios:
  New setting: {review.target: predictive}
  Fewer studies: {review.studies: data/fewer.csv}
subgroups:
  Old: {share: 0.4, review.studies: data/fewer.csv, prevalence: 0.2}
  Young: {share: rest}
"""


@pytest.fixture
def studies(case_studies):
    return pd.read_csv(case_studies / "starter/studies.csv")


@pytest.fixture
def project(tmp_path, studies):
    folder = tmp_path / "project"
    (folder / "data").mkdir(parents=True)
    (folder / "model.yaml").write_text(MODEL)
    studies.to_csv(folder / "data/studies.csv", index=False)
    studies[1:].to_csv(folder / "data/fewer.csv", index=False)
    pd.DataFrame({"gain": np.linspace(0.1, 0.3, 250)}).to_csv(folder / "extra.csv", index=False)
    return folder


def same(first, second, *analyses):
    assert_frame_equal(first.draws, second.draws, check_exact=True)
    assert (first.title, first.wtp, first.notes) == (second.title, second.wtp, second.notes)
    for name in ("incremental", "ceac", *analyses):
        assert_frame_equal(getattr(first, name)().table, getattr(second, name)().table)


@pytest.mark.slow
def test_a_run_comes_back_without_its_files_or_a_fit(project, save, no_fitting):
    changes = ["Scan.cost=Scan.cost * 2", "wtp=[25000]", "review.label=Pooled"]
    run = evaluate(open_model(project / "model.yaml", changes, None, 7))
    dearer = evaluate(run.model.replace({"Scan.cost": 90, "review.target": "population"}))
    out = save(run)
    run.scenarios(), run.subgroups()
    shutil.rmtree(project)
    no_fitting()
    loaded = load_run(out)
    assert isinstance(loaded, Run)
    same(run, loaded, "deterministic", "inputs", "scenarios", "subgroups")
    again = evaluate(loaded.model.replace({"Scan.cost": 90, "review.target": "population"}))
    same(dearer, load_run(save(again, "again") / "run.nc"))
    assert "model.yaml, line 8" in str(loaded.model.structure.tests["Scan"].place)


def test_a_model_built_in_python_comes_back(simple, studies, tmp_path, save, no_fitting):
    fit = synthesize(studies, method="ml", draws=200)
    fit.save(tmp_path / "fit.nc")
    risks = pd.DataFrame({"risk": np.float32([0.1, 0.3])}, index=pd.Index([50, 60], name="at"))
    evidence = {
        "a": make_evidence(studies=studies.convert_dtypes().assign(note=None), method="ml"),
        "b": fit.evidence("predictive"),
        "c": make_evidence(fit=tmp_path / "fit.nc"),
        "d": make_evidence(draws=fit.draws[["sensitivity", "specificity"]]),
    }
    model = simple(
        evidence=evidence,
        lookups={"risk": {"file": risks, "key": "at", "value": "risk"}},
        prevalence="risk(55)",
        tests={name.upper(): {"evidence": name, "cost": np.int64(5)} for name in evidence},
        strategies={name: name.upper() for name in evidence},
        settings={"draws": 200, "wtp": np.array([1e4, 2e4])},
    )
    run = evaluate(model)
    out = save(run)
    (tmp_path / "fit.nc").unlink()
    no_fitting()
    same(run, load_run(out), "deterministic", "inputs")


@pytest.mark.slow
def test_coda_files_and_a_sheet_come_back(simple, tmp_path, save, monkeypatch):
    (folder := tmp_path / "inputs").mkdir()
    monkeypatch.chdir(folder)
    (folder / "CODAindex.txt").write_text("sensitivity 1 1500\nspecificity 1501 3000\n")
    for chain in (1, 2):
        draws = np.random.default_rng(chain).beta(80, 20, 3000)
        lines = (f"{at % 1500 + 1} {draw}\n" for at, draw in enumerate(draws))
        (folder / f"CODAchain{chain}.txt").write_text("".join(lines))
    pd.DataFrame({"at": [1], "risk": [0.2]}).to_excel("book.xlsx", sheet_name="Risks", index=False)
    model = simple(
        evidence={"e": make_evidence(draws="CODAindex.txt")},
        tests={"A": {"evidence": "e"}},
        lookups={"risk": {"file": "book.xlsx#Risks", "key": "at", "value": "risk"}},
        prevalence="risk(1)",
    )
    out = save(run := evaluate(model))
    monkeypatch.chdir(tmp_path)
    shutil.rmtree(folder)
    same(run, load_run(out), "deterministic")


def test_a_psa_made_elsewhere_comes_back(tmp_path, save):
    draws = np.random.default_rng(1).random((60, 5))
    table = pd.DataFrame(draws, columns=["p", "cost.a/b", "cost.B", "qalys.a/b", "qalys.B"])
    table.to_csv(tmp_path / "psa.csv", index=False)
    psa = read_psa(tmp_path / "psa.csv", wtp=2, comparator="B", population=10)
    loaded = load_run(save(psa))
    same(psa, loaded, "evpi", "pairwise")
    assert not isinstance(loaded, Run) and loaded.simulation.defaults == ("currency",)


def test_stored_results_win_and_a_difference_is_told(simple, save):
    run = evaluate(simple())
    out = save(run)
    with h5py.File(out / "run.nc", "r+") as file:
        file["results/cost"][1] += 3
    loaded = load_run(out)
    with pytest.warns(DxeconWarning, match="are not those.*the cost of Test by up to 3"):
        loaded.deterministic()
    assert loaded.draws["cost.Test"].tolist() == (run.draws["cost.Test"] + 3).tolist()


def test_stored_results_come_without_building_or_evaluating_the_model(simple, save, monkeypatch):
    run = evaluate(simple())
    out = save(run)
    monkeypatch.setattr("dxecon.decision.model.build", lambda *_: pytest.fail("It was built."))
    monkeypatch.setattr(Scope, "__getitem__", lambda *_: pytest.fail("It was evaluated."))
    loaded = load_run(out)
    same(run, loaded, "pairwise", "net_benefit", "evpi", "convergence")
    assert isinstance(loaded, Run) and repr(loaded) == repr(run)
    with pytest.raises(pytest.fail.Exception, match="built"):
        loaded.deterministic()


@pytest.mark.parametrize(
    "use",
    [
        lambda run: run.model,
        lambda run: run.evppi(),
        lambda run: run.at_prevalence(0.2),
        lambda run: run.scenarios(),
        Explorer,
    ],
)
def test_whatever_first_needs_the_model_gives_the_alert_once(simple, save, use):
    out = save(evaluate(simple()))
    with h5py.File(out / "run.nc", "r+") as file:
        file["results/cost"][1] += 3
    loaded = load_run(out)
    with pytest.warns(DxeconWarning, match="are not those"):
        use(loaded)
    with warnings.catch_warnings(action="error"):
        loaded.deterministic()


def test_a_saved_run_cannot_name_a_file_on_disk(simple, tmp_path, save):
    (tmp_path / "private.csv").write_text("x\n" + "1\n" * 200)
    out = save(evaluate(simple()))
    with h5py.File(out / "run.nc", "r+") as file:
        model = json.loads(file["about"].attrs["model"])
        model["parameters"] = {"p": {"draws": str(tmp_path / "private.csv")}}
        file["about"].attrs["model"] = json.dumps(model)
    with pytest.raises(InputError, match="private.csv is not among the files that came with"):
        load_run(out).deterministic()


@pytest.mark.parametrize("fault", ["link", "outside", "huge", "loop", "no model", "bad json"])
def test_a_damaged_or_linked_file_is_refused(simple, tmp_path, save, fault):
    path = save(evaluate(simple())) / "run.nc"
    shutil.copy(path, other := tmp_path / "other.nc")
    with h5py.File(path, "r+") as file:
        match fault:
            case "link":
                file["more"] = h5py.ExternalLink(str(other), "results")
            case "outside":
                file.create_dataset("more", (8,), "u1", external=[(str(other), 0, 8)])
            case "huge":
                file.create_dataset("more", (10**11,), "f8", chunks=(100,))
            case "loop":
                file["results/more"] = file["results"]
            case "no model":
                file["about"].attrs["model"] = "[]"
            case "bad json":
                file["about"].attrs["wtp"] = "{"
    with pytest.raises(InputError, match="damaged"):
        load_run(path)


@pytest.mark.slow
def test_loading_imports_no_sampler(project, save, tmp_path, monkeypatch):
    out = save(evaluate(load_model(project / "model.yaml")))
    monkeypatch.setenv("DXECON_CACHE", str(tmp_path / "empty"))
    code = (
        "import sys, dxecon\n"
        "from dxecon.synthesis.catalogue import MODELS, family_of\n"
        "dxecon.load_run(sys.argv[1]).scenarios(), [family_of(model) for model in MODELS]\n"
        "assert not {'pymc', 'pytensor', 'nutpie'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, out], check=True)
    assert not (tmp_path / "empty").exists()
