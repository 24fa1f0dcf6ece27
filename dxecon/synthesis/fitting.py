"""Fetch a fit from the cache or make it, and refuse one that failed its diagnostics."""

import logging
from functools import partial

from dxecon.errors import FitError, InputError, warn
from dxecon.parallel import take
from dxecon.synthesis.cache import cached_fit
from dxecon.synthesis.catalogue import family_of
from dxecon.synthesis.inputs import METHODS, Data, Options
from dxecon.synthesis.record import FitRecord

logger = logging.getLogger(__name__)


def fit_checked(
    data: Data, options: Options, *, allow_failed: bool, cache: bool = True, job: str = ""
) -> FitRecord:
    """The fit of checked studies. `job` is its key in `dxecon.parallel`, if it may be under way."""
    if data.faults:
        raise InputError(data.faults[0])

    def make() -> FitRecord:
        method = METHODS[options.method]
        logger.info("Fitting the %s model to %s (%s)", options.model, data.source, method)
        return take(job, partial(family_of(options.model).fit, data, options))

    fit = cached_fit(data, options, make) if cache and options.may_be_cached else make()
    return accepted(fit, allow_failed=allow_failed)


def accepted(fit: FitRecord, *, allow_failed: bool) -> FitRecord:
    """The fit, with its notes raised as warnings; or a FitError if it failed and may not."""
    if not (fit.passed or allow_failed):
        remedy = "more draws or tighter priors" if fit.method == "bayes" else "the method `bayes`"
        advice = "" if "Try " in fit.notes[0] else f" Try {remedy}."
        raise FitError(
            f"{fit.studies.source}: {fit.notes[0]}{advice} To use it anyway, set "
            "`allow_failed_diagnostics`."
        )
    for note in fit.notes:
        warn(note)
    return fit
