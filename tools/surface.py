"""Print all that programs may rely on, a line each. `tests/promised.txt` is the record of it."""

import dataclasses
import inspect
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from typer.main import get_command

import dxecon
from dxecon.cli import app
from dxecon.psa.explorer import Slider
from dxecon.report.registry import gathered
from dxecon.synthesis import Fit
from dxecon.synthesis.catalogue import MODELS, family_of
from dxecon.synthesis.inputs import Options
from dxecon.synthesis.models.joint.meta import JointFit
from dxecon.synthesis.models.joint.paired_study import PairedStudy
from dxecon.synthesis.models.joint.single import PairedFit
from dxecon.synthesis.models.network.side_by_side import SideBySide

# Users get these from a function, and never build one.
RETURNED = (Slider, SideBySide, PairedStudy)
BUILT = (dxecon.Model, dxecon.psa.Explorer)


def signature(function: Callable[..., Any], skip: int = 0) -> str:
    parameters = list(inspect.signature(function).parameters.values())[skip:]
    return str(inspect.Signature([each.replace(annotation=each.empty) for each in parameters]))


def members(kind: type) -> Iterator[str]:
    fields = [f.name for f in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    for name in sorted({*dir(kind), *fields} - {*dir(Exception)}):
        if not name.startswith("_"):
            member = inspect.getattr_static(kind, name, None)
            yield name + (signature(member, 1) if inspect.isfunction(member) else "")


def names() -> Iterator[str]:
    yield from (f"dxecon.{name}" for name in dxecon.__all__)
    folder = Path(dxecon.__file__).parent
    for package in sorted(path.parent.name for path in folder.glob("*/__init__.py")):
        module = import_module(f"dxecon.{package}")
        for name in getattr(module, "__all__", ()):
            public = getattr(module, name)
            if inspect.isfunction(public) or public in BUILT:
                yield f"dxecon.{package}.{name}{signature(public)}"
            else:
                yield f"dxecon.{package}.{name}"
            if inspect.isclass(public):
                yield from (f"{name}.{member}" for member in members(public))
    for kind in RETURNED:
        yield from (f"{kind.__name__}.{member}" for member in members(kind))


def models() -> Iterator[str]:
    common = set(members(Fit))
    for model in MODELS:
        family = family_of(model)
        own = sorted(family.options.model_fields.keys() - Options.model_fields.keys())
        yield f"model {model}: methods {', '.join(family.methods)}"
        yield f"model {model}: options {', '.join(own)}"
        kinds = (JointFit, PairedFit) if model == "joint" else (family.result,)
        found = {member for kind in kinds for member in members(kind)}
        yield from (f"model {model}: Fit.{member}" for member in sorted(found - common))


def figures() -> Iterator[str]:
    for result, drawings in sorted(gathered("figures", "FIGURES").items()):
        for kind, drawing in drawings.items():
            yield f"plot {result}: {kind}{signature(drawing.draw, 2)}"


def commands() -> Iterator[str]:
    group: Any = get_command(app)
    for command in (group, *group.commands.values()):
        start = "dxecon" if command is group else f"dxecon {command.name}"
        for each in command.params:
            if each.param_type_name == "argument":
                word = each.name.upper() + "..." * (each.nargs < 0)
                yield f"{start} {word if each.required else f'[{word}]'}"
            else:
                value = "" if each.is_flag else " VALUE" + "..." * each.multiple
                yield f"{start} {', '.join(each.opts)}{value}"


def surface() -> list[str]:
    return [*names(), *models(), *figures(), *commands()]


if __name__ == "__main__":
    print(*surface(), sep="\n")
