"""What was stored in a released format opens whole, and a newer format is refused."""

import json
import re
import shutil
from dataclasses import fields, replace
from pathlib import Path

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from dxecon import InputError, evaluate, load_fit, load_model, load_run, write_report
from dxecon.spec.model import FORMAT
from dxecon.store.files.netcdf import FORMATS, read_groups
from dxecon.store.fits.schema import ENTRIES, GROUPS, SCHEMAS, STUDY_ENTRIES
from dxecon.synthesis import make_evidence
from dxecon.synthesis.catalogue import MODELS

HERE = Path(__file__).parent
FITS, RUNS = (sorted(HERE.glob(f"*/*{kind}.nc")) for kind in ("fit", "run"))
# The changelog's step for a model of that format which would otherwise stop.
UPGRADES = {"1": {"course.counting": "trapezoid"}}
# By format: the tables whose method has changed since, as CHANGELOG.md says.
REDEFINED = {
    "1": {"inputs", "tornado", "switching_values", "required_accuracy", "dependence"}
    | {"dependence_changes", "search", "search_frontier"}
}


def name_of(path):
    return path.relative_to(HERE).as_posix()


def stored(path, group):
    """The decimal columns of a table, as the manual says that other software finds them."""
    with h5py.File(path) as file:
        return dict(zip(file[group]["column"].asstr(), file[group]["values"][:].T, strict=True))


def stored_results(path):
    with h5py.File(path) as file:
        results = file["results"]
        return {
            f"{part}.{strategy}": draws
            for part in ("cost", "qalys")
            for strategy, draws in zip(results["strategy"].asstr(), results[part], strict=True)
        }


def test_every_format_and_every_model_has_a_file():
    for kind, paths in (("run", RUNS), ("fit", FITS)):
        assert {int(path.parent.name) for path in paths} == set(range(1, FORMATS[kind] + 1))
    assert len(list(HERE.glob("*/model.yaml"))) >= FORMAT
    assert {load_fit(path).model for path in FITS} == set(MODELS)


@pytest.mark.parametrize("path", FITS, ids=name_of)
@pytest.mark.versions
def test_a_fit_has_its_estimates_draws_and_options(path):
    fit = load_fit(path)
    with h5py.File(path) as file:
        options = json.loads(file["about"].attrs["json"])["options"]
        parts = [name for name, part in file["parts"].items() if "values" in part]
    holder = {stored: name for name, stored in SCHEMAS[fit.model].parts.items()}
    tables = {"table": fit.table} | {f"parts/{name}": getattr(fit, holder[name]) for name in parts}
    for group, table in tables.items():
        for name, values in stored(path, group).items():
            assert_array_equal(table.reset_index()[name], values)
    assert options.items() <= json.loads(fit.options.model_dump_json(by_alias=True)).items()
    assert fit.description in str(fit) and len(fit.draws) == options["draws"]


@pytest.mark.parametrize("path", FITS, ids=name_of)
def test_every_field_of_a_fit_has_a_stored_name(path):
    fit = load_fit(path)
    schema = SCHEMAS[fit.model]
    named = {*GROUPS, *ENTRIES, *schema.parts, *schema.facts, *schema.series}
    apart = {"studies", "options", "alternative", "files"}
    assert {field.name for field in fields(fit)} - named == apart
    unstored = {"table", "faults", "personal"}
    unstored |= {"measurements", "kept"} if fit.model == "markers" else set()
    assert {field.name for field in fields(fit.studies)} - {*STUDY_ENTRIES} == unstored


@pytest.mark.parametrize("path", sorted(HERE.glob(f"{FORMATS['fit']}/*.fit.nc")), ids=name_of)
def test_a_fit_is_saved_again_under_the_names_that_it_was_released_with(path, tmp_path):
    load_fit(path).save(tmp_path / "fit.nc")
    then, now = (read_groups(one, kind="fit") for one in (path, tmp_path / "fit.nc"))
    assert now.keys() == then.keys()
    for name, group in then.items():
        if "json" in group.attrs:
            assert json.loads(now[name].attrs["json"]) == json.loads(group.attrs["json"])
        else:
            assert now[name].identical(group)


def test_a_network_keeps_its_splits_under_their_released_names(tmp_path):
    fit, path = load_fit(HERE / "1/network.fit.nc"), tmp_path / "fit.nc"
    replace(fit, splits={"1_0": fit.table}).save(path)
    assert_array_equal(stored(path, "parts/split_1_0")["estimate"], fit.table["estimate"])
    assert load_fit(path).splits["1_0"].equals(fit.table)


@pytest.mark.parametrize("path", RUNS, ids=name_of)
@pytest.mark.filterwarnings("error:.*computes from the same model")
@pytest.mark.versions
def test_a_run_has_its_inputs_and_results(path):
    draws = (run := load_run(path)).draws
    run.evppi([])  # which evaluates the model, if there is one
    for name, values in (stored(path, "inputs") | stored_results(path)).items():
        assert_array_equal(draws[name], values)


@pytest.mark.parametrize("path", sorted(HERE.glob("*/model.yaml")), ids=name_of)
@pytest.mark.versions
def test_a_model_file_means_what_it_meant(path):
    draws = evaluate(load_model(path).replace(UPGRADES.get(path.parent.name, {}))).draws
    for name, then in stored_results(path.with_name("run.nc")).items():
        # A later optimiser may stop elsewhere, within its thousandth of a standard error.
        assert_allclose(draws[name], then, rtol=0, atol=0.01 * np.std(then) + 1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("path", RUNS + FITS, ids=name_of)
@pytest.mark.filterwarnings("error:.*computes from the same model")
def test_each_can_be_reported_and_used(path, tmp_path, simple):
    if path in RUNS:
        run = load_run(path)
        page = write_report(run, tmp_path).read_text("utf-8")
        changed = " ".join(re.findall(r"other numbers than were saved for (.*?)\. The", page))
        assert run.title in page
        assert set(re.findall(r"(\w+)\.csv", changed)) <= REDEFINED.get(path.parent.name, set())
        return
    fit = load_fit(path)
    test = {"evidence": "saved", "cost": 40} | ({"test": "A"} if len(fit.studies.tests) > 1 else {})
    test |= {"cutoff": 20} if "cutoff" in fit.model else {}
    test |= {"cutoff": 0} if fit.model == "markers" else {}
    saved = make_evidence(fit=path, allow_failed_diagnostics=True)
    model = simple(evidence={"saved": saved}, tests={"A": test}, settings={"draws": 100})
    assert 0.5 < evaluate(model).draws["qalys.Test"].mean() / (0.1 * 0.2) < 1  # its sensitivity


@pytest.mark.parametrize(("name", "read"), [("fit.nc", load_fit), ("run.nc", load_run)])
def test_a_newer_saved_file_is_refused(name, read, tmp_path):
    newer = FORMATS[Path(name).stem] + 1
    with h5py.File(path := shutil.copy(HERE / "1" / name, tmp_path), "r+") as file:
        file.attrs.update(dxecon_format=newer, dxecon_version="9.0")
        del file["about"]
    with pytest.raises(InputError, match=f"9.0 saved this .* format {newer}.*Upgrade dxecon"):
        read(path)


def test_a_newer_model_file_is_refused_whatever_it_holds(tmp_path):
    (tmp_path / "model.yaml").write_text(f"format: {FORMAT + 1}\nnovelty: 1\n")
    with pytest.raises(InputError, match=f"reads format {FORMAT}.*[Uu]pgrade"):
        load_model(tmp_path / "model.yaml")
