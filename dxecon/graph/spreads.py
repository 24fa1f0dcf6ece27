"""A value that differs between people, as a trait with a level for each of a few values.

A distribution is averaged over by Gaussian quadrature. With z the points of the Gauss-Hermite rule,
the values are its quantiles at Phi(z), which is exact for a polynomial of degree 2 n - 1 in a
normal value. A uniform takes the Gauss-Legendre rule. The points are formulas of the distribution's
parameters and the shares are fixed, so any analysis may move those parameters.
"""

import ast
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from dxecon.formulas.formula import Formula
from dxecon.formulas.syntax import syntax_tree
from dxecon.graph.declare import Declarations, read_value
from dxecon.graph.definitions import Computed, Drawn, Partition, Unbound, fixed
from dxecon.graph.distributions.recipes import Recipe, recipe_of
from dxecon.graph.expressions.nodes import Expression, apply, as_expression
from dxecon.graph.expressions.rows import Values
from dxecon.graph.named_values import Range, Value
from dxecon.graph.streams import Array
from dxecon.graph.traits import Cases, level_name
from dxecon.spec.places import Place
from dxecon.spec.sections.spreads import BETWEEN_PEOPLE, UNCERTAIN, PersonalValue, SpreadSpec
from dxecon.special import ndtr

FEW = 0.01  # a point that stands for fewer people than this is taken as 0 if it falls below
_NOT_NEGATIVE = Range(
    0, np.inf, "Give a distribution that stays above 0, such as gamma(mean=, se=) or triangular."
)


@dataclass(frozen=True)
class Spread(Partition):
    """The trait that is made of such a value."""

    value: str  # that value's name
    is_listed: bool  # or else its levels are the points of a distribution


@dataclass(frozen=True, eq=False)
class _Quantile:
    """A distribution's value at one rank."""

    drawn: Drawn
    is_far_out: bool

    @property
    def inputs(self) -> frozenset[str]:
        return self.drawn.inputs

    def expression(self, scope: Values) -> Expression:
        node = self.drawn.expression(scope)
        return apply("max", node, 0) if self.is_far_out else node


def declare_personal(
    name: str, spec: PersonalValue, place: Place, values: Declarations, what: str
) -> str:
    """Declare a value that may differ between people, and return its name.

    `what` is the value in words, such as "starting age". It names the trait.
    """
    if not isinstance(spec, SpreadSpec):
        return values.value(name, spec, place)
    if spec.uncertain is not None:
        value = read_value(spec.uncertain, place / UNCERTAIN, stream=name)
        label, source = spec.label or value.label, spec.source or value.source
        return values.add(name, replace(value, label=label, source=source))
    where, given = place / BETWEEN_PEOPLE, spec.between_people
    assert given is not None
    if isinstance(given, str):
        recipe = _with_parameters_named(name, given, where, values, spec.source)
        cases, shares = _points(name, recipe, spec.points, where, values)
        text = f"{recipe.text} between people"
    else:
        shares = values.partition(f"{name}.{BETWEEN_PEOPLE}", given, where).names
        cases = {key: Value(fixed(_listed(key, where / key)), where / key) for key in shares}
        text = "as listed, between people"
    trait = f"{what} ({name})" if what in values.traits else what
    why = f"this needs one value for everyone, but reads {name}, which differs between people."
    level = Unbound(level_name(trait), why, where, shares.values())
    values.derive(level_name(trait), level, where)
    values.traits[trait] = Spread(shares, where, name, is_listed=not isinstance(given, str))
    whole = Value(Cases(trait, cases), where, text, spec.label, spec.source)
    return values.add(name, whole, _NOT_NEGATIVE)


def is_said_to_be_uncertain(value: Value, key: str) -> bool:
    """Whether the value of this key was written under `uncertain`."""
    keys = value.place.keys
    return (key, UNCERTAIN) in pairwise(keys)


def _listed(key: str, place: Place) -> float:
    try:
        number = float(key)
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise place.error(
            f"{key!r} is not a number of years. Give one number for each group of people, such as "
            "the middle of a band, with their share: {50: 0.3, 60: 0.4, 70: rest}."
        )
    return number


def _with_parameters_named(
    name: str, written: str, place: Place, values: Declarations, source: str
) -> Recipe:
    """The distribution, with each of its parameters as a value such as `NAME.mean`."""
    text = " ".join(written.split())
    with place.blame():
        recipe = recipe_of(text, syntax_tree(text))
    if recipe is None:
        raise place.error(
            f"{text!r} is not a distribution. Write one here, such as normal(60, 10), whose "
            "arguments may be parameters; or list the share at each value: {50: 0.3, 60: rest}."
        )
    arguments = {}
    for key, formula in recipe.arguments.items():
        own = Value(Computed(formula), place, ast.unparse(formula.tree), source=source)
        arguments[key] = Formula(text, ast.Name(values.add(f"{name}.{key}", own)))
    return replace(recipe, arguments=arguments)


def _points(
    name: str, recipe: Recipe, count: int, place: Place, values: Declarations
) -> tuple[Mapping[str, Value], dict[str, str]]:
    """By level: its value, and the name of its share."""
    cases, shares = {}, {}
    for at, (rank, share) in enumerate(zip(*_rule(recipe.family, count), strict=True), 1):
        level, drawn = f"point {at}", Drawn(recipe, name, place, as_expression(rank))
        text = f"centile {100 * rank:.4g}, for {100 * share:.3g}% of people"
        cases[level] = Value(_Quantile(drawn, is_far_out=share < FEW), place, text)
        shares[level] = values.add(f"{name}.share at {level}", Value(fixed(share), place))
    return cases, shares


def _rule(family: str, count: int) -> tuple[Array, Array]:
    """The rank of each point, and the share of people that it stands for."""
    if family == "uniform":
        points, weights = np.polynomial.legendre.leggauss(count)
        return (points + 1) / 2, weights / weights.sum()
    points, weights = np.polynomial.hermite_e.hermegauss(count)
    kept = weights > 1e-7 * weights.sum()  # further out, a point is nobody at an impossible age
    return ndtr(points[kept]), weights[kept] / weights[kept].sum()
