"""Any value, or any two, over a grid."""

import itertools
import logging
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dxecon.decision.analyses import Sweep
from dxecon.errors import listed, plural
from dxecon.psa.results.net_benefit import Contestants, is_best
from dxecon.psa.results.result import Result
from dxecon.psa.sensitivity.change_points import changes_of_best
from dxecon.psa.sensitivity.surface import Surface, cautions, means_mislead

if TYPE_CHECKING:
    from dxecon.psa.run import Run

logger = logging.getLogger(__name__)


def sweep(run: "Run", asked: Sweep, title: str = "") -> Result:
    names, strategies = tuple(asked.grids), list(run.strategies)
    logger.info("Sweeping %s", listed(names))
    surface = Surface(run, names, asked.probabilistic)
    points, rows = list(itertools.product(*asked.grids.values())), []
    if not asked.probabilistic:
        surface.fill(points)
    for point in points:
        draws = surface.draws(point) if asked.probabilistic else None
        if point in surface.faults:
            continue
        cost, qalys = surface.known[point]
        contestants = None if draws is None else Contestants(*draws)
        for wtp in run.wtp:
            row = {
                **dict(zip(("value", "second_value"), point, strict=False)),
                **{"wtp": wtp, "strategy": strategies, "cost": cost, "qalys": qalys},
                "nmb": wtp * qalys - cost,
                "on_frontier": is_best(cost=cost, qalys=qalys, wtp=wtp),
            }
            if contestants:
                contest = contestants.at(wtp)
                row["probability_best"] = contest.probability
                row["probability_best_error"] = contest.probability_error
            rows.append(row)
    faults = list(surface.faults.values())
    if not rows:
        raise faults[-1]
    columns = {
        key: np.concatenate([np.broadcast_to(row[key], len(strategies)) for row in rows])
        for key in rows[0]
    }
    table = pd.DataFrame(dict(zip(("input", "second_input"), names, strict=False)) | columns)
    notes = cautions(run, names) + ([] if asked.probabilistic else means_mislead(run, run.wtp))
    if faults:
        notes.append(f"The model cannot take {plural(len(faults), 'point')}. {faults[-1]}")
    grid = asked.grids[names[0]]
    changes = [
        (wtp, value, strategies[below], strategies[above])
        for wtp in (run.wtp if len(names) == 1 else ())
        for value, below, above in changes_of_best(surface.means, grid, wtp, surface.some)
    ]
    how = "on the same draws" if asked.probabilistic else "with the other inputs at their means"
    return run._result(
        "sweep",
        f"{title or listed(names)}, {how}",
        table,
        notes,
        changes=pd.DataFrame(changes, columns=["wtp", "value", "below", "above"]),
    )
