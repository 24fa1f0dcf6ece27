"""The best ages for a programme's rounds, at each willingness to pay and number of rounds."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from dxecon.decision.model import Model
from dxecon.decision.structure import Structure
from dxecon.errors import InputError, plural
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array, monte_carlo_error
from dxecon.psa.operating_points.axis import extrapolations
from dxecon.psa.results.net_benefit import mean
from dxecon.psa.results.result import Context, Result
from dxecon.psa.schedules import notes
from dxecon.psa.schedules.designs import (
    Ages,
    Design,
    at_other_points,
    listed_designs,
    movable_points,
    usual_ages,
)
from dxecon.psa.schedules.solving import Schedule, Solver, draws_that_fit, totals_of
from dxecon.psa.search.backward_induction import Prices
from dxecon.psa.search.gains import gain_columns
from dxecon.psa.search.plans import in_one_line
from dxecon.spec.places import Origin, Place

logger = logging.getLogger(__name__)

MAX_AGES = 250
MAX_DESIGNS = 500


def best_schedules(
    model: Model,
    scope: Scope,
    listed: Array,
    *,
    strategy: str | None,
    ages: Sequence[float] | None,
    max_rounds: int | None,
    hold_points: bool,
) -> Result:
    """`listed` has the cost and QALYs of the model's own strategies, in the rows of `scope`."""
    structure, at_means = model.structure, Scope(scope.graph, scope.rows.for_trials())
    names = (
        [Place(Origin("strategy")).choose(strategy, structure.strategies, "strategy")]
        if strategy
        else list(structure.strategies)
    )
    designs = _designs(model, names, at_means, hold_points)
    programmes = {design.programme: design for design in designs if not design.points}
    allowed = {own: _ages(design, names, at_means, ages) for own, design in programmes.items()}
    searched = {design: allowed[design.programme] for design in designs}
    most, wtps = MAX_AGES if max_rounds is None else max_rounds, structure.wtp
    if not (fitting := draws_that_fit(searched, at_means, wtps, most)):
        raise InputError(
            "This search is past the limit of its size. Try fewer `ages`, set `max_rounds`, name "
            "one `strategy`, or hold the operating points."
        )
    draws = scope.draws_of(structure.used)
    is_at_means = draws > fitting
    solver = Solver(at_means, 1, wtps, most) if is_at_means else Solver(scope, draws, wtps, most)
    solver.solve(searched)

    found = _Found(structure, scope, listed, solver)
    by_rounds = [found.row(wtp, rounds) for wtp, rounds in sorted(solver.best)]
    headlines = [found.row(wtp) for wtp in wtps]
    winners = [found.winner(wtp) for wtp in wtps]
    caveats = (
        *notes.what_was_searched(structure, allowed, designs, max_rounds),
        *notes.points_tried(designs, passed_over=solver.passed_over),
        *([notes.at_the_means(draws, fitting)] if is_at_means else []),
        *notes.at_the_edge(winners, allowed, at_means),
        *dict.fromkeys(n for s in winners for n in extrapolations(s.design.having(s.ages), scope)),
    )
    cost, qalys = found.listed_means
    every = tuple(structure.strategies)
    return Result(
        "The best of the schedules searched",
        pd.DataFrame(headlines),
        caveats,
        {
            "by_rounds": pd.DataFrame(by_rounds),
            "strategies": pd.DataFrame({"strategy": every, "cost": cost, "qalys": qalys}),
        },
        kind="schedules",
        context=Context(
            every,
            every,
            structure.comparator,
            tuple(wtps),
            structure.settings.currency,
            structure.labels,
            structure.effect,
        ),
        shown=("wtp", "nmb", "best_listed", "gain", "exact", "ages", "points"),
    )


def _designs(
    model: Model, strategies: Sequence[str], scope: Scope, hold_points: bool
) -> list[Design]:
    place = model.structure.place / "strategies"
    if not (listed := listed_designs(model, strategies)):
        which = f"{strategies[0]!r} does not end" if len(strategies) == 1 else "no strategy ends"
        raise place.error(
            f"{which} in a programme that has tracks, so there are no ages to choose. The search "
            "starts from a strategy that does."
        )
    found: dict[tuple[str, str], Design] = {}
    for design in listed:
        _check_ages_are_free(design, scope)
        axes = [] if hold_points else movable_points(design, scope)
        for each in (design, *at_other_points(design, axes)):
            found.setdefault((each.programme.name, each.as_yaml(())), each)
        if len(found) > MAX_DESIGNS:
            raise place.error(
                f"apart from their ages, these strategies and their operating points make over "
                f"{MAX_DESIGNS} designs, which is the limit of the search. Name one `strategy`."
            )
    return list(found.values())


