"""Evidence for a decision model: from studies, a saved fit, stored draws or a published summary."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from importlib import import_module
from typing import Any

from dxecon.errors import FitError, listed, plural
from dxecon.graph.evidence import Evidence
from dxecon.spec.places import Origin, Place
from dxecon.spec.records import Record, Text, described, offered, parse
from dxecon.spec.sections.values import Files
from dxecon.spec.shapes import Deferred, TableSource
from dxecon.synthesis.cache import fit_key, is_cached
from dxecon.synthesis.catalogue import family_of, read_options
from dxecon.synthesis.evidence import sources
from dxecon.synthesis.evidence.handover import LazyFit, as_evidence, fitted_evidence
from dxecon.synthesis.evidence.request import TARGETS, Request
from dxecon.synthesis.fitting import accepted, fit_checked
from dxecon.synthesis.inputs import Options
from dxecon.synthesis.record import FitRecord
from dxecon.synthesis.storage import read_fit

OF_THE_RUN = ("draws", "seed")  # the options of a fit that an entry takes from `settings`
COHORTS = "dxecon.synthesis.models.markers.handover.entry"  # imported when used, as models are
_STUDY = {
    "type": "object",
    "required": ["study"],
    "additionalProperties": False,
    "properties": {"study": {"type": ["string", "number"], "description": "The study's name."}},
}


class Sources(Record):
    """The keys of which an entry gives exactly one."""

    studies: TableSource = described("A table of studies, fitted when the model runs.")
    patterns: TableSource = described(
        "A table of patterns of results. The default model is then joint."
    )
    people: TableSource = described(
        "A table with a row a person: the true state, and each marker's value."
    )
    fit: TableSource = described("A fit.nc from dxecon synth --out.")
    draws: Files = described(
        "Stored draws of sensitivity and specificity, or of their logits: a table, CODA output or "
        "an ArviZ file."
    )
    summary: sources.Summary = described("A published bivariate fit.")


class Common(Record):
    """The keys that an entry may have, whatever its source."""

    label: Text = described("Describes this evidence in the report.", "")
    target: Deferred = described(
        "Whom the decision is for: the summary point, one new setting, all settings, or one study.",
        "mean",
        json_schema_extra={"anyOf": [offered(TARGETS), _STUDY]},
    )
    allow_failed_diagnostics: bool = described(
        "Use a doubtful fit. The report then says so first.", False
    )


SOURCES = tuple(Sources.names())


def make_evidence(**options: object) -> Evidence:
    """Make evidence for a `Model`, from the keys of a model file's `evidence` entry.

    Parameters
    ----------
    **options
        Exactly one of `studies`, `patterns`, `people`, `fit`, `draws` and `summary`, and any other
        key below.

    Other Parameters
    ----------------
    studies : path or pandas.DataFrame
        Studies to fit when the model is evaluated, with the run's draws and seed. Add any other
        option of `synthesize` but `cache`.
    patterns : path or pandas.DataFrame
        The same, with `joint` as the default model.
    people : path or pandas.DataFrame
        A row a person. Add `reference`, `diseased` and any other option of the model `markers`.
        Only the columns that it or the model's tests name are read, and no row is stored.
    fit : Fit or path
        A fit, or its saved file. Add `at` for other values of its covariates.
    draws : path or pandas.DataFrame
        Stored draws of `sensitivity` and `specificity`, or of their logits. Add `columns` where
        they have other names.
    summary : dict
        A published fit's `logit_sensitivity` and `logit_specificity`, with any of
        `se_logit_sensitivity`, `se_logit_specificity`, their `covariance`, `sd_sensitivity`,
        `sd_specificity`, `correlation` and `fpf_range`.
    target : str or dict
        What the decision is about: `mean` (the default), `predictive`, `population` or
        ``{"study": NAME}``, as in `Fit.evidence`.
    label : str
        What reports call this evidence.
    allow_failed_diagnostics : bool
        Use a doubtful fit or poorly mixed draws, and do not raise.

    Returns
    -------
    Evidence
        An entry for a `Model`'s `evidence`.

    Raises
    ------
    InputError
        A key, or the table or file that it names, is wrong.
    FitError
        The fit or the draws failed their diagnostics.

    Examples
    --------
    >>> make_evidence(studies="studies.csv", target="predictive")
    >>> make_evidence(summary={"logit_sensitivity": 1.2, "logit_specificity": 2.4})
    """
    return read_evidence(options, Place(Origin("make_evidence")))


@dataclass(frozen=True)
class _Entry:
    """One entry of `evidence`: its source's key, the keys that any has, and the `rest`."""

    given: Mapping[str, Any]
    place: Place
    kind: str
    common: Common
    rest: Mapping[str, Any]

    def request(self, description: str, own: list[str]) -> Request:
        """`own` has the further keys that this kind of source takes. Any other is refused."""
        place, known = self.place, (*Common.model_fields, *own)
        for key in self.rest:
            if key in own:
                continue
            if key not in family_of("bivariate").options.names():
                place.only([key], known)
            raise (place / key).error(
                f"`{key}` does not apply to evidence from `{self.kind}`. Remove it."
            )
        label, revise = self.common.label or description, partial(_revise, self.given, place)
        return Request(self.given, place, label, (self.kind, *known), revise)


