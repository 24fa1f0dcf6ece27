"""Fits kept by the content of their data and options, so that changing a cost refits nothing."""

import hashlib
import logging
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from dxecon.store.files.atomic_write import replace_files
from dxecon.store.files.cache import cache_folder
from dxecon.store.fits.archive import as_json
from dxecon.synthesis.catalogue import family_of
from dxecon.synthesis.inputs import Data, Options
from dxecon.synthesis.record import FitRecord
from dxecon.synthesis.storage import fit_writer, read_fit

logger = logging.getLogger(__name__)


def fit_key(studies: Data, options: Options, revision: int = 0) -> str:
    # The filters have done their work on the table already.
    chosen = options.model_dump(exclude={"test", "exclude", "where", "columns"})
    chosen["seed"] = options.fit_seed
    content = [revision, studies.table.to_csv(index=False), studies.tests, studies.details, chosen]
    return hashlib.sha256(as_json(content).encode()).hexdigest()[:32]


def _path(studies: Data, options: Options) -> Path:
    revision = family_of(options.model).revision
    return cache_folder("fits") / f"{fit_key(studies, options, revision)}.fit.nc"


def is_cached(studies: Data, options: Options) -> bool:
    return os.access(_path(studies, options), os.R_OK)  # which never raises OSError


def cached_fit(studies: Data, options: Options, make: Callable[[], FitRecord]) -> FitRecord:
    """The stored fit if there is a sound one, or else a new one. No fault of the cache is fatal."""
    path = _path(studies, options)
    try:
        if path.is_file():
            fit = _relabelled(read_fit(path), studies, options)
            logger.info("Using the cached fit of %s", studies.source)
            return fit
    except Exception as error:  # HDF5 reports damage in many ways, and the remedy is one
        logger.info("Ignoring a cached fit: %s", error)
    fit = make()
    try:
        replace_files(path.parent, {path.name: fit_writer(fit)})
    except Exception as error:
        logger.info("The fit was not cached: %s", error)
    return fit


def _relabelled(fit: FitRecord, studies: Data, options: Options) -> FitRecord:
    """The same table may come from another file, or through other filters."""
    alternative = fit.alternative and replace(fit.alternative, studies=studies)
    return replace(fit, studies=studies, alternative=alternative, options=options)
