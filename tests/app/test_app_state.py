"""The state and its edits, through a tab with no browser."""

import base64
import html
import io
import json
import math
import os
import random
import re
import threading
import unicodedata
import warnings
import zipfile

import app_models
import numpy as np
import pandas as pd
import pytest
from app_models import FAMILY, TYPED, WITH_SCENARIO, zipped
from pytest import approx

from dxecon import evaluate, load_model
from dxecon.app import downloads, jobs, results, uploads, work
from dxecon.app.draft import Draft
from dxecon.app.form import evidence
from dxecon.app.form.edits import edited
from dxecon.app.library import Library
from dxecon.app.tab import Tab
from dxecon.app.wording import plainly
from dxecon.errors import InputError

PHI = "pair.correlation.diseased"
VIEWS = ("evidence", "decision", "explore")
CONTROL = re.compile(
    r"<(\w+) [^>]*?data-ask='([^']*)'(?=(.*?)(?:</\1>|\Z))", re.DOTALL
)  # its tag, its request and what it holds


def gains_of(psa):
    return {name: own["gain"] for name, own in results.summary(psa)["strategies"].items()}


class Visitor:
    def __init__(self, folder):
        self.folder, self.changed = folder, threading.Event()
        self.restart()

    def restart(self):
        self.library = Library(self.folder / "work")
        self.tab = Tab(self.library, {}, changed=self.changed.set)
        return self.ask("go")

    def ask(self, do, settle=True, **arguments):
        """What is said beside the control."""
        self.tab.answer({"do": do, "id": "control", **arguments})
        while settle and self.tab.work and self.tab.work.is_busy:
            self.changed.wait(0.05)
            self.changed.clear()
        return said.text if (said := self.tab.messages.get("control")) else ""

    def send(self, do, files, **more):
        raws = {name: raw.encode() if isinstance(raw, str) else raw for name, raw in files.items()}
        sent = [
            {"name": name, "data": base64.b64encode(raw).decode()} for name, raw in raws.items()
        ]
        return self.ask(do, files=sent, **more)

    def open(self, text):
        assert self.send("open", {"mine.yml": text}) == "" and self.tab.work.problem is None

    def open_draft(self, draft):
        self.ask("go", work=self.library.new(draft, "decision").name)

    def html(self, view="explore"):
        self.ask("go", work=self.tab.work.name, view=view)
        return self.tab.page()["parts"]["view"]

    def words(self, view="explore"):
        return " ".join(html.unescape(re.sub("<[^>]*>", " ", self.html(view))).split())

    @property
    def sections(self):
        return self.tab.work.draft.sections

    @property
    def gains(self):
        return gains_of(self.tab.work.current.psa)

    def download(self):
        draft, with_people = self.tab.to_download()
        return downloads.download("model", draft, with_people=with_people)[1]

    def downloaded_run(self):
        zipfile.ZipFile(io.BytesIO(self.download())).extractall(self.folder / "download")
        return evaluate(load_model(self.folder / "download" / "model.yaml"))

    def stored(self):
        return b"".join(p.read_bytes() for p in (self.folder / "work").rglob("*") if p.is_file())


@pytest.fixture
def visitor(tmp_path, monkeypatch):
    monkeypatch.setattr(work, "REST_SECONDS", 0)
    with jobs.routed():
        yield (made := Visitor(tmp_path))
        made.tab.close()


def test_a_strategy_keeps_its_colour_while_a_slider_moves(visitor):
    def colours():
        row = r'<th scope="row">([^<]*)</th>\s*<td class="bar (c\d)"'
        return dict(re.findall(row, visitor.html()))

    visitor.open(FAMILY)
    before = colours()
    visitor.ask("move", name="wtp", value=2_000)
    after = colours()
    assert before.keys() != after.keys() and len(set(after.values())) == len(after)
    assert all(after[name] == before[name] for name in before.keys() & after.keys())


def test_a_pinned_net_benefit_names_its_threshold_once_that_differs(visitor):
    visitor.open(TYPED)
    visitor.ask("pin")
    assert "Pinned Best in" in visitor.words()
    visitor.ask("move", name="wtp", value=5_000)
    for view in ("decision", "explore"):
        assert "Pinned, at £20,000 per QALY Best in" in visitor.words(view)


