"""The syntax of `share_in` and the other functions that count the people of a cohort or programme.

To a formula, a whole call is the name of one value, which `decision.tallies` declares.
"""

import ast
from collections.abc import Mapping
from typing import NamedTuple

from dxecon.errors import InputError
from dxecon.formulas.syntax import syntax_tree

SHARE_IN, ENTERING, YEARS_IN, COUNT_OF = "share_in", "entering", "years_in", "count_of"


class Signature(NamedTuple):
    times: int
    keyword: str  # the one that it may take
    usage: str


TALLIES = {
    SHARE_IN: Signature(1, "", "share_in(COHORT.STATE, t)"),
    ENTERING: Signature(2, "from", "entering(COHORT.STATE, t0, t1), with `from=STATE` or without"),
    YEARS_IN: Signature(2, "", "years_in(COHORT.STATE, t0, t1)"),
    COUNT_OF: Signature(
        2, "state", "count_of(PROGRAMME.TEST, t0, t1), with `state=STATE` or without"
    ),
}


class TallyCall(NamedTuple):
    function: str
    subject: str  # the cohort or programme
    what: str  # one of its states, tests or actions
    times: tuple[ast.expr, ...]
    only: str  # the state that its keyword gives, if any


def is_tally(call: ast.Call) -> bool:
    """With one argument it is not, since a lookup may have the same name."""
    named = isinstance(call.func, ast.Name) and call.func.id in TALLIES
    return named and (len(call.args) != 1 or bool(call.keywords))


def tally_name(call: ast.Call) -> str:
    """The name of its value, which is the same however the call is spaced."""
    return ast.unparse(call).replace(" ** ", "^")


def how_to_call(function: str) -> str:
    return f"write {TALLIES[function].usage}. Times are years from the start."


def read_tally(call: ast.Call) -> TallyCall:
    function = ast.unparse(call.func)
    signature, only = TALLIES[function], ""
    match call.keywords:
        case [ast.keyword(arg=key, value=ast.Name(id=state))] if key == signature.keyword:
            only = state
    match call.args:
        case [ast.Name(id=name), *times] if "." in name and len(times) == signature.times:
            if only or not call.keywords:
                subject, _, what = name.rpartition(".")
                return TallyCall(function, subject, what, tuple(times), only)
    raise InputError(f"{tally_name(call)!r}: {how_to_call(function)}")


def tallies_among(names: frozenset[str]) -> Mapping[str, TallyCall]:
    """Those of a formula's names that are such calls."""
    own = (name for name in names if name.partition("(")[0] in TALLIES and "," in name)
    trees = {name: syntax_tree(name) for name in sorted(own)}
    return {name: read_tally(tree) for name, tree in trees.items() if isinstance(tree, ast.Call)}
