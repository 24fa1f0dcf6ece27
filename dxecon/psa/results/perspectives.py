"""The results from each perspective, on the same draws."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from dxecon.decision.costing.perspectives import categories_of, counts, switches
from dxecon.errors import InputError
from dxecon.psa.evaluation import Evaluation
from dxecon.psa.results.result import Result
from dxecon.psa.results.strategy_totals import costs_and_qalys
from dxecon.psa.sensitivity.variants import stacked
from dxecon.psa.simulation import computed_once


@computed_once
def perspectives(run: Evaluation) -> Result:
    if not (every := run.structure.settings.perspectives):
        raise InputError(
            "The model has no perspectives. Add them under `settings`, as in "
            "`perspectives: {NHS: {without: [travel]}, Societal: all}`."
        )

    def runs() -> Iterator[tuple[str, Evaluation]]:
        for title, own in every.items():
            scope = run.scope.redefine(switches(run.scope.graph, own))
            yield title, replace(run, cost=costs_and_qalys(run.structure, scope)[0], scope=scope)

    result = stacked(run, "perspective", runs(), [])
    rows = [
        (category, title, counts(own, category))
        for category in categories_of(run.structure)
        for title, own in every.items()
    ]
    counted = pd.DataFrame(rows, columns=["category", "perspective", "counted"])
    title = "Fully incremental results from each perspective"
    return replace(result, title=title, details=result.details | {"categories": counted})
