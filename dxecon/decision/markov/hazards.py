"""Rates that compete, as the chance of each move within one cycle, and the way back."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from dxecon.graph.expressions.nodes import Expression, Labelled, add_up, apply
from dxecon.graph.expressions.rows import Values
from dxecon.graph.streams import Array


@dataclass(frozen=True, eq=False)
class Competing:
    """The chance that one of several rates is the first to strike within a cycle.

    With R their sum, it is rate / R x (1 - exp(-R years)). Continuous time reads the rates
    themselves, so that people can move more than once.
    """

    rate: str
    rates: tuple[str, ...]
    years: str
    state: str = ""  # the name of the state that they leave

    @property
    def inputs(self) -> frozenset[str]:
        return frozenset({*self.rates, self.years})

    def expression(self, scope: Values) -> Expression:
        rate, years = scope.expression(self.rate), scope.expression(self.years)
        if len(self.rates) == 1:
            return apply("chance", rate * years)
        rates = (apply("capped", scope.expression(name)) for name in self.rates)
        total = Labelled(f"{self.state}.total_rate").of(add_up(rates))
        each = apply("ifelse", apply(">", total, 0), apply("chance", total * years) / total, years)
        return apply("capped", rate) * Labelled(f"{self.state}.chance_per_unit_of_rate").of(each)


def equivalent_rates(
    state: str, chances: Mapping[str, Array], years: float, dead: Collection[str]
) -> dict[str, Array]:
    """Level rates of leaving a state, in place of these chances in a cycle.

    Death comes first, as it must if it is as likely after a move as before. The other moves
    compete among those who live. Where there is no move to stay, the rates are those that keep
    people there for one cycle on average.
    """
    leaving = {to: np.maximum(chance, 0) for to, chance in chances.items() if to != state}
    if state not in chances:
        return {to: chance / years for to, chance in leaving.items()}
    rates: dict[str, Array] = {}
    at_risk = np.ones(1)
    for is_death in (True, False):
        own = {to: chance / at_risk for to, chance in leaving.items() if (to in dead) == is_death}
        whole = np.clip(sum(own.values(), np.zeros(1)), 1e-300, 1 - 1e-16)
        rates |= {to: chance * -np.log1p(-whole) / whole / years for to, chance in own.items()}
        at_risk = 1 - whole
    return rates
