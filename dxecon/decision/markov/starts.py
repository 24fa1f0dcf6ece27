"""All that a cohort runs on, once every replacement has been made."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from dxecon.decision.markov.chain import CLOCKS, Chain, has_rates, rate_names
from dxecon.decision.markov.clocks import Reading
from dxecon.graph.declare import categories
from dxecon.graph.definitions import Partition
from dxecon.graph.expressions.methods import Arguments
from dxecon.graph.named_values import Graph
from dxecon.graph.scope import Scope

# Of a block. A draw takes much longer in continuous time, so fewer repay a block's fixed cost.
MOST_DRAWS, MOST_CONTINUOUS_DRAWS = 10_000, 2_500


@dataclass(frozen=True, eq=False)
class Layout:
    """Which value is which."""

    chain: Chain
    shares: Partition  # at the start
    discount: Mapping[str, float]  # the yearly rate for each measure
    # For each state, the name of each move's rate, or None if it goes by whole cycles.
    rates: Mapping[str, dict[str, str] | None]
    has_rates: bool  # whether any move is a rate or a curve
    categories: Mapping[str, Mapping[str, str]]  # for each cost, the name of each of its parts

    @property
    def states_by_cycle(self) -> list[str]:
        return [state for state, rates in self.rates.items() if rates is None]

    @property
    def is_continuous(self) -> bool:
        return not self.chain.counting and self.has_rates and not self.states_by_cycle

    @property
    def most_draws(self) -> int:
        """That are followed together."""
        return MOST_CONTINUOUS_DRAWS if self.is_continuous else MOST_DRAWS

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Every value that is read."""
        groups = [self.shares.names, *self.rates.values(), *self.categories.values()]
        others = (name for group in groups if group for name in group.values())
        return tuple(dict.fromkeys([*self.chain.names, *others, *CLOCKS]))


def layout_of(
    chain: Chain, shares: Partition, discount: Mapping[str, float], graph: Graph
) -> Layout:
    rates = {state.name: rate_names(graph, state) for state in chain.states}
    tolls = (move.cost for state in chain.states for move in state.moves)
    costs = [*(state.cost for state in chain.states), *tolls]
    parts = {cost: categories(graph, cost) for cost in costs if cost}
    return Layout(chain, shares, discount, rates, has_rates(graph, chain), parts)


@dataclass(frozen=True, eq=False)
class Start:
    layout: Layout
    values: Arguments

    @property
    def chain(self) -> Chain:
        return self.layout.chain

    @cached_property
    def reading(self) -> Reading:
        return Reading(self.chain, self.values)

    @property
    def keeps_items(self) -> bool:
        """Whether its result holds every item, as well as the totals."""
        return self.chain.is_partitioned or self.values.draws_of(self.values.nodes) <= MOST_DRAWS

    def for_trials(self) -> "Start":
        """The same at the means, where nothing that is tried leaves a note or a fault."""
        return replace(self, values=Arguments(self.values.nodes, self.values.rows.for_trials()))


def start_of(chain: Chain, shares: Partition, discount: Mapping[str, float], scope: Scope) -> Start:
    """What a Markov model runs on in this scope."""
    layout = layout_of(chain, shares, discount, scope.graph)
    return Start(layout, Arguments({n: scope.expression(n) for n in layout.names}, scope.rows))