def test_the_end_of_a_track_is_not_an_error(visitor):
    visitor.open(TYPED)
    visitor.ask("move", name="prevalence", value=1)
    assert (
        'class="quiet end" role="alert">It cannot be higher than 1.'
        in visitor.tab.page()["parts"]["view"]
    )


def test_moves_are_written_into_the_model_and_can_be_taken_back(visitor):
    visitor.open(TYPED)
    phi = "A_with_B_with_C.correlation.A.B.healthy"
    for name, value in {phi: 0.3, "wtp": 5e4, "price": 7.5, "prevalence": 0.25}.items():
        assert visitor.ask("move", name=name, value=value) == ""
    false_alarms = 0.1 * 0.3 + 0.3 * (0.1 * 0.9 * 0.3 * 0.7) ** 0.5
    gain = 0.25 * 0.48 * 0.2 * 5e4 - 0.75 * false_alarms * 500 - 7.5 - 10 * (0.2 + 0.075)
    assert f"£{gain:,.0f}" in visitor.words() and visitor.gains["Both"] == approx(gain)
    assert visitor.downloaded_run().net_benefit().table["nmb"][1] == approx(gain)
    assert "a comment that must survive" in visitor.tab.work.draft.text
    assert visitor.sections["parameters"]["price"] == {"value": 7.5, "label": "Price"}

    visitor.restart()
    visitor.ask("reset", name=phi)
    assert "dependence" not in visitor.sections and visitor.sections["prevalence"] == 0.25
    visitor.ask("reset")
    assert visitor.tab.work.draft.text == TYPED


def test_a_drag_is_one_step_and_history_outlives_the_app(visitor):
    visitor.open(TYPED)
    for value in (0.2, 0.3, 0.4):
        visitor.ask("move", name="prevalence", value=value, gesture="drag")
    visitor.ask("pin")
    pinned = visitor.gains["Both"]
    visitor.ask("set_value", keys=["prevalence"], value="0.5")
    visitor.restart()
    assert f"£{pinned:.2f}" in visitor.words() and visitor.gains["Both"] > pinned
    visitor.ask("undo")
    assert visitor.sections["prevalence"] == 0.4
    visitor.ask("undo")
    assert visitor.tab.work.draft.text == TYPED
    visitor.ask("redo")
    visitor.ask("write", value="not: [a model")
    assert "no results" in visitor.words("decision") and "best strategy" not in visitor.words()
    visitor.ask("return_to_pinned")
    assert visitor.gains["Both"] == pinned


def test_a_result_that_comes_late_is_never_shown(visitor, monkeypatch):
    visitor.open(TYPED)
    started, release, computed, slow = threading.Event(), threading.Event(), results.computed, []

    def held(draft):
        found = computed(draft)
        if draft.sections["prevalence"] == 0.2:
            slow.append(threading.current_thread())
            started.set()
            assert release.wait(60)
        return found

    monkeypatch.setattr(results, "computed", held)
    visitor.ask("set_value", keys=["prevalence"], value="0.2", settle=False)
    assert started.wait(60)
    page = visitor.tab.page()["parts"]["view"]
    assert 'data-current="false"' in page and len(re.findall('"save".* disabled', page)) == 3
    with pytest.raises(InputError, match="as it now stands"):
        visitor.download()
    assert "has changed" in visitor.ask("move", name="wtp", value=5, settle=False)
    visitor.ask("set_value", keys=["prevalence"], value="0.3")
    release.set()
    slow[0].join()
    assert visitor.tab.work.current.sliding.slider("prevalence").value == 0.3


