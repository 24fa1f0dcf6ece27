"""The ways in which a value is written: numbers, formulas, distributions and shares of a whole."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from dxecon.errors import listed
from dxecon.formulas.formula import Formula
from dxecon.graph.distributions.random_draws import Draw
from dxecon.graph.distributions.recipes import Recipe
from dxecon.graph.expressions.calculations import calculation
from dxecon.graph.expressions.nodes import Expression, Number, Read
from dxecon.graph.expressions.rows import Values, in_draws
from dxecon.graph.expressions.substitution import Variable, given
from dxecon.graph.named_values import Graph
from dxecon.graph.streams import Array
from dxecon.spec.places import Place

SUM_TOLERANCE = 1e-9
SUM_REMEDY = (
    "Draw them together with `dirichlet`, or write each as a share of what the others leave."
)


@dataclass(frozen=True, eq=False)
class Fixed:
    """A node that is the same in every scope: as a rule a number, or one for each row."""

    node: Expression
    inputs: frozenset[str] = frozenset()

    @property
    def number(self) -> float:
        """The number that it is, or NaN if it is anything else."""
        return self.node.kind.number if isinstance(self.node.kind, Number) else np.nan

    def expression(self, scope: Values) -> Expression:
        return self.node


def fixed(numbers: ArrayLike) -> Fixed:
    return Fixed(given(numbers))


@dataclass(frozen=True, eq=False)
class Computed:
    """A formula."""

    formula: Formula

    @property
    def inputs(self) -> frozenset[str]:
        return self.formula.names

    def expression(self, scope: Values) -> Expression:
        return calculation(self.formula, scope.expression)


@dataclass(frozen=True, eq=False)
class Scaled(Computed):
    """An amount that the user wrote, times what the settings give."""

    amount: str


def scaled(amount: str, times: str, over: str = "") -> Scaled:
    """Any text can be a name here."""
    tree = ast.BinOp(ast.Name(amount), ast.Mult(), ast.Name(times))
    if over:
        tree = ast.BinOp(tree, ast.Div(), ast.Name(over))
    return Scaled(Formula(ast.unparse(tree), tree), amount)


def total(names: Iterable[str], *, taken_from: float | None = None) -> Computed:
    """The sum of values, or what they leave of a number. Any text can be a name here."""
    terms: list[ast.expr] = [ast.Name(name) for name in names] or [ast.Constant(0)]
    while len(terms) > 1:  # in pairs, so that a long sum makes a shallow tree
        pairs = [ast.BinOp(a, ast.Add(), b) for a, b in zip(terms[::2], terms[1::2], strict=False)]
        terms = [*pairs, *terms[2 * len(pairs) :]]
    tree = terms[0]
    if taken_from is not None:
        tree = ast.BinOp(ast.Constant(taken_from), ast.Sub(), tree)
    return Computed(Formula(ast.unparse(tree), tree))


def alias(name: str) -> Computed:
    return total([name])


def chain_of_names(graph: Graph, name: str) -> list[str]:
    """This value and, for as long as one merely names another, that other."""
    written = graph.values[name].definition
    if type(written) is Computed and isinstance(written.formula.tree, ast.Name):
        return [name, *chain_of_names(graph, written.formula.tree.id)]
    return [name]


@dataclass(frozen=True, eq=False)
class Drawn:
    """A distribution, drawn by its quantiles so that a changed one keeps each draw's rank."""

    recipe: Recipe
    stream: str
    place: Place
    ranks: Expression | None = None  # set by an analysis, in place of the stream's

    @property
    def inputs(self) -> frozenset[str]:
        return self.recipe.names

    def expression(self, scope: Values) -> Expression:
        return self.reading(scope.expression)

    def reading(self, read: Read, keys: int = 0) -> Expression:
        """Its node. In a table, each of that many `keys` is drawn apart."""
        arguments = [calculation(formula, read) for formula in self.recipe.arguments.values()]
        return Draw(self.recipe, self.stream, self.place, self.ranks, keys).of(*arguments)


class Unbound(Fixed):
    """A name that has a value only in some part of the model."""

    def __init__(self, name: str, message: str, place: Place, inputs: Iterable[str] = ()) -> None:
        super().__init__(Variable(name, f"{place}: {message}").of(), frozenset(inputs))


@dataclass(frozen=True)
class Partition:
    """Probabilities that must sum to one: the name of each one's value, by its label."""

    names: dict[str, str]
    place: Place

    def evaluate(self, scope: Values) -> list[Array]:
        shares = [scope[name] for name in self.names.values()]
        whole = np.asarray(sum(shares))
        if (wrong := np.abs(whole - 1) > SUM_TOLERANCE).any():
            remedy = "Correct them" if whole.size == 1 else SUM_REMEDY.removesuffix(".")
            raise self.place.error(
                f"{listed(self.names)} must sum to 1, but sum to {whole[wrong][0]:.10g}"
                f"{' and the like' if whole.size > 1 else ''}{in_draws(wrong)}. "
                f"{remedy}, or write `rest` for one of them."
            )
        return shares
