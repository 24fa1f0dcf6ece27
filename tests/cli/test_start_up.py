"""What a command imports, which is most of what a quick one costs."""

import subprocess
import sys

import pytest

WATCHED = """import sys
from dxecon.cli import main
try:
    main()
finally:
    print(*sys.modules, file=sys.stderr)"""
SAMPLERS = {"pymc", "pytensor", "nutpie", "numba", "arviz"}
SLOW = {"matplotlib", "xarray", "h5py", "scipy.special", "scipy.stats", "scipy.optimize", "joblib"}


def imported(*arguments):
    """A command's status, its errors, and the modules that it had loaded by the end."""
    command = [sys.executable, "-c", WATCHED, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8")
    errors, _, modules = done.stderr.rstrip().rpartition("\n")
    assert "dxecon.cli" in modules.split(), done.stderr
    return done.returncode, errors, set(modules.split())


def test_help_imports_no_numerical_library():
    status, _, modules = imported("--help")
    assert status == 0
    assert not modules & {"numpy", "pandas", "pydantic", *SLOW, *SAMPLERS}


@pytest.mark.parametrize(
    ("command", "right", "wrong"),
    [
        ("run", "qalys: qaly_gain", "qalys: qaly_gian"),
        pytest.param(
            "check", "healthy:\n", "healthy:\n    qaly_gian: {}\n", marks=pytest.mark.slow
        ),
        pytest.param("search", "qalys: qaly_gain", "qaly_gian: 1", marks=pytest.mark.slow),
    ],
)
def test_a_mistake_is_told_before_any_slow_import(command, right, wrong, cli, tmp_path):
    cli("new", "--out", tmp_path)
    model = tmp_path / "model.yaml"
    model.write_text(model.read_text("utf-8").replace(right, wrong), "utf-8")
    status, errors, modules = imported(command, model)
    assert status == 2 and "qaly_gian" in errors
    assert not modules & (SLOW | SAMPLERS)


@pytest.mark.parametrize("family", ["normal", "lognormal"])
def test_a_value_given_by_its_interval_does_not_slow_a_late_mistake(family, cli, tmp_path):
    cli("new", "--out", tmp_path)
    value = f"qaly_gain={family}(median=0.8, lower=0.7, upper=0.9)"
    model = tmp_path / "model.yaml"
    text = model.read_text("utf-8")
    model.write_text(text.replace("healthy:\n", "healthy:\n    refer: {}\n"), "utf-8")
    status, errors, modules = imported("run", model, "--set", value)
    assert status == 2 and "unreachable" in errors
    assert not modules & SLOW


@pytest.mark.slow
def test_a_run_whose_nuts_fit_is_cached_never_imports_pymc(cli, tmp_path):
    cli("new", "--out", tmp_path)
    options = [tmp_path / "model.yaml", "--set", "review.sampler=nuts", "--draws", 200]
    assert cli("check", *options)[0] == 0
    assert "pymc" in sys.modules
    status, errors, modules = imported("run", *options, "--out", tmp_path / "results")
    assert status == 0 and "Using the cached fit" in errors
    assert not modules & SAMPLERS
