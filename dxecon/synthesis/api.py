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
    from dxecon.synthesis.models.bivariate.comparison import MultivariateFit
    from dxecon.synthesis.models.bivariate.result import BivariateFit
    from dxecon.synthesis.models.cutoff_covariate.result import TwoCurvesFit
    from dxecon.synthesis.models.cutoffs.result import CutoffFit
    from dxecon.synthesis.models.joint.meta import JointFit
    from dxecon.synthesis.models.joint.single import PairedFit
    from dxecon.synthesis.models.joint.verification import VerificationFit
    from dxecon.synthesis.models.latent_class.result import LatentClassFit
    from dxecon.synthesis.models.markers.result import MarkerFit
    from dxecon.synthesis.models.network.result import NetworkFit


Names = str | Sequence[str]


class SynthesisOptions(TypedDict, total=False):
    """The keywords of `synthesize`, for editors and type checkers. Each model checks its own."""

    method: str | None
    sampler: str | None
    test: Names | Mapping[str, str] | None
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
    cutoff: float | str | Sequence[float | str] | Mapping[str, object]
    positive: Names | Mapping[str, str]
    scale: str
    form: Names | Mapping[str, str]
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
    diseased: str | float | Sequence[str | float]
    healthy: str | float | Sequence[str | float]
    scores: Mapping[str, Names] | Names
    order: Mapping[str, Names]
    missing: str | float | Sequence[str | float]
    id: str
    validate: Source
    keep_people: bool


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
) -> "MultivariateFit": ...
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
def synthesize(
    studies: Source, *, model: Literal["markers"], **options: Unpack[SynthesisOptions]
) -> "MarkerFit": ...
@overload
def synthesize(studies: Source, *, model: str, **options: Unpack[SynthesisOptions]) -> Fit: ...
def synthesize(
    studies: Source,
    *,
    model: str = "bivariate",
    method: str | None = None,
    sampler: str | None = None,
    test: str | Sequence[str] | Mapping[str, str] | None = None,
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
    """Fit a meta-analysis model to diagnostic accuracy studies, or analyse one cohort's markers.

    Parameters
    ----------
    studies
        A DataFrame, or a CSV, Excel or Stata file, with the columns `study`, `tp`, `fp`, `fn` and
        `tn`, and `test` or `cutoff` where there are several. For tests done in the same people, a
        column for each test's result, and a `count` of each pattern. For `markers`, a row for each
        person.
    model
        - `bivariate`: one test, at one cut-off a study.
        - `quadrivariate`: two tests, each with its own study effects.
        - `shared`: two or more tests, which share their study effects.
        - `cutoffs`: one test at many cut-offs.
        - `cutoff-covariate`: two tests at many cut-offs.
        - `network`: several tests, compared directly and indirectly.
        - `latent-class`: tests with no reference standard that can be trusted.
        - `joint`: tests done in the same people, in one study or several.
        - `verification`: one study in which only some people had the reference standard.
        - `markers`: markers measured in each person of one cohort, and scores made of them.
    method
        `bayes` (the default) or, where the model has them, `ml` (maximum likelihood), `bootstrap`
        (parametric) or `pql` (penalised quasi-likelihood).
    sampler
        For `bayes`: `auto` (the default) or, where the model has them, `collapsed` or `nuts`. With
        both, `auto` tries them in that order.
    test
        Which test or tests to fit, in order, where the table has several. In `markers`: columns,
        formulas such as ``"change=after-before"``, and rules such as ``"A > 1 or B > 5"``.
    exclude
        Names of studies to leave out.
    where
        Keep only such rows, as in ``{"setting": "primary care", "year": ">= 2010"}``.
    columns
        The file's heading for any column of an unusual name, as in ``{"tp": "Hits"}``.
    priors
        Replacements such as ``{"sd": "halfnormal(1)"}``, for `mean` (of the logits), `sd` or
        `correlation`; or for one side alone, as `sd_specificity`. `Fit.priors` lists a model's own.
    draws
        The number of rows of `Fit.draws`.
    seed
        The same studies, options and seed give the same fit, here and in a model's run.
    allow_failed_diagnostics
        Return a doubtful fit, with `passed` false, and do not raise.
    cache
        Reuse a fit of the same counts and options, from the folder that the environment variable
        DXECON_CACHE names, or else from the user's cache.
    **own
        The model's own options, below. It refuses any other.

    Other Parameters
    ----------------
    covariate : str or list of str
        Columns to regress on, in `bivariate`, `shared`, `quadrivariate` and `cutoffs`.
    at : dict
        The covariates at which to give accuracy. Default: a number's mean, and the first category.
    quantiles : {"t", "normal"}
        By `ml` or `pql`, for the intervals of differences, ratios and effects.
    compare : bool
        In `shared` and `quadrivariate`, add each covariance structure's BIC and likelihood ratio.
    structure : str
        The covariance of the study effects. In `quadrivariate` and `cutoff-covariate`:
        `unstructured` (the default), `equal-variances` or `independent`. In `cutoffs`: `full` (the
        default), `restricted`, `independent`, `common-scale` or `fixed`. In a network:
        `exchangeable`, `diagonal` or `block`, with a default that depends on `form`.
    zero : list of str
        In `quadrivariate` and `cutoff-covariate`, pairs of study effects that are uncorrelated, as
        ``"A.sensitivity~B.specificity"``.
    cutoff : float or list
        The cut-offs at which to give accuracy; ``"TEST=X"`` is for one test. Default: the most
        reported or, in `markers`, none.
    positive : {"above", "below"}
        The side of a cut-off on which a result is positive; or one for each test, in order. In
        `markers`, also by name, as ``{"A": "below"}``.
    scale : str
        The marker's transformation. In `cutoffs`: `log` (the default) or `box-cox`. In
        `cutoff-covariate`: `linear` (the default) or `log`.
    form : str
        In `network`: `indirect` (the default), `direct`, `separate` or `arm`. In `latent-class`:
        `hierarchical` (the default for several studies by `bayes`), `common` or `network`. In
        `joint`: `odds-ratio` (the default) or `conditional`. In `verification`: `begg-greenes`,
        `homogeneous-odds-ratio`, `homogeneous-dependence` or `independence`; by default the first
        that the data allow. In `markers`, the kind of score: `logistic` (the default),
        `discriminant` or `distribution-free`, for all or by name.
    link : {"logit", "probit", "cloglog"}
        In `network` and `latent-class`, the scale on which studies differ.
    baseline : str
        The test that a network's contrasts are against.
    paper_priors : bool
        In `network` and `latent-class`, use the priors of Menten and Lesaffre (2015).
    reference : str
        The column of true states. `joint`, `verification` and `markers` require it.
    study : str
        In `latent-class`, `joint` and `verification`, take this study alone.
    complete_only : bool
        In `network`, `joint`, `verification` and `markers`, leave out people who lack a result.
    selected : list of str
        In `joint`, the studies that enrolled people by the first test's result.
    dependent : list
        In `latent-class`, sets of tests that go together within a state, as ``["A,B"]``.
    dependence : {"covariance", "random-effect"}
        How such tests are joined.
    same_accuracy : list
        In `latent-class`, repeats of one test, as ``["A,B"]``.
    fix : dict
        In `latent-class`, values that are known, as ``{"culture.specificity": 1}``.
    prevalences : {"independent", "pooled"}
        In `latent-class`, whether the studies' logit prevalences come from one distribution.
    diseased : str, number or list
        In `markers`, the values of `reference` that mean disease. Yes and no, or 1 and 0, need
        none.
    healthy : str, number or list
        In `markers`, the values that mean no disease, if there are several.
    scores : dict
        In `markers`, the markers of each score, as ``{"both": ["A", "B"]}``.
    order : dict
        In `markers`, a marker's words from the lowest, as ``{"grade": ["low", "high"]}``.
    missing : list
        In `markers`, codes that stand for a missing value, such as -99.
    id : str
        In `markers`, the column that identifies people. Anybody who is listed twice is refused.
    validate : path or pandas.DataFrame
        In `markers`, other people, on whom every marker and score is judged.
    keep_people : bool
        In `markers`, let a saved fit hold each person's named markers and true state.

    Returns
    -------
    Fit
        The estimates and draws, with the methods of its model.

    Raises
    ------
    InputError
        The studies or options are wrong.
    FitError
        There is no finite estimate, or the fit failed its diagnostics.

    Examples
    --------
    >>> fit = synthesize("studies.csv", method="ml")
    >>> fit.table.loc["sensitivity"]
    >>> synthesize("markers.csv", model="cutoffs", cutoff=[10, 20]).curve()
    """
    common = {"method": method, "sampler": sampler, "test": test, "exclude": exclude}
    given = common | {"model": model, "where": where, "columns": columns, "priors": priors, **own}
    raw = {key: value for key, value in given.items() if value is not None}
    family, options = read_options(raw | {"draws": draws, "seed": seed}, Place(Origin("options")))
    studies = open_source(studies)
    data = family.read(studies, options)
    fit = fit_checked(data, options, allow_failed=allow_failed_diagnostics, cache=cache)
    files = {str(studies.path): studies} if isinstance(studies, File) and not data.personal else {}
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
