"""Nothing that is written holds a person's row or an unnamed column, and saved runs reopen."""

import re
import struct
import zipfile

import h5py
import numpy as np
import pytest
from binormal_cohorts import OUTCOMES, STRATEGIES, TESTS, cohort, model_of
from pandas.testing import assert_frame_equal
from ruamel.yaml import YAML

from dxecon import DxeconError, evaluate, export_run, load_model, load_run, write_report
from dxecon.report import compare_runs

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")

PEOPLE = cohort(25, 35, seed=6).round({"a": 7, "b": 7})
PEOPLE = PEOPLE.assign(
    number=[f"NHS{at:04}X" for at in range(60)], surname="Zzyzx", hiv_load=np.arange(60) + 7654.321
)
VALUES = PEOPLE[["a", "b", "hiv_load"]].to_numpy().ravel()
WORDS = [b"NHS00", b"Zzyzx", b"hiv_load", b"surname"]


def written_model(folder, *names, **options):
    PEOPLE.to_csv(folder / "people.csv", index=False)
    entry = {"people": "people.csv", "reference": "ill", "diseased": "yes", "id": "number"}
    sections = {
        "settings": {"draws": 50, "wtp": 20_000},
        "evidence": {"cohort": entry | options},
        "prevalence": {"value": "beta(25, 75)"},
        "tests": {"A": TESTS["A"], "B": TESTS["B"] | {"cost": {"value": 30, "confidential": True}}},
        "strategies": {name: STRATEGIES[name] for name in ("Nothing", *names)},
        "outcomes": OUTCOMES,
        "research": {"studies": {"More": {"tests": ["A", "B"], "sizes": 100}}},
    }
    YAML().dump(sections, folder / "model.yaml")
    return load_model(folder / "model.yaml")


def contents(path):
    """Its bytes with any compression undone, and every number in it."""
    parts, numbers = [path.read_bytes()], [np.empty(0)]
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            parts = [archive.read(name) for name in archive.namelist() if "media" not in name]
    elif h5py.is_hdf5(path):

        def add(name, node):
            parts.append(repr(dict(node.attrs)).encode())
            if isinstance(node, h5py.Dataset) and (values := np.asarray(node[()])).size:
                parts.append(
                    repr(values.tolist()).encode() if values.dtype == "O" else values.tobytes()
                )
                numbers.extend([values.ravel()] if values.dtype.kind == "f" else [])

        with h5py.File(path) as file:
            file.visititems(add)
    raw = b" ".join(parts)
    if path.suffix not in (".png", ".svg"):
        numbers.append(np.array(re.findall(rb"-?\d+\.\d{7,}", raw), float))
    return raw, np.concatenate(numbers)


def leaks(*folders):
    found = {}
    for path in (path for folder in folders for path in folder.rglob("*") if path.is_file()):
        raw, numbers = contents(path)
        held = [word for word in WORDS if word in raw]
        held += [
            x for x in VALUES if struct.pack("d", x) in raw or (abs(numbers - x) < 1e-10).any()
        ]
        if held:
            found[path.name] = held
    return found


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DXECON_CACHE", str(tmp_path / "out" / "cache"))


@pytest.mark.slow
def test_no_output_holds_people_and_the_report_is_drawn_again_without_them(tmp_path):
    out, run = tmp_path / "out", evaluate(written_model(tmp_path, "Alone", "Either"))
    parts = [
        "evidence",
        "model",
        "sensitivity",
        "operating_points",
        "search",
        "voi",
        "run",
        "draws",
    ]
    write_report(run, out / "first", only=[*parts, "checks", "settings"])
    (tmp_path / "people.csv").unlink()
    saved = load_run(out / "first")
    for name in ("model.xlsx", "model.R", "report.docx"):
        export_run(saved, out / name)
    export_run(saved, out / "redacted.xlsx", redact=True)
    for analysis in ("best_cutoffs", "operating_points", "evsi", "switching_values", "checks"):
        assert_frame_equal(
            getattr(saved, analysis)().table, getattr(run, analysis)().table, check_dtype=False
        )
    assert leaks(out) == {}
    assert b"Best cut-offs in the cohort" in contents(out / "report.docx")[0]


@pytest.mark.parametrize("given", ["file", pytest.param("frame", marks=pytest.mark.slow)])
def test_a_saved_run_reopens_and_says_what_it_cannot_do(tmp_path, given):
    model = written_model(tmp_path, "Either") if given == "file" else model_of(PEOPLE, "Either")
    write_report(run := evaluate(model), tmp_path / "out" / "run", only="run")
    assert leaks(tmp_path / "out") == {}
    saved = load_run(tmp_path / "out" / "run")
    assert_frame_equal(saved.deterministic().table, run.deterministic().table)
    dearer = {"A.cost": 99}
    assert_frame_equal(*(evaluate(own.model.replace(dearer)).draws for own in (saved, run)))
    with pytest.raises(DxeconError, match="holds none of the rows.*keep_people"):
        saved.sweep({"A.cutoff": [0.1, 0.2]})
    page = write_report(saved, tmp_path / "again", only="operating_points").read_text("utf-8")
    assert "holds none of the rows" in page


@pytest.mark.slow
def test_kept_people_are_the_named_markers_alone_and_answer_anything(tmp_path):
    run = evaluate(written_model(tmp_path, "Either", keep_people=True))
    write_report(run, tmp_path / "out", only="run", force=True)
    assert set(leaks(tmp_path / "out")["run.nc"]) == set(VALUES) - set(PEOPLE["hiv_load"])
    (tmp_path / "people.csv").unlink()
    assert_frame_equal(load_run(tmp_path / "out").best_cutoffs().table, run.best_cutoffs().table)


@pytest.mark.slow
def test_changed_people_are_noticed(tmp_path):
    first = evaluate(written_model(tmp_path, "Either"))
    write_report(first, tmp_path / "first", only="run")
    assert "people.csv" not in first.model.files
    PEOPLE[1:].to_csv(tmp_path / "people.csv", index=False)
    saved = load_run(tmp_path / "first")
    with pytest.warns(match="people.csv has changed"):
        write_report(saved, tmp_path / "again", only="table")
    changes = compare_runs(saved, evaluate(load_model(tmp_path / "model.yaml"))).details["changes"]
    assert "people.csv" in changes.to_string()
