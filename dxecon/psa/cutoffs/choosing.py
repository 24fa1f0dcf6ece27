"""Choosing a strategy's cut-offs in a cohort, and again in each resample to measure optimism."""

import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from dxecon.decision.structure import Structure
from dxecon.graph.measured import in_rows
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array, Integers
from dxecon.psa.cutoffs.designs import Design, designs_of
from dxecon.psa.cutoffs.objectives import AtMeans, Objective, per_person, probes_of

MOST_STARTS = 20  # of the resamples' choices, from which the cohort's own is sought again
MOST_MOVES = 100
TIE = 1e-11  # of net benefit's own size


@dataclass(frozen=True)
class Choice:
    """The best cut-offs of a design at one willingness to pay."""

    points: list[float]
    resampled: Array  # (cut-off, resample): those that each resample chose
    optimism: float
    optimism_error: float
    at_means: bool  # whether the other inputs were held at their means


@dataclass(eq=False)
class Chooser:
    """Chooses for the strategies of one model. Its scope should be `unrecorded`."""

    structure: Structure
    scope: Scope
    _designs: dict[str, list[Design]] = field(default_factory=dict)
    _twins: dict[object, Design] = field(default_factory=dict)
    _choices: dict[object, Choice] = field(default_factory=dict)
    _probes: dict[str, list[Scope]] = field(default_factory=dict)  # by cohort
    _objectives: dict[Design, Objective] = field(default_factory=dict)

    @cached_property
    def means(self) -> Scope:
        return in_rows(self.scope, self.scope.rows.for_trials())

    def designs(self, strategy: str) -> list[Design]:
        """Those of `designs_of`, which raises an InputError if there can be none."""
        if strategy not in self._designs:
            self._designs[strategy] = designs_of(self.structure, self.means, strategy)
        return self._designs[strategy]

    def first_like(self, design: Design) -> Design:
        """The first design seen that differs from this only in the cut-offs that are written."""
        results = design.response(self.means, design.points(design.spread)).own()
        names = tuple((cutoff.name, cutoff.after) for cutoff in design.cutoffs)
        return self._twins.setdefault((names, results.tobytes()), design)

    def choose(
        self,
        design: Design,
        wtp: float,
        *,
        tests: Collection[str] | None = None,
        start: Sequence[float] | None = None,
    ) -> Choice:
        """The best cut-offs of these tests, or of all, with the others as written.

        Optimism is the mean, over resamples, of the net benefit of a resample's own choice in that
        resample less its net benefit in the cohort (Efron 1983, JASA 78:316). The same difference
        for the cohort's choice, which only adds noise, is taken from each.
        """
        key = design, wtp, tests and frozenset(tests), start and tuple(start)
        if key not in self._choices:
            self._choices[key] = self._choose(design, wtp, tests, start)
        return self._choices[key]

    def in_turn(self, designs: Sequence[Design], wtp: float) -> list[Choice]:
        """For a strategy's designs. An adaptive one starts from the other's best."""
        found = [self.choose(designs[0], wtp)]
        best = dict(zip((c.name for c in designs[0].cutoffs), found[0].points, strict=True))
        starts = ([best[cutoff.name] for cutoff in design.cutoffs] for design in designs[1:])
        return found + [
            self.choose(d, wtp, start=s) for d, s in zip(designs[1:], starts, strict=True)
        ]

    def _choose(
        self,
        design: Design,
        wtp: float,
        tests: Collection[str] | None,
        start: Sequence[float] | None,
    ) -> Choice:
        if design not in self._objectives:
            if (cohort := design.cutoffs[0].test.evidence) not in self._probes:
                self._probes[cohort] = probes_of(self.scope, cohort)
            summed = per_person(design, self.scope, self._probes[cohort])
            self._objectives[design] = summed or AtMeans(design, self.means)
        objective = self._objectives[design]
        free = [at for at, c in enumerate(design.cutoffs) if tests is None or c.test.name in tests]
        ascent = _Ascent(design, objective, free, wtp)
        resamples = np.arange(objective.resamples + 1)
        first = design.as_written if start is None else design.choice(start)
        chosen = ascent.climb(np.tile(first[:, None], len(resamples)), resamples)
        if len(free) > objective.together:
            chosen = ascent.from_each_other(chosen, resamples)
        own = np.tile(chosen[:, :1], len(resamples))
        gains = [
            objective.at(chosen, weights, wtp) - objective.at(own, weights, wtp)
            for weights in (resamples, 0 * resamples)
        ]
        flattery, points = (gains[0] - gains[1])[1:], np.array(design.points(chosen))
        error = flattery.std(ddof=1) / np.sqrt(len(flattery))
        at_means = isinstance(objective, AtMeans)
        return Choice(points[:, 0].tolist(), points[:, 1:], flattery.mean(), error, at_means)


