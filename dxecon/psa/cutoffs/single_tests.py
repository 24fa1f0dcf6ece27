"""For the analyses that move one test or two, and hold the rest: those that are a cohort's."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from dxecon.errors import InputError
from dxecon.graph.streams import Array
from dxecon.psa.cutoffs.choosing import Chooser
from dxecon.psa.operating_points.axis import Axis
from dxecon.psa.operating_points.peaks import plateau
from dxecon.psa.operating_points.point_moves import Mover
from dxecon.psa.results.strategy_totals import Response


def choice_of(
    chooser: Chooser, strategy: str, tests: Collection[str], wtp: float
) -> tuple[dict[str, float], float] | None:
    """The best cut-offs of these tests by name, and their optimism, if they can be chosen."""
    with suppress(InputError):
        for design in chooser.designs(strategy):
            moved = {cutoff.test.name for cutoff in design.cutoffs}.intersection(tests)
            if moved and not design.is_adaptive:
                if len(moved) == len(design.cutoffs):  # with none held, those written do not matter
                    design = chooser.first_like(design)
                choice, names = chooser.choose(design, wtp, tests=moved), design.cutoffs
                points = zip((cutoff.name for cutoff in names), choice.points, strict=True)
                return dict(points), choice.optimism
    return None


def optimism_of(chooser: Chooser, strategy: str, tests: Collection[str], wtp: float) -> float:
    """NaN where there is no such choice."""
    return found[1] if (found := choice_of(chooser, strategy, tests, wtp)) else np.nan


def with_promising_steps(
    chooser: Chooser,
    axis: Axis,
    movers: Sequence[Mover],
    prevalences: Sequence[float],
    wtps: Sequence[float],
) -> Axis:
    """The axis with each further step that may be best, or may end the acceptable stretch.

    To try every step in every draw would be slow, and a table of them would outline each person.
    """
    assert axis.test.curve
    steps, (name,) = np.array(axis.test.curve.steps), axis.test.cutoffs
    found = [axis.point(position) for position in axis.positions]
    for mover in movers:
        choices = (choice_of(chooser, mover.strategy, [axis.test.name], wtp) for wtp in wtps)
        found += [choice[0][name] for choice in choices if choice]
        moved = chooser.means.at({name: steps})
        if mover.own_points:
            moved = replace(moved, held=moved.held | mover.own_points | {name})
        with suppress(InputError):
            found += _at_means(
                Response(chooser.structure, mover.strategy, moved), steps, prevalences, wtps
            )
    points = np.unique(found)
    return replace(
        axis, positions=axis.scale[0](points[(points >= steps[0]) & (points <= steps[-1])])
    )


def _at_means(
    response: Response, steps: Array, prevalences: Sequence[float], wtps: Sequence[float]
) -> list[float]:
    found, loss = [], response.structure.settings.acceptable_loss
    own = response.own()
    for results in (own, *map(response.at, prevalences)):
        for wtp in wtps:
            benefit = np.broadcast_to(wtp * results[1] - results[0], steps.shape)
            found.append(top := float(steps[benefit.argmax()]))
            if results is own:
                found += plateau(steps, benefit, top, benefit.max() - loss, is_smooth=False)
    return found