def test_a_slider_stops_where_a_scenario_would_fail(visitor):
    visitor.open(WITH_SCENARIO)
    most = math.sqrt(0.6 * 0.02 / (0.4 * 0.98))  # from the Frechet bounds, at a sensitivity of 0.98
    visitor.ask("move", name=PHI, value=0.5)
    assert most - 0.01 < visitor.sections["dependence"]["pair"]["correlation"]["diseased"] <= most
    assert "In the scenario “Better A”" in visitor.words()
    # This limit has no closed form in the app, and is found by running the scenario.
    visitor.ask("move", name=PHI, value=0.15)
    visitor.ask("move", name="B.sensitivity", value=0.2)
    odds = 0.15**2 * 0.98 / 0.02
    assert 0 <= visitor.sections["tests"]["B"]["sensitivity"] - odds / (1 + odds) < 0.02
    assert re.search("Stopped at 0.5.*Better A", visitor.words())
    assert len(visitor.downloaded_run().scenarios().table) == 4


def test_no_slider_cancels_a_with(visitor):
    halved = "  Halved: {rule: A, with: {price: price / 2}}\n  Both:"
    visitor.open(TYPED.replace("  Both:", halved))
    assert {"price", "A.cost"} & visitor.tab.work.current.sliding.names.keys() == {"price"}


def test_a_value_from_a_sheet_of_inputs_can_be_changed(visitor):
    text = re.sub(r"parameters:\n.*\n", "inputs: inputs.csv\n", TYPED)
    visitor.send("open", {"m.yaml": text, "inputs.csv": "name,value,label\nprice,40,Price\n"})
    before = visitor.gains["Both"]
    visitor.ask("move", name="price", value=25)
    assert visitor.gains["Both"] == approx(before + 15)
    assert visitor.downloaded_run().net_benefit().table["nmb"][1] == approx(before + 15)


@pytest.mark.parametrize(
    ("do", "keys", "value", "words"),
    [
        ("set_value", ["prevalence"], "10", "Write 10% as 0.1"),
        ("set_value", ["tests", "B", "cost"], "1,200", "no commas"),
        ("set_value", ["tests", "B", "cost"], "£5", "no unit"),
        ("set_value", ["tests", "B", "cost"], "-1", "cannot be negative"),
        ("set_value", ["tests", "Gone", "cost"], "1", "no longer in the model"),
        ("set_error", ["tests", "B", "sensitivity"], "0.6", "must be under 0.49"),
        ("set_error", ["tests", "B", "cost"], "x", "is a number above 0"),
    ],
)
def test_a_refused_value_changes_nothing(visitor, do, keys, value, words):
    visitor.tab.work = visitor.library.new(Draft(TYPED), "decision")
    assert words in visitor.ask(do, keys=keys, value=value)
    assert visitor.tab.work.draft.text == TYPED


def test_a_pathway_is_built_by_choices_and_its_name_follows(visitor):
    visitor.open(TYPED)
    visitor.ask("set_value", keys=["prevalence"], value="0.1")
    visitor.ask("add_strategy", first="B", joiner="or", second="C")
    visitor.ask("swap_order", name="B, then C if negative")
    visitor.ask("set_step", name="C, then B if negative", path=["positive"], value="A")
    visitor.ask("name_test", name="C", value="<i>Sweat {test}")
    visitor.ask("set_error", keys=["parameters", "price"], value="")
    name = "<i>Sweat (test), then A if positive or B if negative"
    positive = 0.1 * 0.9 + 0.9 * 0.4
    cost = 5 + 40 * positive + 10 * (1 - positive) + 500 * 0.9 * (0.4 * 0.1 + 0.6 * 0.3)
    assert visitor.gains[name] == approx(0.1 * (0.9 * 0.8 + 0.1 * 0.6) * 0.2 * 20_000 - cost)
    assert all("<i>Sweat" not in visitor.html(view) for view in ("decision", "explore"))

    visitor.ask("join", first="A", second="B")
    visitor.ask("set_value", keys=["dependence", "A_with_B", "odds_ratio", "healthy"], value="4")
    assert "share latent correlations" in visitor.ask("join", first="B", second="C")
    assert "Both" in visitor.ask("remove_test", name="B")
    assert list(visitor.gains) == ["None"]
    assert visitor.sections["dependence"]["A_with_B"]["tests"] == ["A", "C"]


