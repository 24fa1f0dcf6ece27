"""A part of the model, with the values that hold there: under a `with`, or within a cohort."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from numpy.typing import ArrayLike

from dxecon.export.program.terms import Term
from dxecon.graph.named_values import Value
from dxecon.graph.scope import Scope


@dataclass(frozen=True, eq=False)
class Frame:
    means: Scope
    draws: Scope
    bound: Mapping[str, Term] = field(default_factory=dict)  # clocks, and shares of people
    changed_by: Mapping[str, str] = field(default_factory=dict)  # who replaced each value

    def under(self, replacements: Mapping[str, Value], who: str) -> "Frame":
        changed = dict.fromkeys(self.means.graph.expand(replacements), who)
        means, draws = (scope.replace(replacements) for scope in (self.means, self.draws))
        return Frame(means, draws, self.bound, {**self.changed_by, **changed})

    def before(self, name: str, outer: Value) -> "Frame":
        """The frame in which a replacement, such as `cost * 2`, reads the value it replaces."""
        means, draws = (scope.redefine({name: outer}) for scope in (self.means, self.draws))
        others = {key: who for key, who in self.changed_by.items() if key != name}
        return Frame(means, draws, self.bound, others)

    def binding(self, terms: Mapping[str, Term], draws: Mapping[str, ArrayLike]) -> "Frame":
        means = self.means.at({name: term.value for name, term in terms.items()})
        return replace(self, means=means, draws=self.draws.at(draws), bound={**self.bound, **terms})

    def basis(self, names: frozenset[str] | list[str]) -> dict[str, Value]:
        """Every value behind these, in the model's order."""
        behind = self.means.graph.behind(names)
        return {name: value for name, value in self.means.graph.values.items() if name in behind}
