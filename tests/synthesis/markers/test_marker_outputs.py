"""The report and the saved fit of a cohort, and what they must not hold."""

import h5py
import numpy as np
import pytest

from dxecon import InputError, load_fit, synthesize
from dxecon.report.plotting import sketch
from dxecon.report.rendering import render_drawing

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")
OPTIONS = {"reference": "outcome", "diseased": "Poor", "test": "c", "draws": 100}


def contents(path):
    """A file's bytes or, as HDF5 may be compressed, those of each array and attribute in it."""
    if path.suffix != ".nc":
        return path.read_bytes()
    found = []

    def add(name, node):
        data = np.asarray(node[()] if isinstance(node, h5py.Dataset) else "")
        held = repr(data.tolist()).encode() if data.dtype == object else data.tobytes()
        found.append(repr((name, dict(node.attrs))).encode() + held)

    with h5py.File(path) as file:
        add("", file)
        file.visititems(add)
    return b"".join(found)


def shown_values(raw, values):
    """How many of the values are there, as doubles or as their first digits."""
    return sum(v.tobytes() in raw or repr(float(v))[:11].encode() in raw for v in values)


@pytest.mark.slow
def test_the_report_has_every_figure_and_no_file_holds_a_person(
    simulated, cli, tmp_path, monkeypatch
):
    monkeypatch.setenv("DXECON_CACHE", str(tmp_path / "written" / "cache"))
    rng = np.random.default_rng(2)
    people = simulated.assign(
        id=[f"NHS{number}x" for number in range(120)],
        surname="Unlisted",
        a=simulated["a"] + rng.random(120),
        weight=70 + rng.random(120),
    )
    people[::2].to_csv(tmp_path / "training.csv", index=False)
    people[1::2].to_csv(tmp_path / "others.csv", index=False)
    asked = "--model markers --reference outcome --diseased Poor --id id --test a --test c"
    status, out, errors = cli(
        *("synth", tmp_path / "training.csv", *asked.split(), "--score", "both=a+c"),
        *("--validate", tmp_path / "others.csv", "--draws", 100),
        *("--out", results := tmp_path / "written" / "results"),
    )
    assert status == 0, errors
    figures = {"roc", "distributions", "score_calibration", "decision_curve", "marker_plane"}
    assert {path.stem for path in results.glob("figures/*.png")} == figures
    page = (results / "report.html").read_text("utf-8")
    assert "the externally validated score both" in page and "people from others.csv" in page
    files = [path for path in results.parent.rglob("*") if path.is_file()]
    assert sum(path.name.endswith("fit.nc") for path in files) == 2  # with the cached one
    raw = b"".join([*map(contents, files), out.encode(), errors.encode()])
    for word in ("NHS1", "Unlisted", "surname", "grade"):
        assert word.encode() not in raw
    assert shown_values(raw, people[["a", "c", "weight"]].to_numpy().ravel()) == 0
    assert str(tmp_path).encode() not in b"".join(map(contents, files))


def test_a_saved_fit_has_its_results_and_figures_but_no_people(simulated, tmp_path):
    fit = synthesize(simulated, model="markers", cache=False, **OPTIONS)
    fit.save(tmp_path / "fit.nc")
    assert shown_values(contents(tmp_path / "fit.nc"), simulated["c"].to_numpy()) == 0
    saved = load_fit(tmp_path / "fit.nc")
    assert str(saved) == str(fit) and saved.curve().equals(fit.curve())
    assert render_drawing(*sketch(saved, "roc"), with_svg=False)[0].startswith(b"\x89PNG")
    with pytest.raises(InputError, match="saved without its people"):
        saved.curve(0.123)
    with pytest.raises(InputError, match="Calibration needs a predicted risk"):
        render_drawing(*sketch(saved, "calibration"))


def test_people_are_kept_when_asked_but_never_in_the_cache(simulated, tmp_path, monkeypatch):
    monkeypatch.setenv("DXECON_CACHE", str(tmp_path / "cache"))
    fit = synthesize(simulated, model="markers", keep_people=True, **OPTIONS)
    fit.save(tmp_path / "fit.nc")
    raw = contents(tmp_path / "fit.nc")
    assert shown_values(raw, simulated["c"].to_numpy()) == 120 and b"grade" not in raw
    assert load_fit(tmp_path / "fit.nc").curve(0.123).equals(fit.curve(0.123))
    assert not (tmp_path / "cache").exists()


def test_the_cache_tells_cohorts_with_the_same_counts_apart(simulated):
    first, second = (
        synthesize(people, model="markers", **OPTIONS).table.loc["auc", "estimate"]
        for people in (simulated, simulated.assign(c=-simulated["c"]))
    )
    assert first + second == pytest.approx(1)