def test_a_cost_comparison_never_says_qaly(visitor):
    text = TYPED.replace("draws: 200", "draws: 200, effect: none").replace("qalys: 0.2", "cost: 9")
    visitor.open(text)
    visitor.ask("move", name="prevalence", value=0.2, settle=False)
    assert "On cost alone" in visitor.tab.page()["parts"]["view"]
    assert not any(re.search("QALY|ICER", visitor.words(view)) for view in ("decision", "explore"))


def test_a_limit_on_capacity_gives_the_best_mix(visitor):
    visitor.open(TYPED.replace("beta(10, 90)", "0.1").replace("  Any: A or B or C", ""))
    visitor.ask("add_limit", resource="B")
    visitor.ask("move", name="capacity.limits.B", value=4_250)
    # B follows a positive A: 17,000 a year if all 100,000 are tested.
    assert "None (75%), Both (25%)" in visitor.words()
    worth = visitor.gains["Both"] * 100_000 / 17_000
    assert f"One more is worth £{worth:.2f} in net benefit" in visitor.words()
    visitor.ask("remove_limit", resource="B")
    assert "capacity" not in visitor.sections


@pytest.mark.parametrize(
    "entry",
    [
        "evidence: {e: {studies: '%s'}}",
        "evidence: {e: {fit: '%s'}}",
        "evidence: {e: {people: '%s', reference: study}}",
        "inputs: '%s'",
        "lookups: {table: {file: '%s', key: age, value: qx}}",
    ],
)
def test_an_uploaded_model_reads_no_file_here(visitor, entry, tmp_path, monkeypatch):
    (tmp_path / "private.csv").write_text("study,tp,fp,fn,tn\nSecret,1,2,3,4\n")
    monkeypatch.chdir(tmp_path)
    for name in (tmp_path / "private.csv", "private.csv"):
        text = TYPED.replace("sensitivity: 0.9, specificity: 0.6", "evidence: e") + entry % name
        visitor.send("open", {"m.yaml": text})
        assert "did not come with the model" in visitor.tab.work.problem.text
        assert "Secret" not in visitor.html("evidence")


@pytest.mark.parametrize(
    ("named", "files"),
    [
        ("data\\p.csv", {"m.yaml": "", "P.csv": ""}),
        ("data/p.csv", {"top/m.yaml": "", "top/data/p.csv": "", "top/p.csv": "wrong"}),
        ("../data/p.csv", {"models/m.yaml": "", "data/p.csv": ""}),
        ("data/p.csv", {"models/m.yaml": "", "data/p.csv": ""}),
        ("C:/Users/me/p.csv", {"m.yaml": "", "p.csv": ""}),
    ],
)
def test_files_are_found_however_they_lie_and_download_beside_the_model(visitor, named, files):
    text = TYPED.replace("parameters:", f"parameters:\n  p: {{draws: '{named}'}}")
    contents = {"yaml": text.replace("cost: 10", "cost: p.x"), "csv": "x\n" + "7\n" * 200}
    whole = {name: raw or contents[name.rpartition(".")[2]] for name, raw in files.items()}
    visitor.send("open", {"all.zip": zipped(whole)})
    visitor.restart()
    assert visitor.downloaded_run().inputs().table.set_index("name")["mean"]["B.cost"] == 7


@pytest.mark.parametrize(
    ("do", "files", "words"),
    [
        ("open", {"studies.csv": "study"}, "Choose one model file"),
        ("open", {"m.zip": "not a zip"}, "damaged"),
        ("open", {"m.zip": zipped({"m.yaml": " " * 21_000_000})}, "over the limit of 20 MB"),
        ("open", {"m.yaml": " " * 1_000_001}, "over the limit of 1 MB"),
        ("open", {"m.yaml": "tests: [a"}, "m.yaml, line 1"),
        ("begin", {"s.csv": "study,tp,fp,fn,tn\nA,1,many,3,4"}, "row 2 (A): fp is 'many'"),
        ("begin", {"s.csv": "study,tp,fp,fn,tn"}, "no rows"),
        ("begin", {"s.csv": "a,b\n1,2"}, "neither the headings"),
    ],
)
def test_a_bad_upload_is_explained_and_loses_nothing(visitor, do, files, words):
    visitor.tab.work = before = visitor.library.new(Draft(TYPED), "decision")
    assert words in visitor.send(do, files)
    assert visitor.tab.work is before