@dataclass(frozen=True)
class _Ascent:
    """Moves as many cut-offs at once as it can to their best options, until no move gains."""

    design: Design
    objective: Objective
    free: list[int]
    wtp: float

    def climb(self, starts: Integers, resamples: Integers) -> Integers:
        together = min(len(self.free), self.objective.together)
        cutoffs, every = self.design.cutoffs, itertools.combinations(self.free, together)
        blocks = [own for own in every if cutoffs[own[0]].shares_people_with(cutoffs[own[-1]])]
        blocks += [(at,) for at in self.free if not any(at in block for block in blocks)]
        choices, settled = starts.copy(), np.zeros(len(resamples), int)  # blocks that cannot gain
        for block in itertools.islice(itertools.cycle(blocks), MOST_MOVES * len(blocks)):
            if not len(active := np.flatnonzero(settled < len(blocks))):
                break
            moved = self._moved(block, choices[:, active], resamples[active])
            gained = (moved != choices[:, active]).any(axis=0)
            choices[:, active], settled[active] = moved, np.where(gained, 1, settled[active] + 1)
        return choices

    def from_each_other(self, chosen: Integers, resamples: Integers) -> Integers:
        """Off a lesser peak: the cohort starts from the resamples' choices, and they from its."""
        starts = np.unique(chosen, axis=-1)
        starts = starts[:, np.argsort(-self._in_cohort(starts), kind="stable")[:MOST_STARTS]]
        tops = self.climb(starts, np.zeros(starts.shape[-1], np.int64))
        best = np.tile(tops[:, [self._in_cohort(tops).argmax()]], len(resamples))
        theirs, ours = (self.objective.at(own, resamples, self.wtp) for own in (chosen, best))
        if (behind := ours > theirs + TIE * np.abs(theirs)).any():
            chosen[:, behind] = self.climb(best[:, behind], resamples[behind])
        return chosen

    def _in_cohort(self, choices: Integers) -> Array:
        return self.objective.at(choices, np.zeros(choices.shape[-1], np.int64), self.wtp)

    def _moved(self, block: tuple[int, ...], choices: Integers, resamples: Integers) -> Integers:
        benefit = self.objective.over(block, choices, resamples, self.wtp)
        shape, trials = benefit.shape[1:], np.arange(len(resamples))
        tried = list(choices.reshape(*choices.shape, *[1] * len(block)))
        for at, options in zip(block, np.ix_(*map(np.arange, shape)), strict=True):
            tried[at] = options
        for low, high in self.design.ordered:
            benefit = np.where(tried[low] <= tried[high], benefit, -np.inf)
        # A cut-off that makes no difference stays where it is.
        now = benefit[(trials, *choices[list(block)])]
        toll = (TIE * np.maximum(np.abs(now), 1)).reshape(-1, *[1] * len(block))
        for at in block:
            benefit = benefit - toll * (tried[at] != choices[at].reshape(toll.shape))
        moved = choices.copy()
        moved[list(block)] = np.unravel_index(benefit.reshape(len(trials), -1).argmax(-1), shape)
        return moved
