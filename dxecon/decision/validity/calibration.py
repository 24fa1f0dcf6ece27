"""Where a calibration's draws would not be those of the model that was meant."""

from collections.abc import Iterator

from dxecon.decision.calibration.calibration import Calibration
from dxecon.decision.calibration.priors import can_be_calibrated
from dxecon.decision.markov.chain import clocks_read
from dxecon.decision.structure import Structure
from dxecon.errors import listed
from dxecon.graph.named_values import layers
from dxecon.graph.traits import level_name
from dxecon.spec.sections.calibration import RECALIBRATE


def calibration_faults(structure: Structure) -> list[str]:
    if not (calibration := structure.calibration):
        return []
    return [
        *_without_priors(structure, calibration),
        *_changing_priors(structure, calibration),
        *_left_out(calibration),
        *_uninformative(calibration),
    ]


def _without_priors(structure: Structure, calibration: Calibration) -> Iterator[str]:
    graph, place = structure.written, calibration.place / "parameters"
    for at, (entry, names) in enumerate(calibration.listed.items()):
        if not names:
            behind = graph.behind({graph.resolve(entry, place)} & graph.values.keys())
            drawn = sorted({graph.values[name].random for name in behind} - {""})
            remedy = f"List {listed(drawn)}, on which it rests." if drawn else "Give it one."
            yield f"{place / at}: {entry} has no distribution to be its prior. {remedy}"
        for name in (name for name in names if not can_be_calibrated(graph, name)):
            yield (
                f"{place / at}: {name} is not one number, so it cannot be calibrated. Make it "
                "certain, and calibrate a parameter that multiplies it."
            )


def _changing_priors(structure: Structure, calibration: Calibration) -> Iterator[str]:
    graph, levels = calibration.graph, map(level_name, structure.traits)
    changing = structure.with_targets.union(levels)
    for name, prior in calibration.priors.items():
        if len(layers(value := graph.values[name])) > 1:
            yield (
                f"{value.place}: {name} is calibrated, so calibrating again would undo this "
                f"change. To apply it to the posterior, make it a scenario with `{RECALIBRATE}: "
                f"false`. To calibrate from another prior, give {name} that distribution."
            )
        read = graph.behind(prior.definition.inputs)
        if moving := sorted(read & changing | clocks_read(graph, [name])):
            yield (
                f"{prior.place}: {name} is calibrated, so it is one number in each draw, but its "
                f"prior reads {listed(moving)}, which varies within the model. Calibrate a "
                "parameter that has a prior of its own, and write this as a formula of it."
            )


def _left_out(calibration: Calibration) -> Iterator[str]:
    """An uncertain value that was drawn apart from the posterior would break the fit."""
    priors, graph = calibration.priors, calibration.graph
    readers = {
        f"the target {target.name!r}": [(each.name, each.value) for each in behind]
        for target, behind in calibration.behind.items()
    }
    for name in priors:
        readers[f"the prior of {name}"] = [(n, graph.values[n]) for n in graph.behind([name])]
    for reader, values in readers.items():
        drawn = {value.random for _, value in values} - {""}
        if groups := drawn.difference(prior.random for prior in priors.values()):
            yield (
                f"{calibration.place / 'parameters'}: {reader} depends on "
                f"{listed(sorted(groups), most=20)}, which "
                f"{'is' if len(groups) == 1 else 'are'} uncertain but not calibrated. Drawing "
                "such a value apart would break the fit. List it here too, or give it one number."
            )


def _uninformative(calibration: Calibration) -> Iterator[str]:
    for target, behind in calibration.behind.items() if calibration.is_as_written else ():
        if calibration.priors.keys().isdisjoint(each.name for each in behind):
            yield (
                f"{target.place}: the target {target.name!r} does not depend on any calibrated "
                f"parameter ({listed(calibration.priors, most=6)}), so it can tell nothing of "
                "them. Correct its `value`, or mark it `use: validation`."
            )
