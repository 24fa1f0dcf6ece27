"""A draw from a distribution as a node of the graph: its quantile at a random rank."""

from dataclasses import dataclass

import numpy as np

from dxecon.graph.distributions.families import FAMILIES
from dxecon.graph.distributions.recipes import Recipe
from dxecon.graph.expressions.calculations import calculation
from dxecon.graph.expressions.nodes import Expression, Kind, NoFormulaError, Number, apply
from dxecon.graph.expressions.rows import Rows
from dxecon.graph.streams import Array, stream, uniforms
from dxecon.spec.places import Place

MAX_CELLS = 50_000_000  # of an uncertain table


@dataclass(frozen=True)
class AtMeans(Kind):
    """1 at the means, and 0 in the draws."""

    def compute(self, rows: Rows, *args: Expression) -> Array:
        return np.array([float(rows.at_means)])


@dataclass(frozen=True)
class Ranks(Kind):
    """The uniform numbers of a named stream: one for each draw, and for each of a table's keys."""

    stream: str
    keys: int = 0

    is_kept = False

    def compute(self, rows: Rows, *args: Expression) -> Array:
        before = (self.keys,) if self.keys else ()
        if rows.at_means:
            return np.full((*before, 1), 0.5)
        return uniforms(stream(rows.seed, self.stream), (*before, rows.draws))


@dataclass(frozen=True)
class Draw(Kind):
    """Its arguments are the recipe's. At the means it is the distribution's mean."""

    recipe: Recipe
    stream: str
    place: Place
    ranks: Expression | None  # in place of the stream's
    keys: int

    def compute(self, rows: Rows, *args: Expression) -> Array:
        arguments = [rows[arg] for arg in args if self.recipe.names]
        with self.place.blame():
            distribution = self.recipe.given(arguments)
        if self.ranks:
            return distribution.quantile(rows[self.ranks])
        if rows.at_means:
            return np.atleast_1d(distribution.mean())
        self.place.limit(MAX_CELLS, (self.keys, "uncertain rows"), (rows.draws, "draws"))
        return distribution.quantile(rows[Ranks(self.stream, self.keys).of()])

    def formula(self, rows: Rows, *args: Expression) -> Expression:
        family = FAMILIES[self.recipe.family]
        given = dict(zip(self.recipe.arguments, args, strict=True))
        is_quantile = self.ranks is not None and isinstance(self.ranks.kind, Number)
        if "lower" in given or family.expected is None or (self.ranks and not is_quantile):
            raise NoFormulaError("its distribution is found numerically")
        natural = dict(given)
        if "se" in given and family.from_moments:
            found = (calculation(each, given.__getitem__) for each in family.from_moments)
            natural = dict(zip(family.parameters, found, strict=True))
        elif self.recipe.family == "gamma" and "scale" in given:
            natural["rate"] = apply("/", 1, given["scale"])
        mean = given.get("mean") or calculation(family.expected, natural.__getitem__)
        natural["u"] = self.ranks or Ranks(self.stream, self.keys).of()
        drawn = calculation(family.quantile_at_u, natural.__getitem__)
        return drawn if is_quantile else apply("ifelse", AtMeans().of(), mean, drawn)
