"""`synthesize` and `load_fit`: the two ways to a `Fit`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Literal, TypedDict, Unpack, cast, overload

from dxecon.files import File
from dxecon.spec.places import Origin, Place
from dxecon.synthesis.catalogue import read_options
from dxecon.synthesis.fit import Fit
from dxecon.synthesis.fitting import fit_checked
from dxecon.synthesis.storage import read_fit
from dxecon.tables import Source
from dxecon.tables.reading import open_source

if TYPE_CHECKING:
    from dxecon.synthesis.models.bivariate.comparison import ComparisonFit
    from dxecon.synthesis.models.bivariate.result import BivariateFit
    from dxecon.synthesis.models.cutoffs.result import CutoffFit
    from dxecon.synthesis.models.cutoffs.two_curves import TwoCurvesFit
    from dxecon.synthesis.models.joint.meta import JointFit
    from dxecon.synthesis.models.joint.single import PairedFit
    from dxecon.synthesis.models.joint.verification import VerificationFit
    from dxecon.synthesis.models.latent_class.result import LatentClassFit
    from dxecon.synthesis.models.network.result import NetworkFit


Names = str | Sequence[str]


class SynthesisOptions(TypedDict, total=False):
    """The keywords of `synthesize`, for editors and type checkers. Each model checks its own."""

    method: str | None
    sampler: str | None
    test: Names | None
    exclude: Names | None
    where: Mapping[str, object] | None
    columns: Mapping[str, str] | None
    priors: Mapping[str, str] | None
    draws: int
    seed: int
    allow_failed_diagnostics: bool
    cache: bool
    covariate: Names
    at: Mapping[str, object]
    quantiles: str
    compare: bool
    structure: str
    zero: Names
    cutoff: float | str | Sequence[float | str]
    positive: Names
    scale: str
    form: str
    link: str
    baseline: str
    paper_priors: bool
    reference: str
    study: str
    complete_only: bool
    selected: Names
    dependent: Names | Sequence[Sequence[str]]
    dependence: str
    same_accuracy: Names | Sequence[Sequence[str]]
    fix: Mapping[str, float]
    prevalences: str


@overload
def synthesize(
    studies: Source, *, model: Literal["bivariate"] = ..., **options: Unpack[SynthesisOptions]
) -> "BivariateFit": ...
@overload
def synthesize(
    studies: Source,
    *,
    model: Literal["shared", "quadrivariate"],
    **options: Unpack[SynthesisOptions],
) -> "ComparisonFit": ...
@overload
def synthesize(
    studies: Source, *, model: Literal["cutoffs"], **options: Unpack[SynthesisOptions]
) -> "CutoffFit": ...
@overload
def synthesize(
    studies: Source, *, model: Literal["cutoff-covariate"], **options: Unpack[SynthesisOptions]
) -> "TwoCurvesFit": ...
@overload
def synthesize(
    studies: Source, *, model: Literal["network"], **options: Unpack[SynthesisOptions]
) -> "NetworkFit": ...
@overload
def synthesize(
    studies: Source, *, model: Literal["latent-class"], **options: Unpack[SynthesisOptions]
) -> "LatentClassFit": ...
@overload
def synthesize(
    studies: Source, *, model: Literal["joint"], **options: Unpack[SynthesisOptions]
) -> "JointFit | PairedFit": ...
@overload
def synthesize(
    studies: Source, *, model: Literal["verification"], **options: Unpack[SynthesisOptions]
) -> "VerificationFit": ...
@overload
def synthesize(studies: Source, *, model: str, **options: Unpack[SynthesisOptions]) -> Fit: ...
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
    **own: object,
) -> Fit:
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
    files = {str(studies.path): studies} if isinstance(studies, File) else {}
    return cast(Fit, replace(fit, files=files))


def load_fit(path: str | PathLike[str]) -> Fit:
    """Read a fit that `Fit.save` or `dxecon synth --out` wrote.

    Parameters
    ----------
    path
        The file, such as ``results/fit.nc``, from this release or an earlier one.

    Returns
    -------
    Fit
        The fit as it was saved, with its own model's methods. Nothing is fitted again.

    Raises
    ------
    InputError
        The file is missing, damaged, not a fit, or in a newer format.

    Examples
    --------
    >>> fit.save("fit.nc")
    >>> load_fit("fit.nc").table
    """
    return cast(Fit, read_fit(path))
