"""Reading run.nc. It is data: nothing in it is run, and nothing that it names is opened."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from functools import cached_property
from importlib.metadata import version
from itertools import count, takewhile
from os import PathLike
from pathlib import Path

import numpy as np

from dxecon.decision.calibration.posterior import Posterior
from dxecon.decision.model import Model, model_of
from dxecon.decision.validity.faults import faults
from dxecon.display import number
from dxecon.errors import InputError, warn
from dxecon.files import File
from dxecon.psa.evaluation import Evaluation, evaluate_model
from dxecon.psa.run import PSA, Run
from dxecon.psa.simulation import Simulation
from dxecon.spec.model import read_spec
from dxecon.spec.places import Origin, Place
from dxecon.spec.replacing import Replacement
from dxecon.store.files.netcdf import (
    FORMATS,
    Groups,
    find_saved,
    from_dataset,
    read_groups,
    read_with_format,
    subgroups,
)
from dxecon.store.runs.archive import calibrations_needed, fits_needed
from dxecon.store.runs.cohorts import restore_analyses, restore_answers
from dxecon.store.runs.migrations import MIGRATIONS
from dxecon.store.runs.provenance import saved_file
from dxecon.store.runs.saved import SavedPSA
from dxecon.store.runs.schema import AboutRun, read_about, read_simulation
from dxecon.store.runs.sections_json import Attachments
from dxecon.store.runs.stored_paths import without_absolute_paths
from dxecon.synthesis.api import load_fit
from dxecon.synthesis.evidence.entries import read_evidence
from dxecon.synthesis.fit import Fit
from dxecon.synthesis.storage import from_groups

# Of a result's own size. Processors and library versions differ by far less.
TOLERANCE = 1e-8


def load_run(path: str | PathLike[str]) -> Run | PSA:
    """Open the results that `dxecon run`, `dxecon psa` or `write_report` saved.

    It reads run.nc alone, and fits nothing. ``draws``, ``notes`` and the results that need only
    draws, such as `PSA.incremental` and `PSA.ceac`, come from the stored draws at once.

    The model is built and evaluated when ``model``, a further analysis, a report or an export
    first needs it. A warning then says if this version of dxecon computes other results from it,
    or would refuse to run it.

    Parameters
    ----------
    path
        A folder of results, or its run.nc.

    Returns
    -------
    Run or PSA
        A `Run`; or a `PSA`, if the draws were made elsewhere.

    Raises
    ------
    InputError
        If the file is damaged, is of a later format, or holds a fit.

    Examples
    --------
    >>> run = load_run("results")
    >>> run.incremental()
    >>> evaluate(run.model.replace({"Scan.cost": 60}))
    """
    path, kind = find_saved(Path(path))
    if kind == "fit":
        raise InputError(
            f"{path}: this is a fit of studies, not a run of a model. Name it under `evidence` in "
            "a model file, and use the folder that `dxecon run` writes."
        )
    groups, saved_as = read_with_format(path, kind="run")
    with _reading(path):
        groups = without_absolute_paths(groups)
        for earlier in range(saved_as, FORMATS["run"]):
            groups = MIGRATIONS[earlier](groups)
        about = read_about(groups)
        simulation = read_simulation(groups, about)
        if isinstance(about, AboutRun):
            return SavedRun(simulation, path, about, groups)
        files = _files(groups, path.parent).get("", {})
        return SavedPSA(replace(simulation, files=files), path, about, groups)


class SavedRun(SavedPSA, Run):
    """A `Run` that builds and evaluates its model only when something asks for it."""

    about: AboutRun

    @property
    def evaluation(self) -> Evaluation:
        """The only way to the model, so that no recomputed number comes before the alert."""
        return self._rebuilt[0]

    @property
    def alert(self) -> str:
        return self._rebuilt[1]

    @cached_property
    def _rebuilt(self) -> tuple[Evaluation, str]:
        stored, about = self.simulation, self.about
        with _reading(self.path):
            model = _model(about, self.groups, self.path.parent)
            sizes = model.structure.draws, model.structure.settings.draws
            if model.strategies != stored.strategies or stored.size not in sizes:
                raise ValueError("the results are not those of the model")
            fresh = evaluate_model(model, draws=stored.size)
            doubts = [
                _superseded(fresh.model, about),
                _disagreement(stored, fresh, about.versions["dxecon"]),
            ]
        if alert := " ".join(filter(None, doubts)):
            warn(f"{self.path}: {alert}")
        as_stored = {field.name: getattr(stored, field.name) for field in fields(Simulation)}
        restored = replace(fresh, **as_stored)
        with _reading(self.path):
            restore_analyses(restored, self.groups)
        return restored, alert


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Blame the file for whatever goes wrong inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: this saved run cannot be opened. {error}") from None
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError):
        raise InputError(f"{path}: this saved run is damaged. Run the model again.") from None


def load_saved_fit(path: Path) -> Fit:
    """A fit with the file of studies that `write_report` saved beside it, if any."""
    fit, files = load_fit(path), subgroups(read_groups(path, kind="fit"), "files/").values()
    try:
        return replace(fit, files={g.attrs["name"]: saved_file(g, path.parent) for g in files})
    except (KeyError, ValueError):
        raise InputError(f"{path}: this saved fit is damaged. Fit the studies again.") from None


def _files(groups: Groups, folder: Path) -> dict[str, dict[str, File]]:
    """By name, under the evidence that read them if it was made apart, and otherwise under ""."""
    files: dict[str, dict[str, File]] = {}
    for own in _numbered(groups, "files"):
        attributes = own[""].attrs
        read = files.setdefault(attributes["evidence"], {})
        read[attributes["name"]] = saved_file(own[""], folder)
    return files


def _numbered(groups: Groups, folder: str) -> list[Groups]:
    """The groups under `folder/0`, `folder/1` and so on, where "" names that group itself."""
    named = {f"{name}/": group for name, group in subgroups(groups, f"{folder}/").items()}
    found = takewhile(bool, (subgroups(named, f"{at}/") for at in count()))
    return [{name.rstrip("/"): group for name, group in own.items()} for own in found]


def _model(about: AboutRun, groups: Groups, folder: Path) -> Model:
    attached = Attachments(
        [from_dataset(own[""]) for own in _numbered(groups, "frames")],
        [from_groups(own) for own in _numbered(groups, "fits")],
    )
    files, lines = _files(groups, folder), dict(about.lines)
    restore_answers(files, groups)
    root = Place(Origin(about.model_file, lines=lines, files=files.get("", {}), sealed=True))
    root.origin.cells, root.origin.sheets = dict(about.cells), set(about.sheets)
    root.origin.is_format_1 = about.first_format == 1
    sections = attached.restored(about.model)
    for name, options in (sections.get("evidence") or {}).items():
        place = root / "evidence" / name
        if (maker := about.made_apart.get(name)) is not None:
            place = Place(Origin(maker, files=files.get(name, {}), sealed=True))
        sections["evidence"][name] = read_evidence(options, place)
    replaced = [
        Replacement(own.name, attached.restored(own.value), Place(Origin(own.by)) / own.name)
        for own in about.replaced
    ]
    model = model_of(read_spec(sections, root), root, replaced)
    fits = {use.evidence: attached.fits[use.fit["$fit"]] for use in about.fits}
    for whose, evidence, key, _ in fits_needed(model):
        evidence.place.origin.fits[key] = fits[tuple(whose)]
    posteriors = [Posterior.from_groups(own) for own in _numbered(groups, "posteriors")]
    root.origin.fits |= {own.key: own for own in posteriors}  # for any model made from this one
    for user, calibration in calibrations_needed(model):
        calibration.restored = posteriors[dict(about.posteriors)[user]]
    return model


def _superseded(model: Model, about: AboutRun) -> str:
    """Why running the same model file today would stop, or give other results."""
    if not (reasons := [*faults(model), *about.outdated]):
        return ""
    return " ".join(
        [
            "The main results are those that were saved, but the model should be run again.",
            *reasons,
        ]
    )


def _disagreement(stored: Simulation, fresh: Simulation, saved_by: str) -> str:
    gaps = []
    for name, then, now in (
        ("cost", stored.cost, fresh.cost),
        ("QALYs", stored.qalys, fresh.qalys),
    ):
        if not (gap := np.abs(now - then)).max() <= TOLERANCE * np.abs(then).max():
            strategy = stored.strategies[gap.max(axis=-1).argmax()]
            gaps.append(f"the {name} of {strategy} by up to {number(gap.max())} in a draw")
    if not gaps:
        return ""
    return (
        f"The results that dxecon {saved_by} stored are not those that dxecon {version('dxecon')} "
        f"computes from the same model: they differ in {', and '.join(gaps)}. The draws and the "
        "main results are the stored ones; every further analysis and export is computed afresh, "
        "and may not match them. Run the model again to have one set."
    )
