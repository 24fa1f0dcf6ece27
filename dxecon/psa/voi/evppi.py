"""The expected value of perfect information about some inputs."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from dxecon.decision.people import PREVALENCE
from dxecon.decision.testing.dependence import OBSERVED
from dxecon.errors import InputError, listed, plural, warn
from dxecon.graph.streams import Array
from dxecon.psa.evaluation import Evaluation
from dxecon.psa.results.result import Result
from dxecon.psa.sensitivity.input_groups import columns_of, label_of, uncertain_inputs
from dxecon.psa.simulation import InputGroups, Simulation, computed_once
from dxecon.psa.voi.regression import Smoother, Smoothers, information
from dxecon.spec.places import Origin, Place
from dxecon.spec.records import as_list
from dxecon.spec.sections.calibration import CALIBRATION

logger = logging.getLogger(__name__)

MOST_RAW = 4  # inputs; a model can sum up a larger group in two numbers for each strategy
LEAST_DRAWS, DRAWS_FOR_AN_INPUT = 500, 250
COLUMNS = ["wtp", "parameters", "evppi", "standard_error", "share_of_evpi"]

Regression = tuple[Smoothers, int]  # with its number of variables
_PLACE = Place(Origin("evppi"))


@computed_once
def default_partial_value(psa: Simulation) -> Result:
    return partial_value(psa, psa.groups)


def partial_value(psa: Simulation, asked: InputGroups) -> Result:
    rows, rough = [], {}
    groups = _default_groups(psa) if asked is None else _read(asked)
    for at, (label, names) in enumerate(groups.items()):
        logger.info("Valuing information about %s (%d of %d)", label, at + 1, len(groups))
        smoother, size = (
            of_model(psa, names) if isinstance(psa, Evaluation) else of_columns(psa, names)
        )
        if psa.size < (needed := max(LEAST_DRAWS, DRAWS_FOR_AN_INPUT * size)) and size:
            rough[psa.labels[label]] = needed
        for wtp in psa.wtp:
            value, error = information(psa.net_benefit(wtp), smoother)
            rows.append((wtp, label, value, error, value / (psa.acceptability[wtp].evpi or np.nan)))
    rows.sort(key=lambda row: (psa.wtp.index(row[0]), -row[2] if asked is None else 0))
    numbers = dict.fromkeys(COLUMNS[2:], float)  # even with no rows
    table = pd.DataFrame(rows, columns=COLUMNS).astype(numbers)
    if psa.population:
        table["population_evppi"] = psa.population * table["evppi"]
    notes = []
    if rough:
        notes.append(
            f"With {plural(psa.size, 'draw')}, the EVPPI of {listed(rough, most=5)} is rough, "
            f"and apt to be too high. Use at least {max(rough.values()):,} draws."
        )
        warn(notes[0])
    title = "Expected value of perfect information about some inputs (EVPPI), per person"
    return psa.result("evppi", title, table, notes)


def _default_groups(psa: Simulation) -> dict[str, list[str]]:
    if isinstance(psa, Evaluation):
        return model_groups(psa)
    return {name: [name] for name, draws in psa.inputs.items() if draws.nunique() > 1}


def _read(asked: InputGroups) -> dict[str, list[str]]:
    if isinstance(asked, Mapping):
        groups = {str(label): list(map(str, as_list(names))) for label, names in asked.items()}
    else:
        groups = {
            ",".join(map(str, as_list(g))): list(map(str, as_list(g))) for g in as_list(asked)
        }
    if not all(groups.values()):
        raise _PLACE.error("a group is empty. Name at least one input.")
    return groups


def _on_columns(columns: Sequence[Array], size: int) -> Regression:
    smoother = Smoother(np.reshape(columns, (-1, size)))
    return smoother, sum(bool(np.ptp(column)) for column in columns)


def of_columns(psa: Simulation, names: list[str]) -> Regression:
    """For draws made elsewhere. A name that is no column may be several, or start several."""
    inputs = psa.inputs
    names = [p.strip() for name in names for p in ([name] if name in inputs else name.split(","))]
    known = list(inputs.columns)
    joint = {
        name: [c for c in known if c.startswith(f"{name}.")] for name in names if name not in known
    }
    names = [column for name in names for column in joint.get(name) or [name]]
    columns = [
        inputs[_PLACE.choose(name, known, "input")].to_numpy() for name in dict.fromkeys(names)
    ]
    return _on_columns(columns, psa.size)


def members(run: Evaluation, written: Sequence[str], place: Place = _PLACE) -> list[str]:
    """The values meant: a synthesis, joint input or dependence entry stands for all its own."""
    structure = run.structure
    whole: dict[str, list[str]] = {name: [] for name in structure.joint_inputs}
    whole |= uncertain_inputs(structure)
    if structure.calibration:
        whole |= {name: own for name, own in structure.calibration.listed.items() if own}
    for entry in (entry for entry in structure.joint.entries if entry.measure != OBSERVED):
        whole[entry.name] = [
            n for own in uncertain_inputs(structure, entry.names).values() for n in own
        ]
    names: list[str] = []
    for name in written:
        parts = [name] if name in whole or name in structure.graph.values else name.split(",")
        for part in map(str.strip, parts):
            if part in whole:
                names += whole[part]
            elif (
                full := structure.graph.resolve(part, place, also=whole)
            ) in structure.graph.values:
                names.append(full)
            else:  # one name for a value in each state
                names += structure.graph.implied[full]
    return list(dict.fromkeys(names))


def of_model(run: Evaluation, written: list[str]) -> Regression:
    """On the inputs' own draws or, for a large group, on the increments that they alone cause."""
    names = members(run, written)
    columns = columns_of(names, run.scope)
    if columns is not None and len(columns) <= MOST_RAW:
        return _on_columns(columns, run.size)
    try:
        # Functions of these inputs alone, and all that matters of them if the model is multilinear.
        results = run.results_varying(tuple(names))
    except InputError:
        if columns is None:
            raise
        return _on_columns(columns, run.size)
    return lambda rival, best: Smoother(results[:, rival] - results[:, best]), 2


def model_groups(run: Evaluation) -> dict[str, list[str]]:
    """Each synthesis, prevalence, each dependence entry, each other input, and the model's own."""
    structure = run.structure
    left = uncertain_inputs(structure)
    behind = {PREVALENCE if structure.people.has_prevalence else "states": structure.people.names}
    behind |= {f"{entry.name} (dependence)": entry.names for entry in structure.joint.entries}
    groups = {}
    for label, names in behind.items():
        own = [
            g
            for g in uncertain_inputs(structure, names)
            if g in left
            and g not in structure.evidence
            and not (structure.calibration and g == CALIBRATION)
        ]
        if own:
            groups[label] = [name for group in own for name in left.pop(group)]
    for group, names in left.items():
        label = label_of(structure, group, names)
        groups[group if label in groups else label] = names
    return groups | named_groups(run)


def named_groups(run: Evaluation) -> dict[str, list[str]]:
    """The groups that the model lists under `research`."""
    place = run.structure.place / "research" / "groups"
    return {
        label: members(run, names, place / label)
        for label, names in run.structure.research.groups.items()
    }
