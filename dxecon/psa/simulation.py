"""Draws of each strategy's cost and QALYs, wherever they were made: what every analysis reads."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, wraps
from typing import TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from dxecon.display import Labels
from dxecon.effects import QALYS, Effect
from dxecon.files import File
from dxecon.graph.streams import Array
from dxecon.psa.results.envelope import acceptability_curves
from dxecon.psa.results.frontier import incremental
from dxecon.psa.results.leading import featured, leading
from dxecon.psa.results.net_benefit import DRAW, Acceptability, Alternatives, net_benefit
from dxecon.psa.results.result import Context, Result

WTP_POINTS = 121

# An input's name, a list of names or of lists of them, or such lists by their labels.
InputGroups = str | Sequence[str | Sequence[str]] | Mapping[str, Sequence[str]] | None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Simulation:
    """The draws of a probabilistic analysis, and the terms on which strategies are compared."""

    title: str
    strategies: tuple[str, ...]
    comparator: str
    wtp: tuple[float, ...]  # the headline values; the first leads
    currency: str
    effect: Effect = QALYS
    notes: tuple[str, ...] = ()
    cost: Array  # (strategy, draw)
    qalys: Array
    wtp_grid: Sequence[float] | None = None
    population: float = 0  # everyone whom the decision affects, if that is known
    given_inputs: pd.DataFrame | None = None  # draws of the inputs that were read from a file
    files: Mapping[str, File] = field(default_factory=dict)  # of a PSA made elsewhere, by name
    groups: InputGroups = None  # the inputs whose EVPPI the report gives, if not the default ones
    defaults: tuple[str, ...] = ()  # which of wtp, currency and comparator were left to us

    @property
    def size(self) -> int:
        """The number of draws."""
        return self.cost.shape[DRAW]

    @property
    def inputs(self) -> pd.DataFrame:
        """A column of draws for each uncertain input."""
        return pd.DataFrame() if self.given_inputs is None else self.given_inputs

    @cached_property
    def is_uncertain(self) -> bool:
        """Whether any cost or QALYs differ between draws."""
        return bool(np.ptp(self.cost, axis=DRAW).any() or np.ptp(self.qalys, axis=DRAW).any())

    @cached_property
    def alternatives(self) -> Alternatives:
        return Alternatives(self.cost, self.qalys)

    @cached_property
    def acceptability(self) -> dict[float, Acceptability]:
        """Which strategy is best, and how surely, at each `wtp` of the grid."""
        grid = self.wtp_grid or np.linspace(0, 2 * max(self.wtp) or 50_000, WTP_POINTS).tolist()
        points = sorted({float(f"{wtp:.12g}") for wtp in grid} | set(self.wtp))
        return dict(
            zip(points, acceptability_curves(self.alternatives, np.array(points)), strict=True)
        )

    @cached_property
    def frontier(self) -> tuple[pd.DataFrame, tuple[str, ...]]:
        """The fully incremental table of the means, and the notes on it."""
        means = self.alternatives
        return incremental(list(self.strategies), means.mean_cost, means.mean_qalys, self.effect)

    @cached_property
    def context(self) -> Context:
        terms = self.frontier[0], self.comparator, self.wtp
        few, some = (
            tuple(sorted(choose(*terms), key=self._positions.__getitem__))
            for choose in (featured, leading)
        )
        return Context(
            self.strategies,
            few,
            self.comparator,
            self.wtp,
            self.currency,
            self.labels,
            effect=self.effect,
            leading=some if len(some) < len(self.strategies) else (),
        )

    def positions(self, strategies: Iterable[str]) -> list[int]:
        """The row of each of these in `cost` and `qalys`."""
        return [self._positions[name] for name in strategies]

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: at for at, name in enumerate(self.strategies)}

    @property
    def labels(self) -> Labels:
        return Labels()

    def net_benefit(self, wtp: float, strategies: list[int] | slice = slice(None)) -> Array:
        """Net monetary benefit: (strategy, draw)."""
        return net_benefit(cost=self.cost[strategies], qalys=self.qalys[strategies], wtp=wtp)

    def incremental_net_benefit(self, wtp: float) -> Array:
        """Each strategy's net benefit over the comparator's: (strategy, draw)."""
        benefit = self.net_benefit(wtp)
        return benefit - benefit[self.strategies.index(self.comparator)]

    def result(
        self,
        kind: str,
        title: str,
        table: pd.DataFrame,
        notes: Sequence[str] = (),
        shown: tuple[str, ...] = (),
        **details: pd.DataFrame,
    ) -> Result:
        """A `Result` in the terms of this simulation."""
        return Result(title, table, tuple(notes), details, kind, self.context, shown)


S = TypeVar("S", bound=Simulation)
T = TypeVar("T")


def computed_once(analysis: Callable[[S], T]) -> Callable[[S], T]:
    """Keep an analysis's result for as long as its simulation lives."""
    kept: WeakKeyDictionary[S, T] = WeakKeyDictionary()

    @wraps(analysis)
    def cached(simulation: S) -> T:
        if simulation not in kept:
            kept[simulation] = analysis(simulation)
        return kept[simulation]

    return cached
