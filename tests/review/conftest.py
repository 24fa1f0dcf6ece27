import pytest

from dxecon.store.files.netcdf import write_groups
from dxecon.store.runs.archive import run_groups


@pytest.fixture
def save(tmp_path):
    """Write a run.nc alone, which is far quicker than a whole report."""

    def write(run, folder="results"):
        out = tmp_path / folder
        out.mkdir(exist_ok=True)
        write_groups(out / "run.nc", run_groups(run, {}, out), kind="run")
        return out

    return write


@pytest.fixture
def no_fitting(monkeypatch):
    """Call it to make any later fit, cached or new, an error."""

    def refuse(*arguments, **options):
        raise AssertionError("a fit was asked for")

    return lambda: monkeypatch.setattr("dxecon.synthesis.fitting.cached_fit", refuse)
