"""What a rerun keeps from an earlier one is never stale."""

import random
import shutil

import numpy as np
import pandas as pd
import pytest

from dxecon.report import document
from dxecon.report.earlier_figures import fingerprint

MODEL = """\
title: {title}
settings:
  {{wtp: {wtp}, draws: {draws}, seed: {seed}, currency: {currency}, discount: {{costs: {rate}}}}}
evidence:
  review: {{studies: studies.csv, method: ml}}
lookups:
  mortality: {{file: life.csv, key: age, value: qx, beyond: nearest}}
prevalence: "beta(mean={prevalence}, se=0.01)"
tests:
  Scan: {{evidence: review, cost: {price}, label: {label}}}
markov:
  course:
    start_age: 60
    cycles: 20
    states:
      ill: {{cost: 300, utility: {utility}, to: {{dead: mortality(age), ill: rest}}}}
      dead: {{alive: false}}
cohorts:
  treated: {{markov: course, start: ill}}
strategies: {{Nothing: discharge, Scan: Scan}}
outcomes:
  diseased: {{treat: {{cohort: treated}}, discharge: {{cohort: none}}}}
  healthy: {{treat: {{cost: 90}}, discharge: {{}}}}
"""
FILES = {
    "model.yaml": MODEL,
    "life.csv": "age,qx\n60,0.3\n65,{qx}\n",
    "studies.csv": "study,tp,fp,fn,tn\nA,{tp},22,9,78\nB,27,9,11,141\nC,66,61,8,239\nD,18,5,9,88\n",
}
# Each has the same length both ways, so no file's size tells of the change.
CHOICES = {
    "title": ("First", "Other"),
    "wtp": (200, 300),
    "draws": (40, 50),
    "seed": (1, 2),
    "currency": ("GBP", "EUR"),
    "rate": (0.01, 0.05),
    "prevalence": (0.1, 0.2),
    "price": (10, 90),
    "label": ("CT", "MR"),
    "utility": (0.5, 0.7),
    "qx": (0.4, 0.6),
    "tp": (41, 61),
}
QUICK = ("run", "model.yaml", "--only", "table")


def write(folder, values):
    for name, text in FILES.items():
        (folder / name).write_text(text.format_map(values), "utf-8")


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture
def values(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path, first := {name: both[0] for name, both in CHOICES.items()})
    return first


@pytest.mark.slow
def test_after_any_one_change_a_rerun_equals_a_cold_run(values, tmp_path, cli, monkeypatch):
    command = ("run", "model.yaml", "--only", "results,cohorts")
    assert cli(*command)[0] == 0
    for name in random.Random(1).sample(sorted(CHOICES), len(CHOICES)):
        before = contents(tmp_path / "results")
        write(tmp_path, values := values | {name: CHOICES[name][1]})
        status, printed, _ = cli(*command)
        with monkeypatch.context() as cold:
            cold.setenv("DXECON_CACHE", str(tmp_path / f"cache for {name}"))
            assert (status, printed) == cli(*command, "--out", "cold")[:2]
        assert contents(tmp_path / "results") == contents(tmp_path / "cold"), name
        assert contents(tmp_path / "results") != before or name == "label", name
        shutil.rmtree(tmp_path / "cold")


def test_with_nothing_changed_it_says_the_same_and_writes_nothing(values, tmp_path, cli):
    _, printed, remarks = cli(*QUICK)
    written = (tmp_path / "results" / "report.html").stat().st_mtime_ns
    status, again, repeated = cli(*QUICK)
    assert (status, again) == (0, printed) and "Nothing has changed" in repeated
    assert "checks of the model were not run" in remarks and "were not run" in repeated
    assert (tmp_path / "results" / "report.html").stat().st_mtime_ns == written
    for more in (["--force"], ["--seed", "5"], ["--set", "Scan.cost=3"]):
        assert "Nothing has changed" not in cli(*QUICK, *more)[2]


def test_a_lost_or_edited_result_is_noticed(values, tmp_path, cli):
    cli(*QUICK)
    (table := tmp_path / "results" / "tables" / "strategies.csv").unlink()
    assert cli(*QUICK)[0] == 0 and table.is_file()
    table.write_text("mine", "utf-8")
    status, _, errors = cli(*QUICK)
    assert status == 2 and "changed since dxecon wrote it" in errors


def test_a_new_price_draws_no_figure_of_a_cohort_again(values, cli, monkeypatch):
    command, drawn = ("run", "model.yaml", "--only", "cohorts"), []
    render = document.render_drawing
    monkeypatch.setattr(document, "render_drawing", lambda *a: drawn.append(a) or render(*a))
    cli(*command)
    assert len(drawn) == 2
    assert cli(*command, "--set", "Scan.cost=11")[0] == 0
    assert len(drawn) == 2


def test_a_fingerprint_follows_content_and_not_layout():
    table = pd.DataFrame({"a": [1.0, 2.0], "b": [3.0, 4.0], "name": ["x", "y"]})
    rebuilt = pd.DataFrame(np.array([[1.0, 3.0], [2.0, 4.0]]), columns=["a", "b"])
    assert fingerprint(table) == fingerprint(rebuilt.assign(name=["x", "y"]))
    others = [table.assign(a=[1.0, np.nextafter(2, 3)]), table.assign(name=["xy", ""]), table[::-1]]
    others += [table.rename(columns={"a": "c"}), [[1], 2], [[1, 2]], [1, 2], [1.0, 2], (1, 2)]
    assert len({fingerprint(each) for each in [table, *others]}) == 1 + len(others)
