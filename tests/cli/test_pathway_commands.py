"""`dxecon search`, `dxecon synth --model joint`, and the figures of pathways."""

import io

import pandas as pd
import pytest
from matplotlib.figure import Figure
from pytest import approx

from dxecon import evaluate, load_model, plot
from dxecon.cli import main
from dxecon.decision import combine_tests

MODEL = """\
prevalence: 0.1
tests:
  A: {sensitivity: 0.9, specificity: 0.7, cost: 5}
  B: {sensitivity: 0.9, specificity: 0.95, cost: 100}
outcomes:
  diseased: {treat: {qalys: 0.3}, discharge: {}}
  healthy: {treat: {cost: 900}, discharge: {}}
strategies:
  Nothing: discharge
  One: A
"""


def status(*arguments):
    with pytest.raises(SystemExit) as stopped:
        main([str(argument) for argument in arguments])
    return stopped.value.code


def test_search_writes_pathways_that_paste_back(tmp_path, capsys):
    model, out = tmp_path / "model.yaml", tmp_path / "out"
    model.write_text(MODEL)
    assert status("search", model, "--out", out, "--set", "wtp=20000") == 0
    (row,) = pd.read_csv(out / "tables" / "search.csv").itertuples()
    both = (
        "{test: A, positive: {test: B, positive: treat, negative: discharge}, negative: discharge}"
    )
    assert row.pathway == both and both in capsys.readouterr().out
    assert row.nmb == approx(0.1 * 0.81 * 6000 - 0.9 * 0.015 * 900 - 5 - 0.36 * 100)
    assert "beats One" in (out / "report.html").read_text(encoding="utf-8")
    model.write_text(f"{MODEL}  Best: {row.pathway}\n")
    benefit = evaluate(load_model(model)).net_benefit().table.set_index(["wtp", "strategy"])
    assert benefit.loc[(20_000, "Best"), "nmb"] == approx(row.nmb)
    assert status("search", model, "--out", out, "--max-tests", "-1") == 2


def test_synth_joint_prints_each_rule(case_studies, tmp_path, capsys):
    command = ("synth", case_studies / "repeat_fit" / "fit_repeat.csv", "--model", "joint")
    assert status(*command, "--reference", "cancer", "--csv", "--out", tmp_path, "--draws", 9) == 0
    table = pd.read_csv(io.StringIO(capsys.readouterr().out), index_col=["test", "quantity"])
    assert list(table.columns) == ["estimate", "lower", "upper"]
    assert table["estimate"]["fit1 or fit2", "specificity"] == approx(1122 / 1299)
    assert table["estimate"]["fit1 and fit2", "sensitivity"] == approx(0.8)
    assert len(pd.read_csv(tmp_path / "draws.csv")) == 9
    assert status(*command) == 2
    assert "needs --reference" in capsys.readouterr().err


def test_combinations_are_drawn_from_their_table():
    found = combine_tests(sensitivity=0.6, specificity=0.6, tests=[1, 3])
    ax = plot(found, ax=Figure().add_subplot())
    assert list(ax.lines[0].get_ydata()) == approx([0.6, 0.68256])
    ax = plot(found, "roc", ax=Figure().add_subplot())
    assert ax.lines[1].get_xydata().ravel() == approx([0, 0, 0.4, 0.6, 1, 1])
