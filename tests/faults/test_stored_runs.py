"""A run of format 1 opens whole, even where its model would now stop or give other results."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from dxecon import DxeconWarning, InputError, evaluate, load_model, load_run

STORED = Path(__file__).parent / "stored"
FAULTY = STORED / "every_fault.run.nc"


def stored(path, group):
    with xr.open_datatree(path, engine="h5netcdf") as tree:
        return tree[group].to_dataset().load()


def numbers(path, table):
    group = stored(path, f"tables/{table}")
    return pd.DataFrame(group["values"].to_numpy(), columns=group["column"].to_numpy())


def opened(path):
    with pytest.warns(DxeconWarning) as said:
        (run := load_run(path)).deterministic()
    return run, " ".join(str(warning.message) for warning in said)


def test_it_opens_with_its_own_results_and_says_why_to_run_it_again():
    run, said = opened(FAULTY)
    assert_array_equal(run.draws[["cost.Old", "cost.New"]].T, stored(FAULTY, "results")["cost"])
    assert_allclose(run.scenarios().table["cost"], numbers(FAULTY, "scenarios")["cost"], rtol=1e-9)
    assert "computes from the same model" not in said
    for reason in ("healthy.treat", "cancel", "same rank", "trapezoid", "95% limits", "Half years"):
        assert reason in said


def test_its_model_is_not_run_anew():
    for model in (opened(FAULTY)[0].model, load_model(STORED / "every_fault.yaml")):
        with pytest.raises(InputError):
            evaluate(model)


def test_results_of_a_mended_clock_stay_as_stored_and_are_said_to_differ():
    run, said = opened(STORED / "four_months.run.nc")
    assert run.draws["cost.Everybody"].round(6).unique().tolist() == [5_000]
    assert "the cost of Everybody by up to 1,000" in said


@pytest.mark.slow
def test_it_can_be_reported_and_exported_and_then_opened_again(cli, tmp_path):
    (folder := tmp_path / "results").mkdir()
    shutil.copy(FAULTY, folder / "run.nc")
    assert cli("report", folder, "--out", again := tmp_path / "again")[0] == 0
    assert "should be run again" in (again / "report.html").read_text("utf-8")
    assert opened(again)[1].count("same rank") == opened(FAULTY)[1].count("same rank")
    assert "computes from the same model" not in opened(again)[1]
    for name in ("model.xlsx", "model.R", "report.docx"):
        assert cli("export", folder, "--out", tmp_path / name)[0] == 0
    assert "should be run again" in (tmp_path / "model.R").read_text("utf-8").replace("\n# ", " ")
    assert cli("compare", folder, again, "--out", tmp_path / "compared")[0] == 0
