"""What the package hands a program is typed: no `Any` in a model's keys or a public result."""

import inspect
from collections.abc import Callable
from functools import cached_property
from importlib import import_module
from pkgutil import walk_packages
from typing import Any, ForwardRef, get_args, get_origin

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypeAliasType

import dxecon
from dxecon.spec.model import ModelFile
from dxecon.spec.records import Record
from dxecon.synthesis import Fit, models

PACKAGES = [dxecon, *(import_module(f"dxecon.{name}") for name in dxecon._PACKAGES)]
for module in walk_packages(models.__path__, f"{models.__name__}."):  # each has its keys and fit
    import_module(module.name)


def holds_any(hint, seen=()):
    """Through unions, containers and aliases, though not into the fields of other classes."""
    if isinstance(hint, ForwardRef | str):
        return "Any" in str(hint).replace("AnyText", "")
    if any(hint is earlier for earlier in seen):
        return False
    if get_origin(hint) is np.ndarray:  # numpy's own name for an array has Any in its shape
        return holds_any(get_args(hint)[-1])
    parts = hint if isinstance(hint, list) else get_args(hint)
    aliased = [hint.__value__] if hasattr(hint, "__value__") else []
    return hint is Any or any(holds_any(part, (*seen, hint)) for part in (*parts, *aliased))


def family(kind):
    """A class and each of the package's own that derives from it."""
    own = (sub for sub in kind.__subclasses__() if sub.__module__.startswith("dxecon."))
    return {kind}.union(*map(family, own))


def results(name, member):
    """The annotation of what a function returns, or of all that a class offers."""
    if inspect.isclass(member):
        for base in (base for base in member.__mro__ if base.__module__.startswith("dxecon.")):
            offered = {key: own for key, own in vars(base).items() if not key.startswith("_")}
            for key, own in offered.items():
                if not inspect.isclass(own):
                    yield from results(f"{base.__name__}.{key}", own)
            for key, hint in inspect.get_annotations(base).items():
                if not key.startswith("_"):
                    yield f"{base.__name__}.{key}", hint
    elif isinstance(member, property | cached_property):
        yield from results(name, member.fget if isinstance(member, property) else member.func)
    elif inspect.isfunction(function := inspect.unwrap(member)):
        yield name, inspect.get_annotations(function).get("return", Any)


def test_any_is_found_however_deep_it_lies():
    assert holds_any(dict[str, list[Any] | None]) and holds_any(Callable[[Any], int])
    assert holds_any(TypeAliasType("Alias", list[Any])) and holds_any("list[Any]")
    assert not holds_any(dict[str, object]) and not holds_any(NDArray[np.float64])


def test_no_key_of_a_model_is_any():
    records = family(Record)
    assert ModelFile in records
    hints = {
        f"{record.__name__}.{name}": field.annotation
        for record in records
        for name, field in record.model_fields.items()
    }
    assert [name for name, hint in hints.items() if holds_any(hint)] == []


def test_no_public_result_is_any():
    public = {name: getattr(package, name) for package in PACKAGES for name in package.__all__}
    public |= {kind.__name__: kind for kind in family(Fit)}
    hints = {full: hint for name, own in public.items() for full, hint in results(name, own)}
    assert {"evaluate", "Model.replace", "Result.table", "CutoffFit.curve"} <= hints.keys()
    assert [name for name, hint in hints.items() if holds_any(hint)] == []