def test_messages_give_no_command_to_type():
    message = (
        "model.yaml, line 3 (evidence.e): s.csv has several tests. Choose it with `--test`, or "
        "`test` in Python. Use fewer: this limit allows `--draws 50`. `dxecon new` writes a model."
    )
    assert plainly(message) == (
        "s.csv has several tests. Use fewer: this limit allows `draws: 50` in the model file."
    )


@pytest.mark.parametrize(
    ("advice", "on_the_page"),
    [
        (
            "Name it, with `reference` or --reference.",
            "Name it, with `reference` in the model file.",
        ),
        (
            "Give `--missing=9` (in a model file, `missing: 9`).",
            "Give `missing: 9` in the model file.",
        ),
        ("Set `complete_only` or --complete-only.", "Set `complete_only` in the model file."),
        ("Choose some with --test.", "Choose some with `test` in the model file."),
        (
            "Run with --draws 50, or store more.",
            "Run with `draws: 50` in the model file, or store more.",
        ),
    ],
)
def test_advice_on_an_option_names_its_key(advice, on_the_page):
    assert plainly(f"It cannot be read. {advice}") == f"It cannot be read. {on_the_page}"


REVIEWED = TYPED + "evidence: {r: {studies: d/études.csv, test: CT}}"
APART = unicodedata.normalize("NFD", "d/études.csv")
STUDIES = app_models.three_tests()


def unmarked_utf8(name):
    """A zip file as the Mac's Finder writes one."""
    stand_in = "x" * len(name.encode())
    return zipped({"m.yaml": REVIEWED, stand_in: STUDIES}).replace(stand_in.encode(), name.encode())


@pytest.mark.parametrize(
    "files",
    [
        {"a.zip": zipped({"m.yaml": REVIEWED, APART: STUDIES, "._m.yaml": "", ".git/a.yml": ""})},
        {"a.zip": zipped({"model.yaml": REVIEWED, APART: STUDIES, "old/model.yaml": TYPED})},
        {"a.zip": unmarked_utf8(APART)},
        {"m.yaml.txt": REVIEWED.encode(), "data.zip": zipped({APART: STUDIES})},
    ],
)
def test_a_model_and_its_data_open_as_people_pack_them(files):
    draft = uploads.draft_of_files(files)
    assert (draft.text, draft.contents) == (REVIEWED, {"d/études.csv": STUDIES.encode()})


def test_an_upload_that_is_not_yaml_keeps_its_line(visitor):
    said = visitor.send("open", {"model.yaml": TYPED.replace("  None", "\tNone")})
    assert "model.yaml, line 11" in said


@pytest.mark.parametrize("above", ["Our cohort\n\n", ",,Markers,\n"])
def test_rows_of_people_may_have_a_title_above_them(above):
    draft = evidence.draft_of_table("p.csv", (above + app_models.people()).encode())
    assert evidence.sources(draft)[0].contents.states == {"outcome": ["Good", "Poor"]}


def test_work_that_cannot_be_kept_or_read_says_so(visitor, tmp_path):
    visitor.open(TYPED)
    name = visitor.tab.work.name
    (tmp_path / "work" / name / "work.json").write_text('{"format": 1, "tit')
    assert visitor.restart() == "" and visitor.tab.work is None
    assert "damaged" in visitor.ask("go", work=name)
    (tmp_path / "file").touch()
    visitor.tab = Tab(Library(tmp_path / "file" / "work"), {})
    visitor.open(TYPED)
    assert "cannot be kept on this computer" in visitor.tab.page()["parts"]["bar"]


def test_deleted_work_is_gone_from_the_disk_and_from_other_tabs(visitor):
    visitor.open(TYPED)
    other = Tab(visitor.library, {})
    other.answer({"do": "delete", "work": visitor.tab.work.name})
    assert visitor.tab.page()["address"] == "/start" and visitor.stored() == b""


