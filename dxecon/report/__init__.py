"""Figures, tables and the HTML report."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dxecon.report.comparison import compare_runs
    from dxecon.report.plotting import plot
    from dxecon.report.verdicts import verdict
    from dxecon.report.write import write_report

__all__ = ["compare_runs", "plot", "verdict", "write_report"]

_HOMES = dict(zip(__all__, ["comparison", "plotting", "verdicts", "write"], strict=True))


def __getattr__(name: str) -> Any:
    """Load each name when it is first used, so that a run's table need not wait for matplotlib."""
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