def read_evidence(raw: object, place: Place) -> Evidence:
    given = place.mapping(raw, "{studies: studies.csv}")
    kinds = [kind for kind in SOURCES if kind in given]
    if not kinds:
        place.only(given, [*SOURCES, *Common.model_fields, *family_of("bivariate").options.names()])
    if len(kinds) != 1:
        raise place.error(f"give exactly one of {listed(SOURCES, 'or')}.")
    kind = kinds[0]
    common = parse(Common, {k: v for k, v in given.items() if k in Common.model_fields}, place)
    rest = {key: value for key, value in given.items() if key not in (kind, *Common.model_fields)}
    readers = {
        "summary": _from_summary,
        "draws": _from_draws,
        "fit": _from_saved_fit,
        "people": _from_people,
    }
    return readers.get(kind, _from_studies)(_Entry(given, place, kind, common, rest))


def _from_summary(entry: _Entry) -> Evidence:
    request = entry.request("a published summary", [])
    target = request.target()
    handover = sources.from_summary(entry.given["summary"], entry.place / "summary", target)
    return as_evidence(request, target, handover)


def _from_draws(entry: _Entry) -> Evidence:
    request = entry.request("", ["columns"])
    target, named = request.target(), entry.rest.get("columns")
    description, handover, mixing = sources.from_draws(
        entry.given["draws"], named, entry.place / "draws", target
    )
    if mixing.failed and not entry.common.allow_failed_diagnostics:
        raise FitError(
            f"{entry.place}: {mixing.warning} To use them anyway, set "
            "`allow_failed_diagnostics: true`."
        )
    request = replace(request, description=request.description or description)
    return replace(as_evidence(request, target, handover), warning=mixing.warning)


def _from_people(entry: _Entry) -> Evidence:
    cohorts, place = import_module(COHORTS), entry.place
    for key in entry.rest.keys() & set(OF_THE_RUN):
        raise (place / key).error(f"a fit takes the run's {key}. Give that under `settings`.")
    given = cohorts.without_rows(entry.given, place)
    rest = {key: given[key] for key in entry.rest if (key, given[key]) != ("model", "markers")}
    request = replace(entry, given=given, rest=rest).request("", cohorts.keys_of_people())
    return cohorts.from_people(request, rest)


def _from_saved_fit(entry: _Entry) -> Evidence:
    raw, place = entry.given["fit"], entry.place / "fit"
    with place.blame():
        fit = raw if isinstance(raw, FitRecord) else read_fit(place.origin.read(str(raw)))
    if not (fit.passed or entry.common.allow_failed_diagnostics):
        raise FitError(
            f"{place}: this fit failed its diagnostics. Fit it again, or set "
            "`allow_failed_diagnostics: true` to use it anyway."
        )
    if fit.model == "markers":
        return import_module(COHORTS).from_fit(entry.request("", []), fit)
    family = family_of(fit.model)
    takes_at = "at" in family.options.names()
    if "at" in entry.rest and not takes_at:
        raise (entry.place / "at").error(
            f"this fit has no covariates, as the {fit.model} model takes none. Remove `at`."
        )
    if entry.rest.get("at") and not getattr(fit.options, "covariate", None):
        raise (entry.place / "at").error(
            "this fit has no covariates. Remove `at`, or fit the studies again with `covariate`."
        )
    request = entry.request(fit.description, ["at"] if takes_at else [])
    changes = parse(family.options, entry.rest, entry.place).model_dump(include=set(entry.rest))
    options = fit.options.model_copy(update=changes)
    return fitted_evidence(
        request, fit.studies, options, LazyFit(lambda *run: fit), family.handover
    )


def _from_studies(entry: _Entry) -> Evidence:
    """The table is read now, and fitted only when a run asks, with its draws and seed."""
    place, allowed = entry.place, entry.common.allow_failed_diagnostics
    for key in entry.rest.keys() & set(OF_THE_RUN):
        raise (place / key).error(f"a fit takes the run's {key}. Give that under `settings`.")
    if entry.rest.get("model") == "markers":
        raise (place / entry.kind).error("give a table with a row a person under `people`.")
    implied = {"model": "joint"} if entry.kind == "patterns" else {}
    family, options = read_options({**implied, **entry.rest}, place)
    table = (place / entry.kind).table_source(entry.given[entry.kind])
    with place.blame():
        data = family.read(table, options)

    def in_run(draws: int, seed: int) -> Options:
        """The options with which `synthesize` would make the very same fit."""
        return options.model_copy(update={"draws": draws, "seed": seed})

    def key_in_run(draws: int, seed: int, name: str) -> str:
        """A stored run holds a fit for each entry, even where two fit the same studies."""
        return f"{name} {fit_key(data, in_run(draws, seed))}"

    @lru_cache(maxsize=2)
    def make(draws: int, seed: int, name: str) -> FitRecord:
        key = key_in_run(draws, seed, name)
        if (saved := place.origin.fits.get(key)) is not None:
            return accepted(saved, allow_failed=allowed)
        return fit_checked(data, in_run(draws, seed), allow_failed=allowed, job=key)

    def fit_job(draws: int, seed: int, name: str) -> Callable[[], object] | None:
        own, key = in_run(draws, seed), key_in_run(draws, seed, name)
        if data.faults or key in place.origin.fits or is_cached(data, own):
            return None
        return partial(family.fit, data, own)

    request = entry.request(
        f"{plural(len(data), 'study', 'studies')} in {data.source}",
        [key for key in options.names() if key not in OF_THE_RUN],
    )
    choices = {
        key: (str(value), not options.given(key))
        for key in ("model", "method", *family.choices)
        if (value := getattr(options, key)) not in (None, [], {})
    }
    request = replace(request, choices=choices)
    return replace(
        fitted_evidence(request, data, options, LazyFit(make), family.handover),
        fit_key=key_in_run,
        fit_job=fit_job,
        excluded=data.excluded,
    )


def _revise(
    given: Mapping[str, object], place: Place, changes: Mapping[str, object], written_at: Place
) -> Evidence:
    with written_at.blame():
        return read_evidence({**given, **changes}, place)
