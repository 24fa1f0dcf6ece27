"""The result of a run's calibration, and how its scenarios and subgroups stand to it."""

from collections.abc import Iterator

import pandas as pd

from dxecon.errors import InputError, listed
from dxecon.psa.evaluation import Evaluation
from dxecon.psa.results.calibration import (
    doubts,
    infeasible_in_words,
    parameter_table,
    target_table,
)
from dxecon.psa.results.result import Result
from dxecon.psa.simulation import computed_once

SHOWN = ("parameter", "mean", "lower", "upper", "median", "prior", "informed")


@computed_once
def calibration(run: Evaluation) -> Result:
    structure = run.structure
    if not (own := structure.calibration):
        raise InputError("The model has no `calibration`. Add one, with parameters and targets.")
    parameters = parameter_table(structure, own)
    targets = target_table(own, run.scope, run.at_means)
    notes, draws, prior = doubts(own, parameters, targets), pd.DataFrame(), pd.DataFrame()
    if own.priors:
        names = list(parameters["parameter"])
        draws, prior = own.posterior.draws[names], own.posterior.prior[names]
        notes += [infeasible_in_words(own), *_under_withs(run)]
    title = "Calibrated parameters"
    details = {"targets": targets, "draws": draws, "prior": prior}
    return run.result("calibration", title, parameters, notes, SHOWN, **details)


def _under_withs(run: Evaluation) -> Iterator[str]:
    structure = run.structure
    assert structure.calibration
    read = {each.value.place.keys for own in structure.calibration.behind.values() for each in own}
    changed = dict.fromkeys(
        structure.labels[name]
        for name, value in structure.versions
        if name in structure.calibration.rests_on and value.place.keys not in read
    )
    if changed:
        yield (
            f"A `with` changes {listed(changed, most=6)} in a part of the model that no target "
            "describes. It applies to the calibrated draws, and does not calibrate again."
        )


def of_variant(base: Evaluation, varied: Evaluation, name: str) -> list[str]:
    """Whether a scenario or subgroup calibrated again, where that was in question."""
    then, now = base.structure.calibration, varied.structure.calibration
    if not (then and now and then.priors):
        return []
    if varied.model.calibrated_as and now is then:
        own = varied.structure
        changed = {
            n for n, place in own.replaced.items() if base.structure.replaced.get(n) != place
        }
        changed |= {other for n in changed for other in own.graph.implied.get(n, ())}
        touched = [own.labels[n] for n in sorted(changed & then.rests_on)] + sorted(own.reshaped)
        if not touched:
            return []
        return [
            f"“{name}” changes {listed(touched, most=6)} and does not calibrate again: it keeps "
            "the base case's posterior, so need not fit the targets."
        ]
    if not now.priors:
        return [f"“{name}” leaves no parameter to calibrate."]
    if now.posterior.key == then.posterior.key:
        return []
    return [f"“{name}” changes what the calibration rests on, so it was calibrated again."]
