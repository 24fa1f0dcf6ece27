"""Writing run.nc, the whole run in one file. docs/outputs.md lists its groups."""

from collections.abc import Iterator, Mapping
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dxecon.decision.calibration.calibration import Calibration
from dxecon.decision.model import Model
from dxecon.graph.evidence import Evidence
from dxecon.psa.evaluation import Evaluation
from dxecon.psa.run import PSA, Run
from dxecon.store.files.netcdf import Groups, to_dataset
from dxecon.store.runs.cohorts import cohort_groups
from dxecon.store.runs.provenance import file_group, files_by_reader, origins, versions
from dxecon.store.runs.saved import SavedPSA
from dxecon.store.runs.schema import (
    About,
    AboutRun,
    FitUse,
    Replaced,
    about_simulation,
    simulation_groups,
)
from dxecon.store.runs.sections_json import Attachments, as_stored
from dxecon.store.runs.stored_paths import without_absolute_paths
from dxecon.synthesis.storage import to_groups


def run_groups(psa: PSA, tables: Mapping[str, pd.DataFrame], out: Path) -> Groups:
    """The groups of a run.nc that is to lie in the folder `out`."""
    return without_absolute_paths(_groups(psa, tables, out))


def _groups(psa: PSA, tables: Mapping[str, pd.DataFrame], out: Path) -> Groups:
    files = {
        f"files/{at}": file_group(name, file, out, evidence=reader)
        for at, ((reader, name), file) in enumerate(files_by_reader(psa).items())
    }
    if isinstance(psa, SavedPSA):  # it stays the record of what was run then
        kept = psa.groups.items()
        return {name: group for name, group in kept if not name.startswith("files/")} | files
    attached = Attachments()
    about = about_simulation(psa.simulation, date=str(date.today()), versions=versions())
    groups = files | {f"tables/{name}": to_dataset(table) for name, table in tables.items()}
    if isinstance(psa, Run):
        run = psa.evaluation
        about = _about_run(run, about, attached)
        for name in run.structure.evidence:
            sample = run.structure.joint_inputs[name].sample(run.scope.rows)
            columns = {key: np.broadcast_to(own, run.size) for key, own in sample.columns.items()}
            groups[f"evidence/{name}"] = to_dataset(pd.DataFrame(columns))
        groups |= cohort_groups(psa)
        if posteriors := {whose: own.posterior for whose, own in calibrations_needed(run.model)}:
            distinct = list({own.key: own for own in posteriors.values()}.values())
            keys = [own.key for own in distinct]
            users = [(whose, keys.index(own.key)) for whose, own in posteriors.items()]
            about = about.model_copy(update={"posteriors": users})
            for at, own in enumerate(distinct):
                groups |= {f"posteriors/{at}/{key}": part for key, part in own.to_groups().items()}
    for at, frame in enumerate(attached.frames):
        groups[f"frames/{at}"] = to_dataset(as_stored(frame))
    for at, fit in enumerate(attached.fits):
        groups |= {f"fits/{at}/{key}": part for key, part in to_groups(fit).items()}
    return simulation_groups(psa.simulation, about) | groups


def _with_variants(model: Model) -> dict[tuple[str, ...], Model]:
    found: dict[tuple[str, ...], Model] = {(): model}
    for kind, own in model.variants.items():
        found.update({(kind, name): variant for name, variant in own.items()})
    return found


def calibrations_needed(model: Model) -> Iterator[tuple[tuple[str, ...], Calibration]]:
    """Each calibration that a run has to make, after the scenario or subgroup whose it is."""
    for whose, own in _with_variants(model).items():
        if (calibration := own.structure.calibration) and calibration.priors:
            yield whose, calibration


def fits_needed(model: Model) -> Iterator[tuple[list[str], Evidence, str, tuple[int, int, str]]]:
    """Each evidence that a run has to fit: whose it is, its key, and what its sampler takes."""
    for variant, own in _with_variants(model).items():
        settings = own.structure.settings
        for name, evidence in own.structure.evidence.items():
            if evidence.fit_key:
                run = settings.draws, settings.seed, name
                yield [*variant, "evidence", name], evidence, evidence.fit_key(*run), run


def _about_run(run: Evaluation, about: About, attached: Attachments) -> AboutRun:
    model, own = run.model, run.scope.rows.samples
    fits: dict[str, Any] = {}
    users = []
    for whose, evidence, key, asked in fits_needed(model):
        if key not in fits:  # the run's own fit also holds what its report has worked out
            sample = own.get(whose[1]) if whose[0] == "evidence" else None
            fits[key] = attached.plain((sample or evidence.sampler(*asked)).fit)
        users.append(FitUse.model_validate({"for": whose, "fit": fits[key]}))
    origin = model.structure.place.origin
    return AboutRun(
        **dict(about),
        seed=model.structure.settings.seed,
        model=attached.plain(model.spec.written()),
        model_file=origin.name,
        lines=list(origin.lines.items()),
        cells=list(origin.cells.items()),
        sheets=sorted(origin.sheets),
        made_apart={name: own.name for name, own in origins(model).items() if name},
        replaced=[
            Replaced(name=name, value=attached.plain(value), by=place.origin.name)
            for name, value, place in model.replaced
        ],
        fits=users,
    )
