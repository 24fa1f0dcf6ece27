"""What a ledger's entries come from: tests, steps of a pathway, and the outcomes of actions."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from dxecon.decision.markov.trace import MEASURES
from dxecon.decision.pathways.payoffs import Outcomes, Payoff
from dxecon.decision.pathways.tree import Leaf, Step, Tree
from dxecon.decision.people import in_each_state
from dxecon.decision.testing.tests import Test
from dxecon.decision.varying import pick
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
    """Those of one model."""

    def __init__(
        self, tests: Mapping[str, Test], outcomes: Outcomes, states: tuple[str, ...]
    ) -> None:
        self._states, self._steps = states, dict[Payoff, Source]()
        self.tests = {
            name: Source(TEST, name, dict.fromkeys(states, test.payoff))
            for name, test in tests.items()
        }
        self.actions = {
            name: Source(ACTION, name, {s: outcomes.payoffs.get((s, name)) for s in states})
            for name in outcomes.actions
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
        own = Source(STEP, payoff.stage, dict.fromkeys(self._states, payoff))
        return [self._steps.setdefault(payoff, own), *tests]
