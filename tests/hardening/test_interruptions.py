"""Killed runs, full disks, locked files and rival writers never cost the last good results."""

import errno
import hashlib
import os
import random
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path, PureWindowsPath

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from dxecon import DxeconWarning, InputError, evaluate, export_run, load_fit, synthesize
from dxecon.store.files.atomic_write import replace_files, settle
from dxecon.store.files.destination import Destination
from dxecon.store.files.manifest import MANIFEST, Entry, as_bytes, read_manifest

pytestmark = pytest.mark.filterwarnings("ignore:.*(stopped while saving|on the boundary)")

MINE = {"notes.txt": b"mine", "tables/own.csv": b"mine too"}
OLD = dict.fromkeys(["report.html", "tables/kept.csv", "tables/gone.csv"], b"old" * 50)
NEW = dict.fromkeys(["report.html", "tables/kept.csv", "figures/added.png"], b"new" * 50)
STUDIES = pd.DataFrame(
    [("A", 30, 2, 20, 98), ("B", 35, 9, 15, 95), ("C", 44, 6, 10, 90), ("D", 45, 20, 9, 80)],
    columns=["study", "tp", "fp", "fn", "tn"],
)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def visible(folder):
    return {name: raw for name, raw in contents(folder).items() if not name.startswith(".")}


def publish(folder, files):
    Destination(folder, "run", list(files), supersedes=True).write(files)


def published(files):
    entries = {name: Entry("run", hashlib.sha256(raw).hexdigest()) for name, raw in files.items()}
    return MINE | files | {MANIFEST: as_bytes(entries)}


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr("dxecon.retrying.PAUSES", (0, 0))


@pytest.fixture
def folder(tmp_path):
    publish(folder := tmp_path / "results", OLD)
    for name, raw in MINE.items():
        (folder / name).write_bytes(raw)
    return folder


def every_moment(folder, action):
    """A copy of the folder in each state that it passes through, as a kill would leave it."""
    states = []

    def look(frame, event, function):
        touches = event == "c_return" and (
            function in (open, os.open, os.replace, os.unlink) or function.__name__ == "__exit__"
        )
        if touches and (now := contents(folder)) not in states:
            states.append(now)

    sys.setprofile(look)
    try:
        action()
    finally:
        sys.setprofile(None)
    for at, state in enumerate(states):
        copy = folder.with_name(f"{folder.name}_{at}")
        for name, raw in state.items():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            (copy / name).write_bytes(raw)
        yield copy


def test_a_kill_at_any_step_leaves_one_whole_set_or_a_note_and_the_way_back(folder):
    noted = 0
    for killed in every_moment(folder, lambda: publish(folder, NEW)):
        seen = visible(killed)
        if notes := [name for name in seen if name.startswith("UNFINISHED")]:
            noted += 1
            assert all(seen[name] in (OLD[name], NEW[name]) for name in OLD.keys() & NEW.keys())
            # The undoing may be killed too.
            for again in every_moment(killed, lambda killed=killed: settle(killed)):
                settle(again)
                assert visible(again) == MINE | OLD
            assert contents(killed) == published(OLD), notes
        else:
            assert seen in (MINE | OLD, MINE | NEW)
        publish(killed, NEW)
        assert contents(killed) == published(NEW)
    assert noted >= len(NEW) + 2


def test_a_single_file_is_the_old_or_the_new_at_every_step(folder):
    new = {"report.html": b"new"}
    moments = list(every_moment(folder, lambda: replace_files(folder, new)))
    assert len(moments) > 2
    for killed in moments:
        assert visible(killed) in (MINE | OLD, MINE | OLD | new)
        replace_files(killed, new)
        assert contents(killed) == published(OLD) | new


