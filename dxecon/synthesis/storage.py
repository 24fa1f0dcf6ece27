"""Saving and opening a fit. `dxecon.store.fits` has the format."""

from collections.abc import Mapping
from dataclasses import fields
from functools import partial
from os import PathLike
from pathlib import Path

from dxecon.errors import InputError
from dxecon.files import File
from dxecon.store.files.atomic_write import Content
from dxecon.store.files.destination import Destination
from dxecon.store.files.groups import Group
from dxecon.store.files.netcdf import read_groups, write_groups
from dxecon.store.fits.archive import StoredFit
from dxecon.synthesis.catalogue import family_of
from dxecon.synthesis.record import FitRecord


def save_fit(fit: FitRecord, path: Path, *, force: bool) -> None:
    if not path.parent.is_dir() or path.is_dir():
        raise InputError(
            f"{path}: the fit cannot be saved there. Name a file in a folder that exists."
        )
    inputs = [*(file.path for file in fit.files.values()), *fit.studies.personal]
    adopted = [path.name] if _is_fit(path) else []  # its own checksums vouch for it
    destination = Destination(
        path.parent, "Fit.save", [path.name], inputs=inputs, adopted=adopted, force=force
    )
    destination.write({path.name: fit_writer(fit)})


def fit_writer(fit: FitRecord) -> Content:
    return partial(write_groups, groups=to_groups(fit), kind="fit")


def _is_fit(path: Path) -> bool:
    try:
        read_fit(path)
    except InputError:
        return False
    return True


def read_fit(path: str | PathLike[str] | File) -> FitRecord:
    groups = read_groups(path, kind="fit")
    try:
        return from_groups(groups)
    except (KeyError, TypeError, ValueError):
        name = path.path if isinstance(path, File) else path
        raise InputError(f"{name}: this saved fit is damaged. Fit the studies again.") from None


def to_groups(fit: FitRecord) -> dict[str, Group]:
    return _stored(fit).to_groups()


def from_groups(groups: Mapping[str, Group]) -> FitRecord:
    return _restored(StoredFit.from_groups(groups))


def _stored(fit: FitRecord) -> StoredFit:
    return StoredFit(
        fit.options.model_dump(by_alias=True),
        sorted(fit.options.model_fields_set),
        fit.studies.table,
        {field.name: getattr(fit.studies, field.name) for field in fields(fit.studies)},
        {field.name: getattr(fit, field.name) for field in fields(fit)},
        _stored(fit.alternative) if fit.alternative else None,
    )


def _restored(stored: StoredFit) -> FitRecord:
    family = family_of(stored.options["model"])
    # Every option keeps the value that it had, whatever its default is now.
    options = family.options.model_validate(stored.options)
    return family.result(
        studies=family.data(stored.study_table, **stored.study_fields),
        options=family.options.model_construct(set(stored.given), **dict(options)),
        alternative=stored.alternative and _restored(stored.alternative),
        **stored.fields,
    )
