"""The command line from end to end: what it prints, what it writes, and how it fails."""

import io
import json
import re
from dataclasses import replace
from html import escape

import pandas as pd
import pytest
import xarray as xr
from pytest import approx

from dxecon import load_fit, synthesize
from dxecon.cli import main
from dxecon.store.files.netcdf import from_dataset, read_groups

PROMISED = {
    "strategies": "strategy,cost,qalys,status,icer",
    "deterministic": "strategy,cost,qalys,status,icer",
    "accuracy": "strategy,sensitivity,specificity",
    "net_benefit": "wtp,strategy,nmb,nhb,rank",
    "ceac": "wtp,strategy,probability_best,on_frontier",
    "evpi": "wtp,evpi",
    "prevalence": "prevalence,wtp,strategy,nmb,probability_best",
    "crossovers": "wtp,prevalence,below,above",
    "operating_points": "wtp,prevalence,strategy,test,point,sensitivity,specificity,nmb",
}
ALONE = """\
title: <script>alert(1)</script>
states: {patient: 1}
strategies: {"=A $1 & $2": treat}
outcomes: {patient: {treat: {cost: 600, qalys: 3}}}
settings: {draws: 20}
"""


@pytest.fixture(scope="module")
def starter(tmp_path_factory):
    """A folder in which `dxecon new` and `dxecon run` have been typed."""
    folder = tmp_path_factory.mktemp("starter")
    run = ["run", str(folder / "model.yaml"), "--draws", "2000", "--out", str(folder / "results")]
    for command in (["new", "--out", str(folder)], run):
        with pytest.raises(SystemExit, match="^0$"):
            main(command)
    return folder


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", PROMISED)
def test_each_table_starts_with_its_promised_columns(starter, name):
    header, *rows = (starter / "results/tables" / f"{name}.csv").read_text("utf-8").splitlines()
    assert header.startswith(PROMISED[name]) and rows


def test_the_tables_are_the_means_of_the_draws(starter):
    draws = pd.read_csv(starter / "results/draws.csv")
    for row in pd.read_csv(starter / "results/tables/strategies.csv").itertuples():
        means = draws[[f"cost.{row.strategy}", f"qalys.{row.strategy}"]].mean().tolist()
        assert [row.cost, row.qalys] == approx(means, rel=1e-12)


def test_the_report_stands_alone_and_each_figure_is_saved_twice(starter):
    page = (starter / "results/report.html").read_text("utf-8")
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    assert "(default)" in page
    png, svg = ({p.stem for p in starter.glob(f"results/figures/*.{s}")} for s in ("png", "svg"))
    assert png == svg and len(png) == page.count("<img")


def test_the_saved_run_holds_its_inputs_and_results(starter):
    path = starter / "results/run.nc"
    groups = read_groups(path, kind="run")
    files = {g.attrs["name"]: bytes(g["bytes"].values) for g in groups.values() if "bytes" in g}
    assert files == {name: (starter / name).read_bytes() for name in ("model.yaml", "studies.csv")}
    assert json.loads(groups["about"].attrs["seed"]) == 1
    saved = pd.read_csv(starter / "results/tables/ceac.csv")
    assert from_dataset(groups["tables/ceac"])["probability_best"].tolist() == approx(
        saved["probability_best"].tolist()
    )
    with xr.open_datatree(path, engine="h5netcdf") as tree:
        assert tree["results"]["cost"].shape[1] == 2000


def test_bad_input_leaves_the_last_results_alone(starter, cli):
    before = contents(starter / "results")
    status, out, err = cli(
        "run", starter / "model.yaml", "--set", "prevalence=1.2", "--out", starter / "results"
    )
    assert (status, out) == (2, "") and "prevalence is outside 0 to 1" in err
    assert "Traceback" not in err and contents(starter / "results") == before


def test_changing_a_cost_refits_nothing(starter, cli, monkeypatch):
    monkeypatch.setattr(
        "dxecon.synthesis.engines.samplers.metropolis.np", None
    )  # any sampling would now crash
    command = ("check", starter / "model.yaml", "--set", "NewTest.cost=80")
    status, out, _ = cli(*command, "--draws", 2000)
    assert status == 0 and "pass" in out and "fail" not in out
    with pytest.raises(AttributeError):
        cli(*command, "--draws", 2001)


def test_new_overwrites_nothing(starter, cli):
    status, _, err = cli("new", "--out", starter)
    assert status == 2 and "would be overwritten" in err