def test_reading_results_undoes_an_interrupted_swap(tmp_path):
    fit = synthesize(STUDIES, method="ml", draws=20)
    (folder := tmp_path / "results").mkdir()
    fit.save(tmp_path / "fit.nc")
    publish(folder, {"fit.nc": (tmp_path / "fit.nc").read_bytes()})
    new = {"fit.nc": b"another", "report.html": b"another"}
    moments = every_moment(folder, lambda: publish(folder, new))
    killed = next(copy for copy in moments if (copy / "fit.nc").read_bytes() == b"another")
    with pytest.warns(DxeconWarning, match="earlier files are back"):
        assert_frame_equal(load_fit(killed / "fit.nc").table, fit.table)
    assert sorted(contents(killed)) == [MANIFEST, "fit.nc"]


def test_undoing_follows_no_link_out_of_the_folder(folder, tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (elsewhere / "private.txt").write_bytes(b"private")
    (staging := folder / ".dxecon-0123abcd").mkdir()
    (staging / "old").symlink_to(elsewhere)
    (folder / "UNFINISHED.dxecon-0123abcd.txt").touch()
    settle(folder)
    assert contents(elsewhere) == {"private.txt": b"private"} and visible(folder) == MINE | OLD


def hold_open(monkeypatch, path):
    """As Excel does on Windows, where nothing can be renamed from or to such a file."""
    replace = Path.replace

    def refusing(source, target):
        if path in (source, Path(target)):
            raise PermissionError(errno.EACCES, "Access is denied", str(source), None, str(target))
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", refusing)


@pytest.mark.parametrize("name", OLD)
def test_a_file_that_is_open_in_excel_is_named_and_nothing_changes(folder, monkeypatch, name):
    with monkeypatch.context() as patch:
        hold_open(patch, folder / name)
        with pytest.raises(
            InputError, match=f"{Path(name).name} cannot be .*open in Excel.*unchan"
        ):
            publish(folder, NEW)
    assert contents(folder) == published(OLD)
    publish(folder, NEW)
    assert contents(folder) == published(NEW)


def test_a_script_and_its_draws_change_together(simple, tmp_path, monkeypatch):
    model = simple(prevalence="beta(10, 90)")
    *_, last = written = export_run(evaluate(model), tmp_path / "model.R")
    before = contents(tmp_path)
    assert len(written) == len(visible(tmp_path)) > 1
    hold_open(monkeypatch, last)
    with pytest.raises(InputError, match="open in Excel"):
        export_run(evaluate(model.replace({"A.cost": 1, "seed": 2})), tmp_path / "model.R")
    assert contents(tmp_path) == before


def test_ctrl_c_among_the_renames_puts_everything_back(folder, monkeypatch):
    replace = Path.replace

    def interrupted(source, target):
        replace(source, target)
        if source.name == "added.png" and source != target:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        publish(folder, NEW)
    assert contents(folder) == published(OLD)


@pytest.fixture
def room():
    """Call it to make any write past so many bytes of a file fail, as on a full disk."""
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)

    def within(size, action):
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
        try:
            return action()
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)

    return within


@pytest.mark.parametrize("size", [0, 100, 160])  # full at a new file, and at the note
def test_a_full_disk_changes_nothing(folder, room, size):
    with pytest.raises(InputError, match="disk has room.*earlier files are unchanged"):
        room(size, lambda: publish(folder, NEW))
    assert contents(folder) == published(OLD)


def test_a_full_disk_keeps_a_saved_fit_and_only_spares_the_cache(tmp_path, room):
    fit = synthesize(STUDIES, method="ml", draws=20)
    fit.save(tmp_path / "fit.nc")
    before = contents(tmp_path)
    with pytest.raises(InputError, match="disk has room"):
        room(3_000, lambda: fit.save(tmp_path / "fit.nc"))
    assert contents(tmp_path) == before
    again = room(3_000, lambda: synthesize(STUDIES, method="ml", draws=21))
    assert again.table["estimate"]["sensitivity"] == fit.table["estimate"]["sensitivity"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda raw: b"",
        lambda raw: raw[: len(raw) // 2],
        lambda raw: raw[:-1],
        lambda raw: raw[: len(raw) // 2].ljust(len(raw), b"\0"),  # as after a power cut
    ],
)
def test_a_damaged_cached_fit_is_made_again(tmp_path, monkeypatch, damage):
    monkeypatch.setenv("DXECON_CACHE", str(tmp_path))
    fit = synthesize(STUDIES, method="ml", draws=20)
    (path,) = tmp_path.rglob("*.nc")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match="damaged"):
        load_fit(path)
    assert_frame_equal(synthesize(STUDIES, method="ml", draws=20).draws, fit.draws)
    assert_frame_equal(load_fit(path).draws, fit.draws)


