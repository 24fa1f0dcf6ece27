"""`synthesize`: check the options, then fetch the fit from the cache or make it."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from dxecon.errors import FitError, InputError, warn
from dxecon.files import File
from dxecon.parallel import take
from dxecon.spec.places import Origin, Place
from dxecon.synthesis.cache import cached_fit
from dxecon.synthesis.catalogue import read_options
from dxecon.synthesis.family import Family
from dxecon.synthesis.fit import Fit
from dxecon.synthesis.inputs import METHODS, Data, Options
from dxecon.tables import Source
from dxecon.tables.reading import open_source

logger = logging.getLogger(__name__)


def synthesize(
    studies: Source,
    *,
    model: str = "bivariate",
    method: str | None = None,
    sampler: str | None = None,
    test: str | Sequence[str] | None = None,
    exclude: Sequence[str] | None = None,
    where: Mapping[str, object] | None = None,
    columns: Mapping[str, str] | None = None,
    priors: Mapping[str, str] | None = None,
    draws: int = 10_000,
    seed: int = 1,
    allow_failed_diagnostics: bool = False,
    cache: bool = True,
    **own: Any,
) -> Any:
    """Fit a model to accuracy studies, and return a `Fit`.

    Args:
        studies: A file or DataFrame with the columns study, tp, fp, fn and tn, or of patterns.
        model: `bivariate`, for one test, or another model of `dxecon synth`.
        method: `bayes` (the default), `ml` (maximum likelihood), `bootstrap` (parametric) or `pql`.
        sampler: For `bayes`: `collapsed`, `nuts`, or `auto`, which tries them in that order.
        test: Which test or tests to fit, in order, where the table has several.
        exclude: Names of studies to leave out.
        where: Keep only such rows, as in `{"setting": "primary care", "year": ">= 2010"}`.
        columns: The file's heading for any column of an unusual name, as in `{"tp": "Hits"}`.
        priors: Replacements such as `{"sd": "halfnormal(1)"}`, for `mean` (of the logits), `sd`
            or `correlation`; or for one side alone, as `mean_sensitivity` or `sd_specificity`.
        draws: The number of rows of `Fit.draws`.
        seed: The same studies, options and seed give the same fit, here and in a model's run.
        allow_failed_diagnostics: Return a doubtful fit, with `passed` false, and do not raise.
        cache: Reuse a fit of the same counts and options, from $DXECON_CACHE or the user's cache.
        own: The model's own options, such as `structure` or `covariate`.

    Raises:
        InputError: The studies or options are wrong.
        FitError: There is no finite estimate, or the fit failed its diagnostics.
    """
    common = {"method": method, "sampler": sampler, "test": test, "exclude": exclude}
    given = common | {"model": model, "where": where, "columns": columns, "priors": priors, **own}
    raw = {key: value for key, value in given.items() if value is not None}
    family, options = read_options(raw | {"draws": draws, "seed": seed}, Place(Origin("options")))
    studies = open_source(studies)
    data = family.read(studies, options)
    fit = fit_checked(family, data, options, allow_failed=allow_failed_diagnostics, cache=cache)
    return replace(fit, _files={str(studies.path): studies}) if isinstance(studies, File) else fit


def fit_checked(
    family: Family,
    data: Data,
    options: Options,
    *,
    allow_failed: bool,
    cache: bool = True,
    job: str = "",
) -> Fit[Any, Any]:
    """The fit of checked studies. `job` is its key in `dxecon.parallel`, if it may be under way."""
    if data.faults:
        raise InputError(data.faults[0])

    def make() -> Fit[Any, Any]:
        method = METHODS[options.method]
        logger.info("Fitting the %s model to %s (%s)", options.model, data.source, method)
        return take(job, partial(family.fit, data, options))

    fit = cached_fit(data, options, family.revision, make) if cache else make()
    return accepted(fit, allow_failed=allow_failed)


def accepted(fit: Fit[Any, Any], *, allow_failed: bool) -> Fit[Any, Any]:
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
