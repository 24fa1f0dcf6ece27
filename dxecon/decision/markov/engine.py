"""What following a cohort by cycles and in continuous time have in common."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from dxecon.decision.markov.chain import MAX_CYCLES, State
from dxecon.decision.markov.crossings import Crossing
from dxecon.decision.markov.starts import Start
from dxecon.decision.markov.state_values import Reward
from dxecon.decision.markov.trace import MEASURES, CohortResult, Item
from dxecon.errors import InputError
from dxecon.graph.streams import Array

MAX_FLOWS = 30_000_000  # moves x draws
MAX_STEPS = 50_000_000_000  # the same x cycles
_TOO_SOON = "this is fixed before the first cycle, so it cannot use `{clock}`."


class Watch:
    """What an engine shows of its work, for a check to note."""

    def shares(self, trace: Array, dead: NDArray[np.bool_]) -> None:
        """`trace` is (time, place, row), and `dead` marks the places of those not alive."""

    def rewards(self, rewards: list[Reward]) -> None:
        """Those of one state, over some of the time."""


@dataclass
class BaseEngine:
    """It checks the horizon and clocks, and collects the amounts."""

    start: Start
    watch: Watch = field(default_factory=Watch)
    items: dict[Item, Array] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        self.chain, self.rates = self.start.chain, self.start.layout.discount
        self.values, self.reading = self.start.values, self.start.reading
        self._check_clocks()
        self.cycles, self.years = self._horizon()

    def _check_clocks(self) -> None:
        """A cohort whose totals another cohort reads must not take that one's clocks as its own."""
        chain = self.chain
        for key, name in chain.timing.items():
            for clock in sorted(self.reading.clocks([name])):
                raise (chain.place / key).error(_TOO_SOON.format(clock=clock))
        if not chain.has_age and "age" in self.reading.clocks(chain.names):
            raise chain.place.error("a formula uses `age`. Give the Markov model a `start_age`.")

    def _horizon(self) -> tuple[int, float]:
        cycles, years = (self.values[f"{self.chain.name}.{k}"] for k in ("cycles", "cycle_years"))
        for key, values in (("cycles", cycles), ("cycle_years", years)):
            if np.ptp(values):
                raise (self.chain.place / key).error("this cannot be uncertain. Give one number.")
        count = float(cycles[0])
        if not (1 <= count <= MAX_CYCLES and abs(count - round(count)) < 1e-9):
            raise (self.chain.place / "cycles").error(
                f"this is {count:g}, but must be a whole number from 1 to {MAX_CYCLES:,}."
            )
        return round(count), float(years[0])

    def _check_size(self, stages: Mapping[str, int], steps: tuple[int, str]) -> None:
        chain, draws = self.chain, (self.values.draws_of(self.values.nodes), "draws")
        count = sum(stages[state.name] * len(state.moves) for state in chain.states)
        moves = count, "moves, with those of each stage of a tunnel,"
        chain.place.limit(MAX_FLOWS, moves, draws)
        chain.place.limit(MAX_STEPS, steps, moves, draws)

    def first_shares(self) -> dict[str, Array]:
        """The share who start in each state."""
        start = self.start.layout.shares
        for clock in sorted(self.reading.clocks(start.names.values())):
            raise start.place.error(_TOO_SOON.format(clock=clock))
        return dict(zip(start.names, start.evaluate(self.values), strict=True))

    def _clocks(self, cycle: Array, time: Array) -> dict[str, Array]:
        clocks = {"cycle": cycle, "time": time}
        if self.chain.has_age:
            clocks["age"] = self.values[f"{self.chain.name}.start_age"] + time
        return clocks

    def _remembers(self, state: State) -> bool:
        """Whether the state's formulas use a tunnel's own clocks."""
        if self.reading.clocks(state.names).isdisjoint(["cycle_in_state", "time_in_state"]):
            return False
        if state.tunnel == 1:
            raise state.place.error(
                f"{state.name} does not remember how long people have been in it. Give it "
                "`tunnel:` with the number of cycles to tell apart, which is 2 or more."
            )
        return True

    def _in_cycle(self, error: InputError, state: State, cycle: int) -> InputError:
        where = f"in the state {state.name} of {self.chain.name}, in cycle {cycle}"
        return type(error)(f"{error} This is {where}.")

    def _add(self, item: Item, amounts: Array) -> None:
        self.items[item] = self.items[item] + amounts if item in self.items else amounts

    def _result(
        self, trace: Array, counting: str, crossings: tuple[Crossing, ...] = ()
    ) -> CohortResult:
        totals = {
            measure: sum(
                (v for i, v in self.items.items() if i.measure == measure), np.zeros((2, 1))
            )
            for measure in MEASURES
        }
        return CohortResult(totals, trace, self.years, counting, crossings, self.items)
