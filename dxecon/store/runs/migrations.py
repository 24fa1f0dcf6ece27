"""A run.nc of an earlier format, brought up to date so that its model means what it meant then."""

import ast
import json
import math
import re
from collections.abc import Callable
from typing import Any

from dxecon.errors import InputError
from dxecon.formulas.syntax import syntax_tree
from dxecon.store.files.netcdf import Groups

# How many standard deviations lie between the 95% limits of each.
_WIDTHS = {"uniform": 0.95 * 2 * math.sqrt(3), "triangular": 2 * math.sqrt(6) * (1 - 0.05**0.5)}
_BY_LIMITS = re.compile(r"\s*(uniform|triangular)\s*\(.*\blower\s*=", re.DOTALL)


def _from_format_1(groups: Groups) -> Groups:
    """Write out three defaults of format 1, and list under `outdated` those that matter."""
    about = {key: json.loads(text) for key, text in groups["about"].attrs.items()}
    if "model" not in about:
        return groups
    outdated = []
    for name, chain in (about["model"].get("markov") or {}).items():
        if "counting" not in chain:
            chain["counting"] = "trapezoid"
            if re.search(r'"(rate|survival)":', json.dumps(chain)):
                outdated.append(
                    f"The Markov model {name} was counted by the trapezoid rule, where a new run "
                    "follows its rates in continuous time."
                )
    written = [about["model"], about["replaced"]]
    about["model"], about["replaced"] = restated = _with_limits_restated(written)
    if restated != written:
        outdated.append(
            "The `lower` and `upper` of a uniform or triangular distribution were taken as 95% "
            "limits, where a new run takes them as its ends."
        )
    about |= {"first_format": 1, "outdated": outdated}
    attributes = {key: json.dumps(value) for key, value in about.items()}
    return {**groups, "about": groups["about"].with_attrs(**attributes)}


def _with_limits_restated(part: Any) -> Any:
    """Any part of a model, with each such distribution written by its mean and standard error."""
    if isinstance(part, dict):
        return {key: _with_limits_restated(item) for key, item in part.items()}
    if isinstance(part, list):
        return [_with_limits_restated(item) for item in part]
    if not (isinstance(part, str) and (found := _BY_LIMITS.match(part))):
        return part
    try:
        call = syntax_tree(part)
    except InputError:
        return part  # it is a label or a source
    given = {key.arg: f"({ast.unparse(key.value)})" for key in getattr(call, "keywords", ())}
    if not {"lower", "upper"} <= given.keys():
        return part
    family, lower, upper = found[1], given["lower"], given["upper"]
    centre = given.get("median") or given.get("mean") or f"({lower} + {upper}) / 2"
    return f"{family}(mean={centre}, se=({upper} - {lower}) / {_WIDTHS[family]!r})"


# By the format that each starts from.
MIGRATIONS: dict[int, Callable[[Groups], Groups]] = {1: _from_format_1}
