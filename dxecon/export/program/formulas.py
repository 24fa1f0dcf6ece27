"""Formulas as terms: a model file's own, and those of its distributions and survival curves."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from dxecon.export.program.terms import InexpressibleError, Number, Term, chance_of, log, logit, op
from dxecon.formulas.formula import Formula
from dxecon.graph.distributions.families import FAMILIES

Read = Callable[..., Term]  # from a value's name, or a lookup's name and its argument

# These leave out a factor of 1 and the like, or guard against what a spreadsheet cannot take.
_WITH_CARE: dict[str, Callable[..., Term]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": operator.pow,
    "log": log,
    "logit": logit,
    "probability": lambda rate, years: chance_of(rate * years),
}


@dataclass(frozen=True)
class _Terms:
    read: Read

    def number(self, value: float) -> Term:
        return Number(value)

    def named(self, name: str) -> Term:
        return self.read(name)

    def looked_up(self, name: str, key: Term) -> Term:
        return self.read(name, key)

    def apply(self, operation: str, *arguments: Term) -> Term:
        if operation in _WITH_CARE:
            return _WITH_CARE[operation](*arguments)
        return op(operation, *arguments)


def as_term(formula: Formula, read: Read) -> Term:
    return formula.interpret(_Terms(read))


def mean_and_quantile(name: str, given: Mapping[str, Term], u: Term) -> tuple[Term, Term]:
    """Of the distribution that has these arguments, at the random number `u`."""
    family, natural = FAMILIES[name], dict(given)
    if "lower" in given or family.expected is None:
        raise InexpressibleError("its distribution is found numerically")
    if "se" in given and family.from_moments:
        found = (as_term(each, given.__getitem__) for each in family.from_moments)
        natural = dict(zip(family.parameters, found, strict=True))
    elif name == "gamma" and "scale" in given:
        natural["rate"] = 1 / given["scale"]
    mean = given.get("mean") or as_term(family.expected, natural.__getitem__)
    return mean, as_term(family.quantile_at_u, (natural | {"u": u}).__getitem__)