WRITER = """
import sys, time, warnings
from pathlib import Path
from dxecon.store.files.atomic_write import locked, replacing
warnings.simplefilter("ignore")
folder, mark = Path(sys.argv[1]), sys.argv[2].encode()
while True:
    with locked(folder):
        found = {path.read_bytes() for path in folder.glob("*.csv")}
        assert len(found) <= 1 and all(len(raw) == 999 for raw in found)
        with replacing(folder, {f"{at}.csv": mark * 999 for at in range(30)}):
            pass
    print(flush=True)
    time.sleep(0.02)  # or the other might never get its turn
"""


@pytest.mark.slow
def test_rival_writers_that_are_killed_at_random_never_mix_their_files(tmp_path):
    chance = random.Random(1)
    for _ in range(3):
        writers = [
            subprocess.Popen([sys.executable, "-c", WRITER, tmp_path, mark], stdout=subprocess.PIPE)
            for mark in "ab"
        ]
        for writer in writers:
            with writer:
                alive = writer.stdout.readline()
                time.sleep(chance.uniform(0, 0.1))
                ended = writer.poll()
                writer.kill()
            assert alive and ended is None
        settle(tmp_path)
        found = visible(tmp_path)
        assert len(found) == 30 and set(found.values()) in ({b"a" * 999}, {b"b" * 999})


AS_ON_WINDOWS = """
import os, sys
for name in ("fork", "forkpty", "symlink", "link"):
    setattr(os, name, None)
from dxecon.cli import main
main(sys.argv[1:])
"""


@pytest.mark.slow
def test_two_runs_share_a_folder_and_a_cache_with_no_fork_link_or_utf8(case_studies, tmp_path):
    project = shutil.copytree(case_studies / "starter", tmp_path / "étude ≥ 1")
    text = (
        (project / "model.yaml").read_text("utf-8").replace("Test everyone", '"FIT ≥ 10 µg: a/b"')
    )
    (project / "studies.csv").rename(project / "données.csv")
    text = text.replace("studies.csv", "données.csv")
    text = text.replace("review", "con") + 'sweeps:\n  "aux: <a|b>?": {NewTest.cost: [20, 40]}\n'
    (project / "model.yaml").write_text(text, "utf-8")
    plain = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    environment = os.environ | plain | {"DXECON_CACHE": str(tmp_path / "cache")}
    out = project / "results"
    command = [sys.executable, "-c", AS_ON_WINDOWS, "run", project / "model.yaml", "--out", out]
    runs = [
        subprocess.Popen(
            [*command, "--draws", "2000", "--set", f"NewTest.cost={cost}"],
            env=environment,
            stdout=subprocess.PIPE,
        )
        for cost in (10, 90)
    ]
    printed = [run.communicate()[0].decode() for run in runs]
    assert [run.returncode for run in runs] == [0, 0]
    assert all("FIT ≥ 10 µg: a/b" in text for text in printed)
    names = list(contents(out))
    assert sorted(names) == sorted([MANIFEST, *read_manifest(out)])
    assert len({name.lower() for name in names}) == len(names)
    for name in names:
        assert re.fullmatch(r"[\w./-]{1,80}", name, re.ASCII)
        assert not re.fullmatch(r"con|prn|aux|nul|(com|lpt)\d", PureWindowsPath(name).stem)
    means = pd.read_csv(out / "draws.csv")["cost.FIT ≥ 10 µg: a/b"].mean()
    table = pd.read_csv(out / "tables/strategies.csv", index_col="strategy")
    assert table["cost"]["FIT ≥ 10 µg: a/b"] == pytest.approx(means)
    (cached,) = contents(tmp_path / "cache" / "fits")
    assert len(load_fit(tmp_path / "cache" / "fits" / cached).draws) == 2000
