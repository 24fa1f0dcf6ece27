"""From a table of diagnostic accuracy studies to a cost-effectiveness report."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dxecon.errors import DxeconError, DxeconWarning, FitError, InputError

if TYPE_CHECKING:
    from dxecon.decision import Model
    from dxecon.export import export_run, write_inputs
    from dxecon.loading import load_model
    from dxecon.psa import evaluate, read_psa
    from dxecon.report import plot, write_report
    from dxecon.store.runs.restore import load_run
    from dxecon.synthesis import load_fit, synthesize

__all__ = [
    "DxeconError",
    "DxeconWarning",
    "FitError",
    "InputError",
    "Model",
    "evaluate",
    "export_run",
    "load_fit",
    "load_model",
    "load_run",
    "plot",
    "read_psa",
    "synthesize",
    "write_inputs",
    "write_report",
]

_PACKAGES = ("decision", "psa", "synthesis", "report")
_HOMES = {
    "Model": "decision",
    "evaluate": "psa",
    "export_run": "export",
    "load_fit": "synthesis",
    "load_model": "loading",
    "load_run": "store.runs.restore",
    "plot": "report",
    "read_psa": "psa",
    "synthesize": "synthesis",
    "write_inputs": "export",
    "write_report": "report",
}


def __getattr__(name: str) -> Any:
    """Load each name when it is first used, so that importing dxecon stays quick."""
    if name in _PACKAGES:
        return import_module(f"dxecon.{name}")
    if name in _HOMES:
        return getattr(import_module(f"dxecon.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'dxecon' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_PACKAGES]
