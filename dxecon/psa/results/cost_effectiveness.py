"""The cost-effectiveness results of any set of draws, wherever they were made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from dxecon.display import Labels, money
from dxecon.errors import plural
from dxecon.files import File
from dxecon.graph.streams import Array, monte_carlo_error
from dxecon.psa.results.frontier import FRONTIER, SHOWN, differences, incremental
from dxecon.psa.results.net_benefit import DRAW, Contest, Contestants, interval, mean, net_benefit
from dxecon.psa.results.result import Context, Result
from dxecon.psa.search.envelope import contests
from dxecon.psa.voi.evppi import Asked, Regression, of_columns, partial_value

MOST_FEATURED = 8
WTP_POINTS = 121


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PSA:
    """Draws of each strategy's cost and QALYs, and the analyses of them.

    `evaluate` and `read_psa` make one. `wtp` holds the headline values; the first leads.
    """

    title: str
    strategies: tuple[str, ...]
    comparator: str
    wtp: tuple[float, ...]
    currency: str
    notes: tuple[str, ...] = ()
    _cost: Array  # (strategy, draw)
    _qalys: Array
    _wtp_grid: Sequence[float] | None = None
    _given_inputs: pd.DataFrame | None = None
    _files: Mapping[str, File] = field(default_factory=dict)  # of a PSA made elsewhere, by name
    _population: float = 0  # everyone whom the decision affects, if that is known
    _groups: Asked = None  # the inputs whose EVPPI the report gives, if not the default ones
    _defaults: tuple[str, ...] = ()  # which of wtp, currency and comparator were left to us
    # The file that it was loaded from, if any. No PSA that is derived from it inherits this.
    _saved: Any = field(default=None, init=False)

    @cached_property
    def draws(self) -> pd.DataFrame:
        """A row for each draw: the uncertain inputs, `cost.<strategy>` and `qalys.<strategy>`."""
        columns = [f"{part}.{name}" for part in ("cost", "qalys") for name in self.strategies]
        results = pd.DataFrame(np.vstack([self._cost, self._qalys]).T, columns=columns, copy=False)
        return pd.concat([self._inputs, results], axis="columns")

    def incremental(self) -> Result:
        """Mean cost and QALYs by rising cost, with dominance and the ICERs along the frontier."""
        table, notes = self._incremental
        at = [self.strategies.index(name) for name in table["strategy"]]
        icer_errors = np.full(len(table), np.nan)
        for row in table.dropna(subset="icer").itertuples():
            this, other = (self.strategies.index(name) for name in (row.strategy, row.against))
            # The delta method: the error of incremental net benefit at the ICER, per QALY.
            benefit = self._benefit(row.icer, [this, other])
            icer_errors[row.Index] = (
                monte_carlo_error(benefit[0] - benefit[1]) / row.incremental_qalys
            )
        table = table.assign(
            cost_error=monte_carlo_error(self._cost)[at],
            qalys_error=monte_carlo_error(self._qalys)[at],
            icer_error=icer_errors,
        )
        title = f"Fully incremental results: means of {plural(self._size, 'draw')}"
        title += f", costs in {self.currency}"
        return self._result("plane", title, table, notes, SHOWN, draws=self._increments())

    def pairwise(self) -> Result:
        """Each strategy against the comparator at each headline `wtp`, with ratios of means."""
        base = self.strategies.index(self.comparator)
        dearer = differences(self._contestants.mean_cost)[:, base]
        better = differences(self._contestants.mean_qalys)[:, base]
        frames = []
        for wtp in self.wtp:
            gain = self._gain(wtp)
            lower, upper = interval(gain)
            columns = {
                "wtp": wtp,
                "strategy": self.strategies,
                "incremental_cost": dearer,
                "incremental_qalys": better,
                "icer": dearer / np.where(dearer * better > 0, better, np.nan),
                "reading": [
                    _reading(*gap, self.currency) for gap in zip(dearer, better, strict=True)
                ],
                "incremental_nmb": wtp * better - dearer,
                "incremental_nmb_lower": lower,
                "incremental_nmb_upper": upper,
                "incremental_nmb_error": monte_carlo_error(gain),
                "incremental_nhb": better - dearer / (wtp or np.nan),
            }
            frames.append(pd.DataFrame(columns).drop(index=base))
        table = pd.concat(frames, ignore_index=True)
        shown = tuple(column for column in table.columns if column != "icer")
        return self._result("", f"Each strategy against {self.comparator}", table, shown=shown)

    def net_benefit(self) -> Result:
        """Expected net monetary and health benefit at each headline `wtp`; rank 1 is best."""
        return self._net_benefit

    @cached_property
    def _net_benefit(self) -> Result:
        frames = []
        for wtp in self.wtp:
            draws, contest = self._benefit(wtp), self._contestants.at(wtp)
            expected, (lower, upper) = mean(draws), interval(draws)
            behind = np.where(contest.on_frontier, expected.max(), expected)
            columns = {
                "wtp": wtp,
                "strategy": self.strategies,
                "nmb": expected,
                "nhb": expected / (wtp or np.nan),
                "rank": 1 + (differences(behind) < 0).sum(axis=1),
                "nmb_lower": lower,
                "nmb_upper": upper,
                "nmb_error": monte_carlo_error(draws),
                "probability_best": contest.probability,
                "probability_best_error": contest.probability_error,
            }
            frames.append(pd.DataFrame(columns))
        return self._result("", "Expected net benefit", pd.concat(frames, ignore_index=True))

    def ceac(self) -> Result:
        """The probability that each strategy is best, and which is best in expectation."""
        found = self._contests.values()
        table = pd.DataFrame(
            {
                "wtp": np.repeat(list(self._contests), len(self.strategies)),
                "strategy": self.strategies * len(found),
                "probability_best": np.concatenate([c.probability for c in found]),
                "on_frontier": np.concatenate([c.on_frontier for c in found]),
                "probability_best_error": np.concatenate([c.probability_error for c in found]),
                "expected_loss": np.concatenate([c.expected_loss for c in found]),
            }
        )
        return self._result("ceac", "Cost-effectiveness acceptability", table)

    def evpi(self) -> Result:
        """The expected value of perfect information for each person tested."""
        rows = [(wtp, contest.evpi, contest.evpi_error) for wtp, contest in self._contests.items()]
        table = pd.DataFrame(rows, columns=["wtp", "evpi", "evpi_error"])
        if self._population:
            table["population_evpi"] = self._population * table["evpi"]
        return self._result("evpi", "Expected value of perfect information, per person", table)

    def evppi(self, groups: Asked = None) -> Result:
        """The expected value of perfect information about each group of inputs, by regression.

        A group is a name or a list of names; a dict gives the groups labels. By default every
        uncertain input is ranked.
        """
        return self._own_evppi if groups is None else partial_value(self, groups)

    @cached_property
    def _own_evppi(self) -> Result:
        return partial_value(self, self._groups)

    def _default_groups(self) -> dict[str, list[str]]:
        return {name: [name] for name, draws in self._inputs.items() if draws.nunique() > 1}

    def _regression(self, names: list[str]) -> Regression:
        return of_columns(self, names)

    def convergence(self) -> Result:
        """Incremental net benefit at the leading `wtp` as draws accumulate, with its error."""
        gain = self._gain(self.wtp[0])
        counts = np.unique(
            np.linspace(self._size / 50, self._size, 100).round().clip(1).astype(int)
        )
        totals = gain.cumsum(axis=DRAW)[:, counts - 1]
        errors = monte_carlo_error(gain)[:, None] * np.sqrt(self._size / counts)
        table = pd.DataFrame(
            {
                "strategy": np.repeat(self.strategies, len(counts)),
                "draws": np.tile(counts, len(self.strategies)),
                "incremental_nmb": (totals / counts).ravel(),
                "incremental_nmb_error": errors.ravel(),
            }
        )
        return self._result("convergence", f"Convergence against {self.comparator}", table)

    def __repr__(self) -> str:
        return f"{self.title}\n{self.incremental()!r}"

    def _repr_html_(self) -> str:
        return self.incremental()._repr_html_()

    @property
    def _size(self) -> int:
        return self._cost.shape[DRAW]

    @property
    def _inputs(self) -> pd.DataFrame:
        return pd.DataFrame() if self._given_inputs is None else self._given_inputs

    @cached_property
    def _is_uncertain(self) -> bool:
        return bool(np.ptp(self._cost, axis=DRAW).any() or np.ptp(self._qalys, axis=DRAW).any())

    @cached_property
    def _contestants(self) -> Contestants:
        return Contestants(self._cost, self._qalys)

    @cached_property
    def _contests(self) -> dict[float, Contest]:
        grid = self._wtp_grid or np.linspace(0, 2 * max(self.wtp) or 50_000, WTP_POINTS).tolist()
        points = sorted({float(f"{wtp:.12g}") for wtp in grid} | set(self.wtp))
        return dict(zip(points, contests(self._contestants, np.array(points)), strict=True))

    @cached_property
    def _incremental(self) -> tuple[pd.DataFrame, tuple[str, ...]]:
        means = self._contestants
        return incremental(list(self.strategies), means.mean_cost, means.mean_qalys)

    @cached_property
    def _context(self) -> Context:
        means, table = self._contestants, self._incremental[0]
        benefit = np.outer(self.wtp, means.mean_qalys) - means.mean_cost
        shortfall = (benefit.max(axis=1, keepdims=True) - benefit).min(axis=0)
        nearest = [self.strategies[at] for at in np.argsort(shortfall, kind="stable")]
        frontier = set(table["strategy"][table["status"] == FRONTIER])
        ranked = [self.comparator, *nearest[:3], *(s for s in nearest if s in frontier), *nearest]
        chosen = list(dict.fromkeys(ranked))[:MOST_FEATURED]
        featured = tuple(name for name in self.strategies if name in chosen)
        return Context(
            self.strategies, featured, self.comparator, self.wtp, self.currency, self._labels
        )

    @property
    def _labels(self) -> Labels:
        return Labels()

    def _benefit(self, wtp: float, strategies: list[int] | slice = slice(None)) -> Array:
        return net_benefit(cost=self._cost[strategies], qalys=self._qalys[strategies], wtp=wtp)

    def _gain(self, wtp: float) -> Array:
        """Each strategy's net benefit over the comparator's: (strategy, draw)."""
        benefit = self._benefit(wtp)
        return benefit - benefit[self.strategies.index(self.comparator)]

    def _increments(self) -> pd.DataFrame:
        """Evenly spaced draws of the featured strategies, less the comparator's, for the plane."""
        base, step = self.strategies.index(self.comparator), -(-self._size // 1_000)
        frames = [
            pd.DataFrame(
                {
                    "strategy": name,
                    "incremental_cost": (self._cost[at] - self._cost[base])[::step],
                    "incremental_qalys": (self._qalys[at] - self._qalys[base])[::step],
                }
            )
            for at, name in enumerate(self.strategies)
            if name in self._context.featured
        ]
        return pd.concat(frames, ignore_index=True)

    def _result(
        self,
        kind: str,
        title: str,
        table: pd.DataFrame,
        notes: Sequence[str] = (),
        shown: tuple[str, ...] = (),
        **details: Any,
    ) -> Result:
        return Result(title, table, tuple(notes), details, kind, self._context, shown)


def _reading(dearer: float, better: float, currency: str) -> str:
    if dearer == better == 0:
        return "identical"
    if dearer * better <= 0:
        return "dominant" if better > 0 or dearer < 0 else "dominated"
    ratio = money(dearer / better, currency)
    return (
        f"costs {ratio} for each QALY gained" if better > 0 else f"saves {ratio} for each QALY lost"
    )
