"""What a ledger's entries come from: tests, steps of a pathway, and the outcomes of actions."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

from dxecon.decision.markov.trace import MEASURES
from dxecon.decision.pathways.payoffs import Payoff
from dxecon.decision.pathways.tree import Leaf, Step, Tree
from dxecon.decision.people import in_each_state
from dxecon.decision.testing.tests import Test
from dxecon.decision.varying import pick
from dxecon.graph.declare import categories
from dxecon.graph.expressions.nodes import Expression, Labelled, as_expression
from dxecon.graph.scope import Scope
from dxecon.spec.sections.by import TRUE_STATE

TEST, STEP, ACTION = "test", "step", "action"
PAYOFFS = "What tests, steps and outcomes cost and give"
WORDS = {"cost": "Cost", "qalys": "QALYs", "life_years": "Life years"}


@dataclass(frozen=True, eq=False)
class Source:
    kind: str  # TEST, STEP or ACTION
    name: str
    payoffs: Mapping[str, Payoff | None]  # by true state; an action may have none in some
    watched: Collection[str] = ()  # the tests whose results so far matter to it

    @property
    def stage(self) -> str:
        """What a breakdown calls it."""
        return next(payoff.stage for payoff in self.payoffs.values() if payoff)

    def parts(self, scope: Scope) -> dict[tuple[str, str], Expression]:
        """Its cost and QALYs for one person in each state, by measure and category."""
        costs = [categories(scope.graph, name) if name else {} for name in self._names["cost"]]
        found = {("qalys", ""): self.amount("qalys", scope)}
        for category in dict.fromkeys(category for parts in costs for category in parts):
            names = (parts.get(category) for parts in costs)
            amounts = [scope.expression(name) if name else as_expression(0) for name in names]
            found["cost", category] = in_each_state(amounts)
        return found

    def amount(self, measure: str, scope: Scope) -> Expression:
        """What it adds of a measure, for one person in each state."""
        names = self._names[measure]

        def find(owner: Scope) -> Expression:
            amounts = [owner.expression(name) if name else as_expression(0) for name in names]
            return Labelled(f"{WORDS[measure]} of {self.name}", PAYOFFS).of(in_each_state(amounts))

        return scope.remember((self.name, measure, names), filter(None, names), find)

    @cached_property
    def _names(self) -> dict[str, tuple[str | None, ...]]:
        return {
            measure: tuple(
                pick(getattr(payoff, measure), {TRUE_STATE: state}) if payoff else None
                for state, payoff in self.payoffs.items()
            )
            for measure in MEASURES
        }


class Sources:
    """Those of a model's strategies, or of a programme's rounds.

    `watched` gives, from a source's name, the tests whose earlier results matter to it.
    """

    def __init__(
        self,
        tests: Mapping[str, Test],
        actions: Mapping[str, Mapping[str, Payoff | None]],
        states: tuple[str, ...],
        watched: Callable[[str], Collection[str]],
    ) -> None:
        self._states, self._watched, self._steps = states, watched, dict[Payoff, Source]()
        self.tests = {
            name: Source(TEST, name, dict.fromkeys(states, test.payoff), watched(name))
            for name, test in tests.items()
        }
        self.actions = {
            name: Source(ACTION, name, own, watched(name)) for name, own in actions.items()
        }

    def at(self, node: Tree) -> list[Source]:
        """What everyone who reaches this node bears."""
        if isinstance(node, Leaf):
            return [self.actions[node.action]]
        if not isinstance(node, Step):
            return []
        tests = [self.tests[test] for test in node.tests]
        if not (payoff := node.payoff):
            return tests
        own = Source(STEP, payoff.stage, dict.fromkeys(self._states, payoff), self._watched(""))
        return [self._steps.setdefault(payoff, own), *tests]