def test_a_named_model_is_taken_up_where_it_was_left_until_its_file_changes(visitor, tmp_path):
    def prevalence_on_starting(text):
        (path := tmp_path / "model.yaml").write_text(text)
        first = uploads.draft_of_model(load_model(path))
        visitor.tab = Tab(Library(tmp_path / "work"), {}, first)
        visitor.ask("go")
        return visitor.sections["prevalence"]

    prevalence_on_starting(TYPED)
    visitor.ask("move", name="prevalence", value=0.3)
    assert (tmp_path / "model.yaml").read_text() == TYPED
    assert prevalence_on_starting(TYPED) == 0.3
    assert prevalence_on_starting(TYPED.replace("10, 90", "1, 9")) == "beta(1, 9)"


def cohort_of_two_markers():
    draft = evidence.draft_of_table("cohort.csv", app_models.people().encode())
    draft = evidence.set_reference(draft.put(("settings", "draws"), 100), "cohort", "outcome")
    draft = draft.put(("evidence", "cohort", "diseased"), "Poor")
    for marker in ("protein", "kinase"):
        draft = evidence.tick_test(draft, "cohort.csv", marker, True)
    return draft


@pytest.fixture
def unrun(visitor, monkeypatch):
    """For the form alone: no model is run."""
    monkeypatch.setattr(work.Work, "_compute", lambda self: None)
    return visitor


@pytest.mark.parametrize("written", ["below", {"Kinase": "below"}, ["kinase=below"]])
def test_each_marker_has_its_own_direction(unrun, written):
    def shown():
        pattern = r'A positive (\w+) is</span>.*?value="(\w*)" selected'
        return dict(re.findall(pattern, unrun.html("evidence"), re.DOTALL))

    unrun.open_draft(cohort_of_two_markers().put(("evidence", "cohort", "positive"), written))
    assert unrun.ask("set_direction", entry="cohort", marker="protein", value="above") == ""
    assert shown() == {"protein": "above", "kinase": "below"}
    # Both markers rise with disease, so only the one that is read upwards beats chance.
    with warnings.catch_warnings(action="ignore"):
        points = results.computed(unrun.tab.work.draft).sliding.points().set_index("test")
    youden = points["sensitivity"] + points["specificity"] - 1
    assert youden["kinase"] < 0 < youden["protein"]

    edited(unrun.tab.work.draft, "remove_test", {"name": "kinase"}).load()
    unrun.ask("tick_test", table="cohort.csv", test="kinase", value=False)
    unrun.tab.work.draft.load()
    assert shown() == {"protein": "above"}
    unrun.ask("tick_test", table="cohort.csv", test="kinase", value=True)
    assert shown() == {"protein": "above", "kinase": "below"}


def test_colours_are_for_strategies_and_shapes_for_tests(visitor):
    visitor.open(TYPED)
    panel, others = visitor.html().partition('id="roc"')[2].split('id="ceac"')
    colour = re.compile(r'class="[^"]*\bc\d\b')
    assert colour.search(others) and not colour.search(panel)
    drawn = re.findall(r' d="([^"]*)"[^>]*><title>(\w)<', panel)
    assert len(dict(drawn)) == 3
    assert set(drawn) == set(re.findall(r' d="([^"]*)"/></svg>(\w)<', panel))


def test_an_exclusion_that_a_new_table_has_undone_is_pointed_out(unrun):
    table, keys = app_models.three_tests(), ("evidence", "CT_review", "exclude")
    unrun.open_draft(evidence.draft_of_table("s.csv", table.encode()).put(keys, "Study 1 (row 2)"))
    unrun.ask("tick_study", entry="CT_review", study="Study 2", value=False)
    assert "leaves out" not in unrun.words("evidence")
    unrun.send("attach", {"s.csv": table.replace("Study 2,CT", "Study 2b,CT")})
    assert "leaves out “Study 2”, but no study of CT has that name" in unrun.words("evidence")
    assert "s.csv lacks a study that was left out of CT" in unrun.words("evidence")
    unrun.ask("tick_study", entry="CT_review", study="Study 2", value=True)
    assert unrun.sections["evidence"]["CT_review"]["exclude"] == ["Study 1 (row 2)"]


