"""Which kind of sheet each cohort has."""

from dxecon.export.cells.cycles import CohortSheets

__all__ = ["CohortSheets"]