def test_one_strategy_makes_a_report_and_text_stays_text(tmp_path, cli):
    (tmp_path / "m.yaml").write_text(ALONE)
    (tmp_path / "notes.txt").write_text("mine")
    assert cli("run", tmp_path / "m.yaml", "--out", tmp_path)[0] == 0
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "<script>alert" not in page and escape("=A $1 & $2") in page
    (row,) = pd.read_csv(tmp_path / "tables/strategies.csv").itertuples()
    assert row.strategy == "'=A $1 & $2" and pd.isna(row.icer)
    assert not pd.read_csv(tmp_path / "tables/evpi.csv")["evpi"].any()
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_psa_keeps_names_exactly(tmp_path, cli):
    names = ["No test", "FIT >= 10 µg/g", "CA-125 & scan", "CA.125 & scan"]
    columns = {f"cost.{name}": [100 * at, 110 * at] for at, name in enumerate(names)}
    columns |= {f"effect.{name}": [at**0.5, at**0.4] for at, name in enumerate(names)}
    pd.DataFrame(columns).to_csv(tmp_path / "psa.csv", index=False)
    status, out, _ = cli("psa", tmp_path / "psa.csv", "--wtp", 500, "--out", tmp_path / "out")
    assert status == 0 and all(name in out for name in names)
    for table in ("strategies", "net_benefit", "ceac"):
        assert set(pd.read_csv(tmp_path / "out/tables" / f"{table}.csv")["strategy"]) == set(names)


def test_synth_prints_and_saves_the_same_fit(starter, tmp_path, cli):
    command = ("synth", starter / "studies.csv", "--method", "ml", "--draws", 500)
    status, out, _ = cli(*command, "--csv", "--out", tmp_path)
    printed = pd.read_csv(io.StringIO(out), index_col="quantity", dtype=str)
    assert status == 0 and out.startswith("test,quantity,estimate,lower,upper\n")
    saved = load_fit(tmp_path / "fit.nc")
    assert float(printed["estimate"]["sensitivity"]) == saved.table["estimate"]["sensitivity"]
    assert len(pd.read_csv(tmp_path / "draws.csv")) == 500


def test_a_fit_that_does_not_exist_exits_3(tmp_path, cli):
    rows = "".join(f"S{at},{10 + at},{at},0,30\n" for at in range(5))
    (tmp_path / "s.csv").write_text("study,tp,fp,fn,tn\n" + rows)
    status, out, err = cli("synth", tmp_path / "s.csv", "--method", "ml")
    assert (status, out) == (3, "") and "bayes" in err


@pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")
def test_a_doubtful_fit_needs_leave_and_is_reported_first(starter, tmp_path, cli):
    fit = synthesize(starter / "studies.csv", method="ml", draws=50)
    replace(fit, passed=False, notes=("It is doubtful.",)).save(tmp_path / "fit.nc")
    model = ALONE + "evidence: {review: {fit: fit.nc%s}}\n"
    (tmp_path / "m.yaml").write_text(model % "")
    assert cli("run", tmp_path / "m.yaml", "--out", tmp_path / "out")[0] == 3
    (tmp_path / "m.yaml").write_text(model % ", allow_failed_diagnostics: true")
    assert cli("run", tmp_path / "m.yaml", "--out", tmp_path / "out")[0] == 0
    first_section = (tmp_path / "out/report.html").read_text("utf-8").split("<h2")[1]
    assert "failed its diagnostics" in first_section


def test_psa_values_the_groups_that_are_typed(starter, tmp_path, cli):
    typed = "review.logit_sensitivity, review.logit_specificity"
    command = ("psa", starter / "results/draws.csv", "--wtp", 20_000, "--out", tmp_path)
    status, _, err = cli(*command, "--evppi", "prevalance")
    assert status == 2 and "Did you mean 'prevalence'" in err
    assert cli(*command, "--evppi", "prevalence", "--evppi", typed)[0] == 0
    table = pd.read_csv(tmp_path / "tables/evppi.csv")
    assert list(table.columns[:4]) == ["wtp", "parameters", "evppi", "standard_error"]
    assert list(table["parameters"]) == ["prevalence", typed]


def test_check_refuses_a_wrong_name_in_a_research_group(cli, tmp_path):
    (model := tmp_path / "model.yaml").write_text(
        "prevalence: beta(10, 90)\n"
        "strategies: {Nobody: discharge, All: treat}\n"
        "outcomes:\n"
        "  diseased: {treat: {qalys: 0.2}, discharge: {}}\n"
        "  healthy: {treat: {cost: 500}, discharge: {}}\n"
        "research: {groups: {Disease: [prevalance]}}\n"
    )
    status, out, errors = cli("check", model, "--draws", 10)
    assert (status, out) == (2, "")
    assert "line 6" in errors and "Did you mean 'prevalence'" in errors
