"""The probability of disease as a clinician can know it.

A rule that read each draw's own prevalence and accuracy would have perfect information for nothing.
So it reads the probability with every uncertain input at its mean, and is the same in all draws.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from dxecon.decision.people import InState, People
from dxecon.graph.checked import Named
from dxecon.graph.definitions import Fixed
from dxecon.graph.distributions.random_draws import Draw
from dxecon.graph.expressions.nodes import (
    DRAW,
    Expression,
    Kind,
    Labelled,
    add_up,
    apply,
)
from dxecon.graph.expressions.rows import ROUNDING, Rows
from dxecon.graph.expressions.substitution import Given, given
from dxecon.graph.named_values import Value
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.spec.places import Place

HEADING = "Probabilities that a rule reads"
NOBODY = 1e-300


@dataclass(frozen=True)
class Threshold:
    """The definition of a rule's threshold, which rests on who is tested as the rule does."""

    name: str
    inputs: frozenset[str]

    def expression(self, scope: Scope) -> Expression:
        return scope.expression(self.name)


@dataclass(frozen=True)
class AtTheMeans(Kind):
    """Its argument with each input at its mean, in every draw."""

    def axes(self, of_arguments: frozenset[str]) -> frozenset[str]:
        return of_arguments - {DRAW}

    def compute(self, rows: Rows, *args: Expression) -> Array:
        return (rows if rows.at_means else rows.means())[args[0]]


@dataclass
class _Unseen:
    """Takes out of a node any draws that an analysis has put in, as a tornado does."""

    scope: Scope
    _made: dict[Expression, Expression] = field(default_factory=dict)

    def __call__(self, node: Expression) -> Expression:
        if node not in self._made:
            self._made[node] = self._instead(node) or node.kind.of(*map(self, node.args))
        return self._made[node]

    def _instead(self, node: Expression) -> Expression | None:
        kind, rows = node.kind, self.scope.rows
        if isinstance(kind, Given) and not rows.at_means and kind.values.shape[-1] == rows.draws:
            return given(kind.values.mean(axis=-1, keepdims=True))
        if not (isinstance(kind, Named) and kind.value.random):
            return None
        (body,) = node.args
        if isinstance(body.kind, Draw):
            return kind.of(replace(body.kind, ranks=None).of(*map(self, body.args)))
        return self.scope.outermost.expression(kind.name) if isinstance(body.kind, Given) else None


def as_known(name: str, node: Expression, scope: Scope, place: Place) -> Expression:
    """A value as it can be known when the decision is made. An export calls it `name`."""
    node = _Unseen(scope)(node)
    if DRAW not in node.axes:
        return Labelled(name, HEADING).of(node)
    known = Labelled(name, HEADING).of(AtTheMeans().of(node))
    return Named(name, Value(Fixed(known), place), None).of(known)


def probability_of(
    states: Iterable[str], people: People, prior: Expression, likelihoods: Sequence[Expression]
) -> Expression:
    """Bayes' theorem. The likelihoods, which are by true state, are summed over kinds of people."""
    here = prior * add_up(likelihoods)
    shares = {state: InState(at).of(here) for at, state in enumerate(people.states)}
    return add_up(shares[state] for state in states) / apply("max", add_up(shares.values()), NOBODY)


def reaches(probability: Expression, threshold: Expression) -> Expression:
    """1 if it is the threshold or more, but for rounding, and else 0."""
    return apply(">=", probability, threshold - ROUNDING)
