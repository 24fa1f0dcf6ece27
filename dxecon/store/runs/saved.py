"""Results that were read from a run.nc."""

from pathlib import Path

from dxecon.psa.run import PSA
from dxecon.psa.simulation import Simulation
from dxecon.store.files.netcdf import Groups
from dxecon.store.runs.schema import About


class SavedPSA(PSA):
    """A `PSA` with the file that it came from. Nothing that is derived from it is one."""

    def __init__(self, simulation: Simulation, path: Path, about: About, groups: Groups) -> None:
        self.simulation = simulation
        self.path, self.about, self.groups = path, about, groups

    @property
    def alert(self) -> str:
        """Why this version of dxecon would give other results, or none, if it would."""
        return ""