def test_keeping_rows_of_people_is_a_step_to_undo(unrun):
    unrun.open_draft(cohort_of_two_markers())
    unrun.ask("set_value", keys=["prevalence"], value="0.4")
    text = unrun.tab.work.draft.text
    for value in (True, False):
        unrun.ask("keep_people", value=value)
    for step, is_kept in (("undo", True), ("redo", False), ("undo", True), ("undo", False)):
        unrun.ask(step)
        assert (b"Private" in unrun.stored()) == is_kept and unrun.tab.work.draft.text == text
        assert f"are {'now' if is_kept else 'no longer'} kept" in unrun.tab.page()["parts"]["bar"]
        if is_kept:
            unrun.restart()
    unrun.ask("undo")
    assert unrun.tab.work.draft.text != text


def test_start_tells_work_apart_by_its_files(unrun):
    unrun.open_draft(Draft(TYPED))
    for name in ("first.csv", "second.csv"):
        unrun.send("begin", {name: app_models.people()})
    words = unrun.words("start")
    assert "using? (first.csv)" in words and "using? (second.csv)" in words
    assert "tests</b> (" not in words


@pytest.mark.slow
def test_rows_of_people_are_neither_kept_nor_downloaded_unless_asked(visitor):
    rows = app_models.people()
    visitor.send("begin", {"cohort.csv": rows})
    assert "choose the column of true states" in visitor.words("evidence")
    visitor.ask("set_value", keys=["settings", "draws"], value="300")
    visitor.ask("set_reference", entry="cohort", value="outcome")
    visitor.ask("set_text", keys=["evidence", "cohort", "diseased"], value="Poor")
    visitor.ask("tick_test", table="cohort.csv", test="protein", value=True)
    visitor.ask("move", name="protein.cutoff", value=15)
    table = pd.read_csv(io.StringIO(rows))
    observed = (table.query("outcome == 'Poor'")["protein"] > 15).mean()
    point = visitor.tab.work.current.sliding.points().iloc[0]
    assert point["sensitivity"] == approx(observed, abs=0.03)  # the weights have a small prior
    assert "Private" not in "".join(map(visitor.html, ("evidence", "decision", "explore")))
    assert b"Private" not in visitor.stored()
    assert zipfile.ZipFile(io.BytesIO(visitor.download())).namelist() == [
        "README.txt",
        "model.yaml",
    ]

    assert b"First put cohort.csv" in zipfile.ZipFile(io.BytesIO(visitor.download())).read(
        "README.txt"
    )

    gains = visitor.gains
    visitor.restart()
    assert "was not kept" in visitor.tab.work.problem.text
    visitor.send("attach", {"cohort.csv": rows})
    assert visitor.gains == gains and b"Private" not in visitor.stored()
    visitor.ask("keep_people", value=True)
    visitor.restart()
    assert visitor.downloaded_run().strategies == tuple(gains)
    visitor.ask("keep_people", value=False)
    assert b"Private" not in visitor.stored()


@pytest.mark.slow
def test_a_workbook_with_many_cutoffs_gets_a_curve(visitor, case_studies):
    studies, book = pd.read_csv(case_studies / "cutoff" / "simulated_studies.csv"), io.BytesIO()
    with pd.ExcelWriter(book, engine="openpyxl") as writer:
        studies.head(3).to_excel(writer, sheet_name="Old", index=False)
        studies.to_excel(writer, sheet_name="All", index=False)
    files = {"My review.XLSX": book.getvalue()}
    assert "Old and All" in visitor.send("begin", files).replace("'", "")
    sent = [{"name": "My review.XLSX", "data": base64.b64encode(book.getvalue()).decode()}]
    visitor.ask("begin", files=sent, sheet="All", settle=False)
    visitor.ask("set_text", keys=["evidence", "review", "method"], value="ml")
    assert visitor.sections["evidence"]["review"]["model"] == "cutoffs"
    visitor.ask("move", name="New_test.cutoff", value=40)
    run = visitor.downloaded_run()
    assert run.model.files["My review.xlsx"] == book.getvalue()
    assert list(visitor.gains.values()) == approx(list(run.net_benefit().table["nmb"]))


