"""Calibrations kept by what they rest on, so that changing a cost repeats none."""

import logging
import os
from pathlib import Path

from dxecon.decision.calibration.posterior import Posterior
from dxecon.store.files.atomic_write import replace_files
from dxecon.store.files.cache import cache_folder
from dxecon.store.files.netcdf import read_groups, write_groups

logger = logging.getLogger(__name__)


def _path(key: str) -> Path:
    return cache_folder("calibrations") / f"{key}.nc"


def read_cached(key: str) -> Posterior | None:
    """The calibration of this key, if a sound one is kept. No fault of the cache is fatal."""
    if not os.access(path := _path(key), os.R_OK):
        return None
    try:
        return Posterior.from_groups(read_groups(path, kind="fit"))
    except Exception as error:  # HDF5 reports damage in many ways, and the remedy is one
        logger.info("Ignoring a cached calibration: %s", error)
        return None


def write_cached(posterior: Posterior) -> None:
    """Keep it, whole or not at all."""
    path, groups = _path(posterior.key), posterior.to_groups()
    try:
        replace_files(path.parent, {path.name: lambda to: write_groups(to, groups, kind="fit")})
    except Exception as error:
        logger.info("The calibration was not cached: %s", error)
