"""Each design's best schedules, with as much work as it takes to prove them best, up to a limit."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from dxecon.decision.screening.any_schedule import Choices, Entering, choices
from dxecon.errors import InputError
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.psa.results.net_benefit import mean
from dxecon.psa.results.strategy_totals import costs_and_qalys
from dxecon.psa.schedules.designs import Ages, Design
from dxecon.psa.schedules.dominance import MOST_NUMBERS, best_ages
from dxecon.psa.search.backward_induction import Prices

logger = logging.getLogger(__name__)

WIDTHS = (2, 8, 32, 128, 512)
# Work is counted in multiplications, never in seconds, so that results repeat.
MOST_WORK = 2e10
WORK_OF_A_NUMBER = 3  # at each age, in the narrowest search


class Schedule(NamedTuple):
    design: Design
    ages: Ages


class Best(NamedTuple):
    schedule: Schedule
    nmb: float


def totals_of(schedule: Schedule, scope: Scope) -> Array:
    """As a run gives them: (cost or QALYs, row)."""
    return costs_and_qalys(schedule.design.having(schedule.ages), scope)[:, 0]


def draws_that_fit(
    ages: Mapping[Design, Ages], at_means: Scope, wtps: Sequence[float], max_rounds: int
) -> int:
    """How many draws the search can follow at once. A moved operating point changes no size."""
    sizes: dict[str, int] = {}
    numbers, work = 0, 0
    for design, own in ages.items():
        if not design.points:
            by_age = _choices(design, own, at_means, 1).by_age
            sizes[design.strategy] = max(without.amounts.shape[1] for without, _ in by_age)
        held = sizes[design.strategy] * sum(min(at + 1, max_rounds) for at in range(len(own)))
        numbers = max(numbers, held * WIDTHS[0])
        work += held * WIDTHS[0] * len(own) * len(wtps) * WORK_OF_A_NUMBER
    return int(min(MOST_NUMBERS / numbers, MOST_WORK / work))


def _choices(design: Design, ages: Ages, scope: Scope, rows: int) -> Choices:
    entries = design.entering(ages, scope)
    return choices([Entering(each.following, each.start, ages, rows) for each in entries])


@dataclass
class Solver:
    """For each willingness to pay and number of rounds: the best so far, and an upper bound."""

    scope: Scope
    rows: int
    wtps: Sequence[float]
    max_rounds: int
    best: dict[tuple[float, int], Best] = field(default_factory=dict)
    bounds: dict[tuple[float, int], float] = field(default_factory=dict)
    passed_over: bool = False

    def solve(self, ages: Mapping[Design, Ages]) -> None:
        for at, (design, own) in enumerate(ages.items(), 1):
            logger.info("Searching the ages of design %s of %s", at, len(ages))
            try:
                unscreened = mean(totals_of(Schedule(design, ()), self.scope))
                options = _choices(design, own, self.scope, self.rows)
            except InputError:
                if not design.points:
                    raise
                self.passed_over = True  # the model has no value at these operating points
                continue
            for wtp in self.wtps:
                allowed = MOST_WORK / len(ages) / len(self.wtps)
                self._widen(Schedule(design, own), options, unscreened, wtp, allowed)

    def _widen(
        self, every: Schedule, options: Choices, unscreened: Array, wtp: float, allowed: float
    ) -> None:
        """Keep more partial schedules each time, until none that was dropped could be best."""
        price, bounds = Prices(wtp), np.array(np.inf)
        base, rounding = price.of(*unscreened), price.rounding(*unscreened) / 2
        for width in WIDTHS:
            found = best_ages(options, wtp, width=width, max_rounds=self.max_rounds)
            bounds = np.minimum(bounds, base + found.bound)
            for rounds, (chosen, nmb) in enumerate(
                zip(found.chosen, base + found.gain, strict=True)
            ):
                if (wtp, rounds) not in self.best or nmb > self.best[wtp, rounds].nmb + rounding:
                    ages = tuple(np.compress(chosen, every.ages).tolist())
                    self.best[wtp, rounds] = Best(Schedule(every.design, ages), nmb)
            reached = np.array([self.best[wtp, rounds].nmb for rounds in range(len(bounds))])
            allowed -= found.work
            if (bounds <= reached + rounding).all() or allowed < 2 * found.work:
                break
        for rounds, bound in enumerate(bounds):
            self.bounds[wtp, rounds] = max(bound, self.bounds.get((wtp, rounds), -np.inf))
