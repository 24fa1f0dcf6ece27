"""The best mix, single strategy and operating point that fit a service's limits."""

import logging
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from dxecon.errors import listed
from dxecon.graph.streams import Array
from dxecon.psa.evaluation import Evaluation
from dxecon.psa.planning.demand import Demand
from dxecon.psa.planning.fitting_points import fitting_points
from dxecon.psa.planning.mixes import MixProblem, Solution, fits, next_slot
from dxecon.psa.results.net_benefit import interval, mean
from dxecon.psa.results.result import Result
from dxecon.psa.simulation import computed_once

logger = logging.getLogger(__name__)

UNLIMITED, MIX, SINGLE = "best with no limit", "best mix", "best single strategy"


@dataclass(frozen=True)
class Allocation:
    """A run's strategies against its limits. Only summaries of each one's draws are kept."""

    run: Evaluation

    @cached_property
    def demand(self) -> Demand:
        return Demand(self.run.structure, self.run.scope)

    @cached_property
    def use(self) -> pd.DataFrame:
        """A row for each strategy and resource."""
        demand, rows = self.demand, []
        resources, limits = list(demand.capacity.limits), mean(demand.limits)
        for strategy in self.run.strategies:
            draws = demand.of(strategy)
            columns = mean(draws), *interval(draws), limits, fits(mean(draws), limits)
            over = demand.chances_over(draws)[:-1]
            rows += [(strategy, *row) for row in zip(resources, *columns, over, strict=True)]
        names = ["use", "use_lower", "use_upper", "limit", "fits", "probability_over"]
        return pd.DataFrame(rows, columns=["strategy", "resource", *names])

    def problem(self, wtp: float) -> MixProblem:
        uses = self.use["use"].to_numpy().reshape(len(self.run.strategies), -1).T
        return MixProblem(mean(self.run.net_benefit(wtp)), uses, mean(self.demand.limits))

    def solved(self, wtp: float) -> Solution:
        if not (found := (problem := self.problem(wtp)).solve()):
            self.demand.refuse_if_none_fits(problem.uses)
        assert found
        return found

    def mix(self, wtp: float) -> pd.DataFrame:
        shares = self.solved(wtp).shares
        table = pd.DataFrame({"wtp": wtp, "strategy": self.run.strategies, "share": shares})
        return table[shares > 0]

    def choices(self, wtp: float) -> pd.DataFrame:
        """The best with no limit, the best mix and, if any fits alone, the best single strategy."""
        run, problem, rows = self.run, self.problem(wtp), []
        places = np.arange(len(run.strategies))
        chosen = {UNLIMITED: places == problem.values.argmax(), MIX: self.solved(wtp).shares}
        if (single := problem.best_single()) is not None:
            chosen[SINGLE] = places == single
        for choice, shares in chosen.items():
            names = listed(run.strategies[at] for at in np.flatnonzero(shares))
            nmb, over = problem.values @ shares, self.demand.chances_over(self._draws(shares))[-1]
            gain = nmb - problem.values[run.positions([run.comparator])[0]]
            rows.append((wtp, choice, names, nmb, gain, problem.values.max() - nmb, over))
        columns = ["nmb", "incremental_nmb", "loss", "probability_over"]
        return pd.DataFrame(rows, columns=["wtp", "choice", "strategy", *columns])

    def slots(self, wtp: float) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Each resource under the best mix; and the corners of net benefit against its limit."""
        problem, shares, rows, curves = self.problem(wtp), self.solved(wtp).shares, [], []
        over, people = self.demand.chances_over(self._draws(shares)), mean(self.demand.people)
        base = problem.values[self.run.positions([self.run.comparator])[0]]
        for at, resource in enumerate(self.demand.capacity.limits):
            corners, limit = problem.corners(at), problem.limits[at]
            slope, up_to = next_slot(corners, limit)
            use = problem.uses[at] @ shares
            rows.append((wtp, resource, limit, use, over[at], slope * people, up_to))
            curves += [(wtp, resource, slots, nmb, nmb - base) for slots, nmb in corners]
        names = ["wtp", "resource", "limit"]
        return (
            pd.DataFrame(rows, columns=[*names, "use", "probability_over", "worth", "up_to"]),
            pd.DataFrame(curves, columns=[*names, "nmb", "incremental_nmb"]),
        )

    def _draws(self, shares: Array) -> Array:
        """A mix's use: (resource, row)."""
        each = (shares[at] * self.demand.of(self.run.strategies[at]) for at in shares.nonzero()[0])
        return sum(each, np.zeros(1))


@computed_once
def capacity(run: Evaluation) -> Result:
    logger.info("Counting what each strategy takes of the capacity")
    allocation = Allocation(run)
    mixes = pd.concat(map(allocation.mix, run.wtp), ignore_index=True)
    slots, curves = zip(*map(allocation.slots, run.wtp), strict=True)
    singles = (allocation.problem(wtp).best_single() for wtp in run.wtp)
    chosen = [*mixes["strategy"], *(run.strategies[at] for at in singles if at is not None)]
    points, along, notes = fitting_points(run, chosen)
    most = allocation.use.groupby("resource", sort=False)["use"].max()
    notes += [
        f"No strategy uses {name}, so its limit has no effect." for name in most.index[most == 0]
    ]
    gains = {wtp: mean(run.incremental_net_benefit(wtp)) for wtp in run.wtp}
    benefits = [
        pd.DataFrame({"wtp": wtp, "strategy": run.strategies, "incremental_nmb": gain})
        for wtp, gain in gains.items()
    ]
    return run.result(
        "capacity",
        "The best mix of strategies that fits the limits",
        mixes,
        notes,
        choices=pd.concat(map(allocation.choices, run.wtp), ignore_index=True),
        use=allocation.use,
        slots=pd.concat(slots, ignore_index=True),
        curve=pd.concat(curves, ignore_index=True),
        net_benefit=pd.concat(benefits, ignore_index=True),
        points=points,
        along_curve=along,
    )