@pytest.mark.slow
def test_a_paired_study_brings_its_dependence(visitor, case_studies):
    visitor.send(
        "begin", {"fit.csv": (case_studies / "repeat_fit" / "fit_repeat.csv").read_bytes()}
    )
    visitor.ask("set_reference", entry="cohort", value="cancer")
    for test in ("fit1", "fit2"):
        visitor.ask("tick_test", table="fit.csv", test=test, value=True)
    visitor.ask("add_strategy", first="fit1", joiner="and", second="fit2")
    tree = visitor.tab.work.current.sliding.tree("fit1, then fit2 if positive")
    healthy = tree["people.healthy"]
    # 63 of the 1,299 healthy were positive twice. Independence would give 11.
    assert healthy[tree["label"] == "treat"].item() / healthy[0] == approx(63 / 1299, abs=0.002)


@pytest.mark.slow
@pytest.mark.parametrize("example", ["imaging", "repeat_fit", "screening", "sick_sicker"])
def test_each_slider_gives_at_once_what_its_text_gives_afresh(example, case_studies):
    with warnings.catch_warnings(action="ignore"):
        draft = uploads.draft_of_files(uploads.folder_files(case_studies / example))
        sliding = results.computed(draft := draft.put(("settings", "draws"), 200)).sliding
        for name in sliding.names:
            slider = sliding.slider(name)
            draft, _ = sliding.moved(draft, name, float(f"{slider.value - slider.step:.6g}"))
        afresh = evaluate(draft.load())
    assert len(draft.moves) > 5 and afresh.strategies == sliding.psa.strategies
    np.testing.assert_allclose(sliding.psa.draws, afresh.draws[sliding.psa.draws.columns], 1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("DXECON_MODELS", "1"))))
def test_any_control_in_any_order_leaves_a_page_that_equals_its_download(visitor, seed):
    """The controls are those that the page offers. Some edits of the text make it nonsense."""
    generator = random.Random(seed)
    if seed % 2:
        visitor.open(generator.choice([TYPED, WITH_SCENARIO, FAMILY]))
    else:
        draft = evidence.draft_of_table("s.csv", app_models.three_tests().encode())
        visitor.open_draft(draft.put(("settings", "draws"), 1000))
    for _ in range(25):
        page = visitor.html(generator.choice(["decision", "explore", "explore"]))
        page += visitor.tab.page()["parts"]["bar"]
        asks = [any_request(generator, *own) for own in CONTROL.findall(page)]
        for source in evidence.sources(visitor.tab.work.draft):
            test = generator.choice([*source.tests, "none"])
            asks.append({"do": "tick_test", "table": source.table, "test": test, "value": False})
            asks.append(asks[-1] | {"value": True})
        kind = generator.choice(sorted({ask["do"] for ask in asks} - {"download"}))
        ask = generator.choice([own for own in asks if own["do"] == kind])
        visitor.ask(**ask)
        if generator.random() < 0.15:
            visitor.restart()
        if problem := visitor.tab.work.problem:
            assert problem.text != work.UNEXPECTED
            assert not any("best strategy" in visitor.html(view) for view in VIEWS)
            visitor.ask("undo")
        if not visitor.tab.work.problem:
            assert visitor.gains == approx(gains_of(visitor.downloaded_run())), ask


def any_request(generator, tag, ask, inside):
    def option(text):
        return html.unescape(generator.choice(re.findall('<option value="([^"]*)"', text) or [""]))

    request = json.loads(html.unescape(ask))
    if tag == "form":
        selects = re.findall(r'<select name="(\w+)"(.*?)</select>', inside, re.DOTALL)
        return request | {name: option(options) for name, options in selects}
    if tag == "textarea":
        lines = html.unescape(inside.partition(">")[2]).split("\n")
        at, slip = generator.randrange(len(lines)), generator.choice(["", " [1]", " 3", " {a: b}"])
        lines[at] = lines[at].partition(":")[0] + ":" + slip
        return request | {"value": "\n".join(lines)}
    typed = generator.choice(["0", "0.02", "0.3", "0.9", "3", "250", "-1", "", "a {b}: c"])
    return request | {"select": {"value": option(inside)}, "input": {"value": typed}}.get(tag, {})
