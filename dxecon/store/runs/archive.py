"""Writing run.nc, the whole run in one file. docs/outputs.md lists its groups."""

import json
from collections.abc import Iterator, Mapping
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dxecon.decision.model import Model
from dxecon.graph.evidence import Evidence
from dxecon.psa.results.cost_effectiveness import PSA
from dxecon.psa.run import Run
from dxecon.store.files.netcdf import to_dataset
from dxecon.store.runs.provenance import file_group, files_by_reader, origins, versions
from dxecon.store.runs.sections_json import Attachments, as_stored
from dxecon.store.runs.stored_paths import without_absolute_paths
from dxecon.synthesis.storage import to_groups

if TYPE_CHECKING:
    import xarray as xr

# The attributes of `about` that are fields of a PSA. The keys are the format, and never change.
FIELDS = {
    "title": "title",
    "comparator": "comparator",
    "wtp": "wtp",
    "currency": "currency",
    "notes": "notes",
    "wtp_grid": "_wtp_grid",
    "population": "_population",
    "groups": "_groups",
    "defaults": "_defaults",
}


def run_groups(psa: PSA, tables: Mapping[str, pd.DataFrame], out: Path) -> dict[str, "xr.Dataset"]:
    """The groups of a run.nc that is to lie in the folder `out`."""
    return without_absolute_paths(_groups(psa, tables, out))


def _groups(psa: PSA, tables: Mapping[str, pd.DataFrame], out: Path) -> dict[str, "xr.Dataset"]:
    import xarray as xr

    files = {
        f"files/{at}": file_group(name, file, out, evidence=reader)
        for at, ((reader, name), file) in enumerate(files_by_reader(psa).items())
    }
    if psa._saved:  # it stays the record of what was run then
        kept = psa._saved.groups.items()
        return {name: group for name, group in kept if not name.startswith("files/")} | files
    attached = Attachments()
    about = {key: attached.plain(getattr(psa, name)) for key, name in FIELDS.items()}
    about |= {"draws": psa._size, "date": str(date.today()), "versions": versions()}
    results = {"cost": psa._cost, "qalys": psa._qalys}
    groups = {
        "results": xr.Dataset(
            {name: (("strategy", "draw"), values) for name, values in results.items()},
            coords={"strategy": list(psa.strategies)},
        ),
        "inputs": to_dataset(psa._inputs),
        **{f"tables/{name}": to_dataset(table) for name, table in tables.items()},
        **files,
    }
    if isinstance(psa, Run):
        about |= _about_model(psa, attached)
        for name in psa._structure.evidence:
            sample = psa._structure.joint_inputs[name].sample(psa._scope)
            columns = {
                key: np.broadcast_to(values, psa._size) for key, values in sample.columns.items()
            }
            groups[f"evidence/{name}"] = to_dataset(pd.DataFrame(columns))
    for at, frame in enumerate(attached.frames):
        groups[f"frames/{at}"] = to_dataset(as_stored(frame))
    for at, fit in enumerate(attached.fits):
        groups |= {f"fits/{at}/{key}": part for key, part in to_groups(fit).items()}
    return groups | {
        "about": xr.Dataset(attrs={key: json.dumps(value) for key, value in about.items()})
    }


def fits_needed(model: Model) -> Iterator[tuple[list[str], Evidence, str, tuple[int, int, str]]]:
    """Each evidence that a run has to fit: whose it is, its key, and what its sampler takes."""
    models: dict[tuple[str, ...], Model] = {(): model}
    models |= {(kind, name): m for kind, own in model.variants.items() for name, m in own.items()}
    for variant, own in models.items():
        settings = own.structure.settings
        for name, evidence in own.structure.evidence.items():
            if evidence.fit_key:
                run = settings.draws, settings.seed, name
                yield [*variant, "evidence", name], evidence, evidence.fit_key(*run), run


def _about_model(run: Run, attached: Attachments) -> dict[str, Any]:
    model, own = run.model, run._scope.rows.samples
    fits: dict[str, Any] = {}
    users = []
    for whose, evidence, key, asked in fits_needed(model):
        if key not in fits:  # the run's own fit also holds what its report has worked out
            sample = own.get(whose[1]) if whose[0] == "evidence" else None
            fits[key] = attached.plain((sample or evidence.sampler(*asked)).fit)
        users.append({"for": whose, "fit": fits[key]})
    origin = model.structure.place.origin
    return {
        "seed": model.structure.settings.seed,
        "model": attached.plain(model._sections),
        "model_file": origin.name,
        "lines": [[list(keys), line] for keys, line in origin.lines.items()],
        "made_apart": {name: own.name for name, own in origins(model).items() if name},
        "replaced": [
            {"name": name, "value": attached.plain(value), "by": place.origin.name}
            for name, value, place in model.replaced
        ],
        "fits": users,
    }