def _check_ages_are_free(design: Design, scope: Scope) -> None:
    track = design.programme.first_track
    if any(each.following.schedule[track.name].allowed for each in design.entering((), scope)):
        raise design.programme.place.error(
            f"the strategy {design.strategy!r} sets {track.timing.whole} within its pathway, where "
            "the search cannot replace it. Move that `with` to the strategy itself, or name "
            "another `strategy` to search."
        )


def _ages(
    design: Design, strategies: Sequence[str], scope: Scope, given: Sequence[float] | None
) -> Ages:
    """Those at which some of the people could have a round."""
    place, track = Place(Origin("ages")), design.programme.first_track.name
    ages = tuple(given or usual_ages(design.structure, strategies, design.programme, scope))
    place.limit(MAX_AGES, (len(ages), "ages to choose among"))
    each = [counts.following for counts in design.entering(ages, scope)]
    within = {own.calendar.age(cycle) for own in each for cycle in own.schedule[track].allowed}
    if not within:
        calendar = each[0].calendar
        raise place.error(
            f"none of these lies within the horizon of {calendar.chain.name}. Give ages from "
            f"{calendar.age(0):g} to {calendar.age(calendar.cycles - 1):g}."
        )
    return tuple(sorted(within))


@dataclass
class _Found:
    """The schedules that the solver put first, as a run gives them."""

    structure: Structure
    scope: Scope
    listed: Array
    solver: Solver

    @cached_property
    def listed_means(self) -> Array:
        return mean(self.listed)

    @cached_property
    def _means(self) -> Mapping[Schedule, Array]:
        return {schedule: mean(own) for schedule, own in self._totals.items()}

    @cached_property
    def _totals(self) -> Mapping[Schedule, Array]:
        schedules = dict.fromkeys(best.schedule for best in self.solver.best.values())
        logger.info("Evaluating the best %s", plural(len(schedules), "schedule"))
        return {schedule: totals_of(schedule, self.scope) for schedule in schedules}

    @cached_property
    def _as_searched(self) -> Mapping[Schedule, Array]:
        """Their means in the solver's rows, which must be what it took them to be."""
        scope = self.solver.scope
        found = self._means
        if scope is not self.scope:
            found = {schedule: mean(totals_of(schedule, scope)) for schedule in found}
        for (wtp, _), (schedule, nmb) in self.solver.best.items():
            price = Prices(wtp)
            if abs(price.of(*found[schedule]) - nmb) > 100 * price.rounding(*found[schedule]):
                raise schedule.design.programme.place.error(
                    f"in the strategy {schedule.design.strategy!r}, a formula reads this "
                    "programme's totals or replaces them, so the search cannot tell what a round "
                    "is worth. Compare schedules with `for`."
                )
        return found

    def winner(self, wtp: float, rounds: int | None = None) -> Schedule:
        """Of two that tie, the one with fewer rounds."""
        price, means = Prices(wtp), self._means
        rivals = [s for s in means if rounds in (None, len(s.ages))]
        top = max(rivals, key=lambda s: price.of(*means[s]))
        least = price.of(*means[top]) - price.rounding(*means[top]) / 2
        return min((s for s in rivals if price.of(*means[s]) >= least), key=lambda s: len(s.ages))

    def row(self, wtp: float, rounds: int | None = None) -> dict[str, object]:
        price, schedule = Prices(wtp), self.winner(wtp, rounds)
        own, rival = self._totals[schedule], int(price.of(*self.listed_means).argmax())
        cost, qalys = self._means[schedule]
        rounding = price.rounding(cost, qalys)
        bounds = self.solver.bounds.items()
        bound = max(each for (at, count), each in bounds if at == wtp and rounds in (None, count))
        gap = bound - price.of(*self._as_searched[schedule])
        is_on_draws = self.solver.scope is self.scope
        return {
            "wtp": wtp,
            "rounds": len(schedule.ages),
            "ages": in_one_line(list(schedule.ages))[1:-1],
            "points": in_one_line(schedule.design.points)[1:-1],
            "nmb": price.of(cost, qalys),
            "nmb_error": float(monte_carlo_error(price.of(*own))),
            "cost": cost,
            "qalys": qalys,
            "best_listed": list(self.structure.strategies)[rival],
            **gain_columns(own, self.listed[:, rival], price),
            "exact": bool(is_on_draws and gap <= 2 * rounding),
            "gap": float(np.where(gap <= 2 * rounding, 0, gap)),
            "searched_at_means": not is_on_draws,
            "based_on": schedule.design.strategy,
            "pathway": schedule.design.as_yaml(schedule.ages),
        }
