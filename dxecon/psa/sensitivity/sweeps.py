"""Any value, or any two, over a grid."""

import itertools
import logging

import pandas as pd

from dxecon.decision.analyses import Sweep
from dxecon.errors import listed, plural
from dxecon.psa.evaluation import Evaluation
from dxecon.psa.results.leading import NEAR
from dxecon.psa.results.net_benefit import Alternatives, is_best
from dxecon.psa.results.result import Result
from dxecon.psa.sensitivity.change_points import changes_of_best
from dxecon.psa.sensitivity.long_tables import in_blocks_of
from dxecon.psa.sensitivity.response_surface import ResponseSurface, cautions, means_mislead
from dxecon.psa.simulation import computed_once

logger = logging.getLogger(__name__)


@computed_once
def listed_sweeps(run: Evaluation) -> dict[str, Result]:
    """Those under the model's `sweeps`, by title."""
    found = {}
    for title, asked in run.structure.sweeps.items():
        with (run.structure.place / "sweeps" / title).blame():
            found[title] = sweep(run, asked, title)
    return found


def is_abridged(run: Evaluation, asked: Sweep) -> bool:
    """Whether its changes are sought among some strategies, as each takes a whole evaluation."""
    return run.contenders is not run and (asked.probabilistic or not run.is_quick_to_total)


def sweep(run: Evaluation, asked: Sweep, title: str = "") -> Result:
    names, strategies = tuple(asked.grids), run.strategies
    logger.info("Sweeping %s", listed(names))
    surface = ResponseSurface(run, names, asked.probabilistic)
    points, rows = list(itertools.product(*asked.grids.values())), []
    if not asked.probabilistic:
        surface.fill(points)
    for point in points:
        draws = surface.draws(point) if asked.probabilistic else None
        if point in surface.faults:
            continue
        cost, qalys = surface.known[point]
        alternatives = None if draws is None else Alternatives(*draws)
        for wtp in run.wtp:
            row = {
                **dict(zip(("value", "second_value"), point, strict=False)),
                **{"wtp": wtp, "strategy": strategies, "cost": cost, "qalys": qalys},
                "nmb": wtp * qalys - cost,
                "on_frontier": is_best(cost=cost, qalys=qalys, wtp=wtp),
            }
            if alternatives:
                acceptability = alternatives.at(wtp)
                row["probability_best"] = acceptability.probability
                row["probability_best_error"] = acceptability.probability_error
            rows.append(row)
    faults = list(surface.faults.values())
    if not rows:
        raise faults[-1]
    inputs = dict(zip(("input", "second_input"), names, strict=False))
    table = in_blocks_of(len(strategies), [inputs | row for row in rows])
    notes = cautions(run, names) + ([] if asked.probabilistic else means_mislead(run, run.wtp))
    if faults:
        notes.append(f"The model cannot take {plural(len(faults), 'point')}. {faults[-1]}")
    grid = asked.grids[names[0]]
    if len(names) == 1 and is_abridged(run, asked):
        surface = surface.among_best(NEAR)
        notes.append(
            "Every strategy was evaluated at each value of the grid. Between two values, a change "
            f"of the best was sought only among the {NEAR} best at each."
        )
    changes = [
        (wtp, value, surface.run.strategies[below], surface.run.strategies[above])
        for wtp in (run.wtp if len(names) == 1 else ())
        for value, below, above in changes_of_best(surface.means, grid, wtp, surface.some)
    ]
    how = "on the same draws" if asked.probabilistic else "with the other inputs at their means"
    return run.result(
        "sweep",
        f"{title or listed(names)}, {how}",
        table,
        notes,
        changes=pd.DataFrame(changes, columns=["wtp", "value", "below", "above"]),
    )
