"""The kinds of value that a user writes: formulas, distributions and shares of a whole."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from dxecon.errors import listed
from dxecon.formulas.formula import Formula
from dxecon.graph.distributions.recipes import Recipe
from dxecon.graph.named_values import Graph
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array, stream, uniforms
from dxecon.spec.places import Place

SUM_TOLERANCE = 1e-9
SUM_REMEDY = (
    "Draw them together with `dirichlet`, or write each as a share of what the others leave."
)


@dataclass(frozen=True)
class Computed:
    """A formula."""

    formula: Formula

    @property
    def inputs(self) -> frozenset[str]:
        return self.formula.names

    def evaluate(self, scope: Scope) -> Array:
        # Reading the inputs first keeps the stack shallow when formulas rest on formulas.
        return self.formula.evaluate({name: scope[name] for name in self.inputs}.__getitem__)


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
    node = graph.values[name].node
    if type(node) is Computed and isinstance(node.formula.tree, ast.Name):
        return [name, *chain_of_names(graph, node.formula.tree.id)]
    return [name]


@dataclass(frozen=True, eq=False)
class Drawn:
    """A distribution, drawn by its quantiles so that a changed one keeps each draw's rank."""

    recipe: Recipe
    stream: str
    place: Place
    ranks: Array | None = None  # set by an analysis, in place of the stream's

    @property
    def inputs(self) -> frozenset[str]:
        return self.recipe.names

    def evaluate(self, scope: Scope) -> Array:
        arguments = {name: scope[name] for name in self.inputs}
        with self.place.blame():
            distribution = self.recipe.bind(arguments.__getitem__)
        if self.ranks is not None:
            return distribution.quantile(self.ranks)
        if scope.rows.at_means:
            return np.atleast_1d(distribution.mean())
        ranks = uniforms(stream(scope.rows.seed, self.stream), scope.rows.draws)
        return distribution.quantile(ranks)


@dataclass(frozen=True)
class Unbound:
    """A name that has a value only in some part of the model."""

    message: str
    place: Place
    inputs: frozenset[str] = frozenset()

    def evaluate(self, scope: Scope) -> Array:
        raise self.place.error(self.message)


@dataclass(frozen=True)
class Partition:
    """Probabilities that must sum to one: the name of each one's value, by its label."""

    names: dict[str, str]
    place: Place

    def evaluate(self, scope: Scope) -> list[Array]:
        shares = [scope[name] for name in self.names.values()]
        whole = np.asarray(sum(shares))
        if (wrong := np.abs(whole - 1) > SUM_TOLERANCE).any():
            remedy = "Correct them" if whole.size == 1 else SUM_REMEDY.removesuffix(".")
            raise self.place.error(
                f"{listed(self.names)} must sum to 1, but sum to {whole[wrong][0]:.10g}"
                f"{' and the like' if whole.size > 1 else ''}{scope.extent(wrong)}. "
                f"{remedy}, or write `rest` for one of them."
            )
        return shares
