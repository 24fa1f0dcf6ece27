"""Does prevalence matter?"""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from dxecon.display import percent
from dxecon.errors import InputError
from dxecon.psa.run import Run
from dxecon.psa.sensitivity.prevalence import is_linear
from dxecon.report.document import Document, Method
from dxecon.report.figures.runs.cost_effectiveness import ceac_panels
from dxecon.report.figures.style import WIDTH, context_of
from dxecon.report.sections.base_case.screening import programmes_used
from dxecon.report.sections.phrases import changes_of_best


def prevalence(document: Document, run: Run) -> None:
    document.section("Does prevalence matter?")
    try:
        sweep = run.prevalence_sweep()
    except InputError as error:
        document.text(f"Prevalence is not swept. {error}")
        document.csv(
            "prevalence",
            pd.DataFrame(columns=["prevalence", "wtp", "strategy", "nmb", "probability_best"]),
        )
        document.csv("crossovers", pd.DataFrame(columns=["wtp", "prevalence", "below", "above"]))
        return
    crossovers = sweep.details["crossovers"]
    document.csv("prevalence", sweep.table)
    document.csv("crossovers", crossovers)
    linear = is_linear(run.evaluation)
    document.method(
        "Prevalence is fixed at each value in turn, on the same draws of everything else.",
        Method(
            "It is the share who are diseased at the start, and not the rate at which disease "
            "arises later."
            if programmes_used(run.model.structure)
            else ""
        ),
        Method(
            "Net benefit is linear in it, so the crossovers are exact."
            if linear
            else "Net benefit need not be linear in it, so the crossovers are found numerically."
        ),
        "The best strategy is the same at every prevalence." if crossovers.empty else "",
        *sweep.notes,
    )
    document.table("Where the best strategy changes, between 0 and 1.", changes_of_best(crossovers))
    document.figure("prevalence", "Expected net benefit at each prevalence.", sweep)
    grid = np.unique(sweep.table["prevalence"])
    if len(grid) > 1 and not run.effect.is_none:
        caption = "The best strategy at each prevalence and willingness to pay."
        document.figure("prevalence_map", caption, sweep, "map")
    if not run.simulation.is_uncertain:
        return
    caption = "The probability that each strategy is best, at each prevalence."
    document.figure("prevalence_probability", caption, sweep, "probability")
    if run.effect.is_none:  # it has no curves of acceptability
        return
    own = context_of(sweep).own_prevalence
    chosen = dict.fromkeys(grid[np.abs(grid - own * factor).argmin()] for factor in (0.5, 2))
    curves = {
        f"Prevalence {percent(point)}": replace(
            run.at_prevalence(point).ceac(), context=run.simulation.context
        )
        for point in chosen
    }
    caption = (
        "Acceptability curves at other prevalences. For any other, run with --set prevalence=."
    )
    document.drawing("ceac_by_prevalence", caption, partial(ceac_panels, curves), (WIDTH, 3.8))
