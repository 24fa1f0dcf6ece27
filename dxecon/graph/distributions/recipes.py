"""A distribution as a user writes it, and as numbers."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from dxecon.errors import InputError, listed, nearest
from dxecon.formulas.formula import Formula, Reader, no_names
from dxecon.formulas.syntax import syntax_tree
from dxecon.graph.distributions.families import FAMILIES
from dxecon.graph.distributions.from_summaries import limits_of, natural_parameters, spellings
from dxecon.graph.streams import Array

# Tools disagree on the order or the meaning of these families' parameters.
_KEYWORDS_ONLY = ("gamma", "lognormal", "logitnormal")


@dataclass(frozen=True)
class Distribution:
    """A family with its natural parameters: numbers or, where they are uncertain, arrays."""

    text: str
    family: str
    parameters: Mapping[str, float | Array]

    def __str__(self) -> str:
        return self.text

    @property
    def support(self) -> tuple[float, float]:
        return FAMILIES[self.family].support(*self.parameters.values())

    def mean(self) -> Array:
        with np.errstate(all="ignore"):  # what overflows is refused by name where it is used
            return np.asarray(FAMILIES[self.family].mean(*self.parameters.values()))

    def quantile(self, u: ArrayLike) -> Array:
        with np.errstate(all="ignore"):
            return FAMILIES[self.family].quantile(np.asarray(u, float), *self.parameters.values())

    def cdf(self, x: ArrayLike) -> Array:
        inside = np.clip(np.asarray(x, float), *self.support)
        with np.errstate(all="ignore"):
            return FAMILIES[self.family].cdf(inside, *self.parameters.values())

    def logpdf(self, x: ArrayLike) -> Array:
        x, (low, high) = np.asarray(x, float), self.support
        with np.errstate(all="ignore"):
            density = FAMILIES[self.family].logpdf(x, *self.parameters.values())
        return np.where((x < low) | (x > high) | np.isnan(density), -np.inf, density)


@dataclass(frozen=True, eq=False)
class Recipe:
    """A distribution as written, whose arguments may be formulas of other values."""

    text: str
    family: str
    arguments: Mapping[str, Formula]

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset().union(*(formula.names for formula in self.arguments.values()))

    def bind(self, read: Reader) -> Distribution:
        """The distribution, where its arguments read these values."""
        return self.given([formula.evaluate(read) for formula in self.arguments.values()])

    def given(self, arguments: Sequence[Array]) -> Distribution:
        """The distribution at these values of its arguments. It needs none if they are numbers."""
        return self._from(arguments) if self.names else self._of_numbers

    @cached_property
    def _of_numbers(self) -> Distribution:
        return self._from([formula.evaluate(no_names) for formula in self.arguments.values()])

    def _from(self, arguments: Sequence[Array]) -> Distribution:
        given = dict(zip(self.arguments, arguments, strict=True))
        family = FAMILIES[self.family]
        try:
            if not all(np.isfinite(values).all() for values in given.values()):
                raise InputError("its arguments must be finite numbers")
            with np.errstate(all="ignore"):
                natural = natural_parameters(self.family, given)
            if not np.all(family.valid(*natural)) or not all(np.isfinite(x).all() for x in natural):
                raise InputError(f"it needs {family.needs}")
        except InputError as error:
            raise InputError(f"{self.text!r} is not a distribution: {error}.") from None
        # A cohort tells what changes with time by its axes, so those stay, even for one cycle.
        plain = [values.item() if values.shape == (1,) else values for values in natural]
        return Distribution(
            self.text, self.family, dict(zip(family.parameters, plain, strict=True))
        )

    def seems_by_moments(self) -> str | None:
        """A message if this is a beta whose two unnamed numbers look like a mean and its error."""
        if self.family != "beta" or self.names or "=" in self.text:
            return None
        a, b = self._of_numbers.parameters.values()
        if a >= 1 or b >= min(float(a), 0.25):
            return None
        return (
            f"{self.text} puts nearly all its draws at 0 or 1. For a mean and a standard error, "
            f"write beta(mean={a:g}, se={b:g}). Otherwise write beta(a={a:g}, b={b:g})."
        )

    def misfit(self) -> str | None:
        """A warning if the distribution that these numbers give misses their 95% limits."""
        found = self._of_numbers
        if "lower" not in self.arguments or self.family in ("uniform", "triangular"):
            return None
        given = np.hstack([self.arguments[key].evaluate(no_names) for key in ("lower", "upper")])
        with np.errstate(all="ignore"):
            limits = limits_of(self.family, *found.parameters.values())
        if np.abs(limits - given).max() <= 0.05 * (given[1] - given[0]):
            return None
        return (
            f"{self.text} has 95% limits {limits[0]:.4g} and {limits[1]:.4g}, not those given. "
            "Check the figures, or choose a family with their skew."
        )


def recipe_of(text: str, tree: ast.expr) -> Recipe | None:
    """The distribution that this parsed text is, or None if it is anything else."""
    if not (isinstance(tree, ast.Call) and isinstance(tree.func, ast.Name)):
        return None
    if (family := tree.func.id) not in FAMILIES:
        return None
    natural = FAMILIES[family].parameters
    forms = spellings(family)
    remedy = "Write " + listed(
        (f"{family}({', '.join(f'{key}=' for key in form)})" for form in forms), "or"
    )
    if tree.args and family in _KEYWORDS_ONLY:
        raise InputError(f"{text!r} needs keywords, as tools disagree on their order. {remedy}.")
    given = [
        *zip(natural, tree.args, strict=False),
        *((k.arg or "", k.value) for k in tree.keywords),
    ]
    keys = sorted(key for key, _ in given)
    if len(tree.args) > len(natural) or keys not in [sorted(form) for form in forms]:
        known = {key for form in forms for key in form}
        hint = "".join(nearest(key, known) for key in keys if key not in known)
        raise InputError(f"{text!r} does not define one distribution.{hint} {remedy}.")
    return Recipe(text, family, {key: Formula(text, value) for key, value in given})


def parse_distribution(text: str) -> Distribution:
    """A distribution whose arguments are numbers, such as a prior."""
    recipe = recipe_of(text, syntax_tree(text))
    if recipe is None:
        raise InputError(
            f"{text!r} is not a distribution.{nearest(text.partition('(')[0], FAMILIES)} "
            f"Write one like normal(0, 10); the families are {listed(FAMILIES)}."
        )
    if recipe.names:
        raise InputError(f"{text!r} uses {listed(sorted(recipe.names))}, but needs numbers here.")
    return recipe.bind(no_names)
