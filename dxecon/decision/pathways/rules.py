"""Rules such as `A or (B and not C)` and `at_least(2, A, B, C)`."""

import ast
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from dxecon.decision.testing.tests import POSITIVE, Test
from dxecon.errors import InputError, listed
from dxecon.formulas.syntax import syntax_tree
from dxecon.spec.places import Place

_WORDS = ("and", "or", "not")


@dataclass(frozen=True)
class Shows:
    test: str
    result: str


@dataclass(frozen=True)
class Not:
    part: "Condition"


@dataclass(frozen=True)
class AtLeast:
    """`or` is at least one of its parts, and `and` is all of them."""

    count: int
    parts: tuple["Condition", ...]


Condition = Shows | Not | AtLeast


def tests_in(condition: Condition) -> Iterator[str]:
    match condition:
        case Shows():
            yield condition.test
        case Not():
            yield from tests_in(condition.part)
        case AtLeast():
            for part in condition.parts:
                yield from tests_in(part)


def parse_rule(text: str, tests: Mapping[str, Test], place: Place) -> Condition:
    def unreadable() -> InputError:
        return place.error(
            f"{text!r} is not a rule. Join tests with `and`, `or`, `not` and brackets, or write "
            "at_least(2, A, B, C) or majority(A, B, C)."
        )

    def read(node: ast.expr) -> Condition:
        match node:
            case ast.Name(id=name):
                return _shows(name, tests, place)
            case ast.UnaryOp(op=ast.Not()):
                return Not(read(node.operand))
            case ast.BoolOp(values=parts):
                count = len(parts) if isinstance(node.op, ast.And) else 1
            case ast.Call(func=ast.Name(id="majority"), args=[_, *_] as parts, keywords=[]):
                count = len(parts) // 2 + 1
            case ast.Call(
                func=ast.Name(id="at_least"),
                args=[ast.Constant(int() as count), *parts],
                keywords=[],
            ):
                if not 1 <= count <= len(parts):
                    raise place.error(f"in {text!r}, the count must be from 1 to {len(parts)}.")
            case _:
                raise unreadable()
        return AtLeast(count, tuple(read(part) for part in parts))

    # The literature writes AND and OR in capitals.
    lowered = re.sub(r"\b(AND|OR|NOT)\b", lambda m: m[0] if m[0] in tests else m[0].lower(), text)
    try:
        tree = syntax_tree(lowered, keep=_WORDS)
    except InputError:
        raise unreadable() from None
    return read(tree)


def _shows(word: str, tests: Mapping[str, Test], place: Place) -> Shows:
    name, _, result = word.partition(".")
    test = tests[place.choose(name, tests, "test")]
    if not result and POSITIVE not in test.results:
        choices = listed((f"{name}.{result}" for result in test.results), "or")
        raise place.error(f"{name} has no result `positive`, so say which one counts: {choices}.")
    return Shows(name, place.choose(result or POSITIVE, test.all_results, f"result of {name}"))
