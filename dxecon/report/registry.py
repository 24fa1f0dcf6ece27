"""How a result finds its figures and its part of a report: each module lists its own."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pkgutil import walk_packages
from typing import Any

from dxecon.report.figures.style import WIDTH


@dataclass(frozen=True)
class Drawing:
    """An entry of a figure module's FIGURES: by a result's `kind`, then by name, default first."""

    draw: Callable[..., None]  # of the result, the axes and any options
    size: tuple[float, float] | Callable[..., tuple[float, float]] = (WIDTH, 4.2)


@cache
def gathered(folder: str, name: str) -> dict[str, Any]:
    """The dictionaries of this name in all the modules under `figures` or `sections`, as one."""
    package = import_module(f"dxecon.report.{folder}")
    found = walk_packages(package.__path__, f"{package.__name__}.")
    modules = (import_module(module.name) for module in found)
    return {key: entry for module in modules for key, entry in getattr(module, name, {}).items()}
