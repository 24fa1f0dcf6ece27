"""From an entry of `evidence` that names people, or a fit of them, to the `Evidence` itself."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import Any

import numpy as np

from dxecon.errors import InputError, plural
from dxecon.files import PersonalFile
from dxecon.graph.evidence import Assay, Curve, Evidence
from dxecon.graph.measured import WEIGHTS, CohortSample, PeopleNotSavedError, shown_steps
from dxecon.spec.places import Place
from dxecon.synthesis.cache import fit_key
from dxecon.synthesis.catalogue import read_options
from dxecon.synthesis.evidence.request import Request
from dxecon.synthesis.fitting import accepted, fit_checked
from dxecon.synthesis.inputs import Data
from dxecon.synthesis.models.markers.cohort import Cohort
from dxecon.synthesis.models.markers.handover.counting import CohortCounter
from dxecon.synthesis.models.markers.handover.steps import steps_of
from dxecon.synthesis.models.markers.handover.withholding import stand_in, table_of, withhold
from dxecon.synthesis.models.markers.options import MarkerOptions, same_name
from dxecon.synthesis.record import FitRecord

FIXED = ("model", "method", "sampler", "draws", "seed", "priors", "exclude", "complete_only")
# What a saved run holds of a cohort besides its answers: how many `people`, and the `markers`.
Outline = Mapping[str, Any]


def keys_of_people() -> list[str]:
    """The further keys of an entry that names `people`."""
    fields = MarkerOptions.model_fields
    return [field.alias or name for name, field in fields.items() if name not in FIXED]


def without_rows(given: Mapping[str, Any], place: Place) -> dict[str, Any]:
    """An entry in which each table of people goes by a name, and is `PersonalFile`."""
    return {**given, **{key: withhold(given[key], place / key)[0] for key in _tables(given)}}


def _tables(given: Mapping[str, object]) -> list[str]:
    return ["people"] if given.get("validate") is None else ["people", "validate"]


def from_people(request: Request, written: Mapping[str, Any]) -> Evidence:
    """The table is read once a model says which markers it uses, and fitted when that is run."""
    given, place = request.given, request.place
    family, options = read_options({**written, "model": "markers", "complete_only": True}, place)
    assert isinstance(options, MarkerOptions)
    files = {key: withhold(given[key], place / key)[1] for key in _tables(given)}
    tables = {key: table_of(str(given[key]), file) for key, file in files.items()}
    people = files["people"]
    own_names = [*(text.partition("=")[0].strip() for text in options.test), *options.scores]

    def with_markers(names: tuple[str, ...]) -> Evidence:
        further = [name for name in names if same_name(name, own_names) is None]
        if not (further or own_names):
            raise place.error(
                "no test takes its accuracy from these people. Add one, or remove this."
            )
        own = options.model_copy(update={"test": [*options.test, *further]})
        chosen = own.model_dump(exclude={"validation"})
        key = _digest(
            [chosen, [(f.original, str(given[k]).partition("#")[2]) for k, f in files.items()]]
        )
        data, cohort = None, None
        if tables["people"] is not None:
            own = own.model_copy(update={"validation": tables.get("validate")})
            with place.blame():
                data = family.read(tables["people"], own)
                cohort = data.cohort.complete(data.tests)  # type: ignore[attr-defined]

        def key_in_run(draws: int, seed: int, name: str) -> str:
            return f"{name} {key} {draws} {seed}"

        @lru_cache(maxsize=2)
        def fit(draws: int, seed: int, name: str) -> FitRecord:
            if (saved := place.origin.fits.get(key_in_run(draws, seed, name))) is not None:
                return accepted(saved, allow_failed=True)
            if data is None:
                raise InputError(_absent(people, "other draws"))
            in_run = own.model_copy(update={"draws": draws, "seed": seed})
            return fit_checked(data, in_run, allow_failed=False)

        choices = {"people": ("those with every marker that the model uses", True)}
        source = _Source(people, key, cohort, fit, own, data)
        return replace(source.evidence(request), fit_key=key_in_run, choices=choices)

    return _awaiting_markers(request, people, own_names, with_markers)


def from_fit(request: Request, fit: FitRecord) -> Evidence:
    """A fit made in Python has its people, and so does one that was saved with them."""
    place, options = request.place, fit.options
    assert isinstance(options, MarkerOptions)
    whole: Cohort | None = fit.studies.cohort  # type: ignore[attr-defined]
    _, people = stand_in(place.origin, _digest(fit_key(fit.studies, options)), whole)
    if whole is None and not people.outlines:
        raise (place / "fit").error(
            "a saved fit of markers holds no people, and a model has to count them. Name their "
            "file under `people` instead, or save the fit with --keep-people."
        )

    def with_markers(names: tuple[str, ...]) -> Evidence:
        known = fit.studies.tests
        used = [(place / "fit").choose(name, known, "marker") for name in names or known]
        key = _digest([people.original, used])
        cohort = whole and _only(whole, used)
        source = _Source(people, key, cohort, lambda *run: fit, options, fit.studies)
        return source.evidence(request)

    return _awaiting_markers(request, people, fit.studies.tests, with_markers)


def _awaiting_markers(
    request: Request,
    people: PersonalFile,
    names: Sequence[str],
    with_markers: Callable[[tuple[str, ...]], Evidence],
) -> Evidence:
    if (target := request.target()).kind != "mean":
        raise target.place.error(
            "one cohort says nothing of how settings differ, so its only target is `mean`."
        )
    kept = cache(with_markers)  # a scenario then has the very same evidence, and shares its draws
    return Evidence(
        description=request.description,
        options=request.given,
        place=request.place,
        columns=(WEIGHTS,),
        sampler=lambda *run: kept(()).sampler(*run),
        assays=dict.fromkeys(names, Assay(None, None)),
        revisable=request.revisable,
        revise=request.revise,
        people=people,
        with_markers=kept,
    )


@dataclass(frozen=True)
class _Source:
    """The people who have the markers of one model. A saved run has no `cohort`."""

    people: PersonalFile
    key: str
    cohort: Cohort | None
    fit: Callable[[int, int, str], FitRecord]
    options: MarkerOptions
    data: Data | None

    def evidence(self, request: Request) -> Evidence:
        outlines = self.people.outlines
        if self.cohort is not None:
            assert self.data is not None
            about = _outline(self.cohort, self.data.details)
            outlines[self.key] = about if self.options.keep_people else _thinned(about)
        elif (about := outlines.get(self.key, {})) == {}:
            raise request.place.error(_absent(self.people, "other markers or options"))
        counted = f"{plural(about['people'], 'person', 'people')} in {self.people.shown}"
        assays = {name: Assay(None, None, _curve(**own)) for name, own in about["markers"].items()}
        return Evidence(
            description=request.description or counted,
            options=request.given,
            place=request.place,
            columns=(WEIGHTS,),
            sampler=self.sample,
            assays=assays,
            revisable=request.revisable,
            revise=request.revise,
            people=self.people,
        )

    def sample(self, draws: int, seed: int, name: str) -> CohortSample:
        fit = self.fit(draws, seed, name)
        return CohortSample(
            {WEIGHTS: np.arange(1.0, draws + 1)},
            {WEIGHTS: 0.0},
            fit=fit,
            notes=fit.caveats(),
            counter=cache(lambda: self._counter(fit, draws, seed)),
            answers=self.people.answers.setdefault(f"{self.key} {draws} {seed}", {}),
        )

    def _counter(self, fit: FitRecord, draws: int, seed: int) -> CohortCounter:
        cohort = self.cohort
        if cohort is None and (kept := fit.studies.cohort) is not None:  # type: ignore[attr-defined]
            used = self.people.outlines[self.key]["markers"]
            cohort = _only(kept, list(used))
        if cohort is None:
            raise PeopleNotSavedError(_absent(self.people, "other cut-offs"))
        return CohortCounter(cohort, draws, self.options.model_copy(update={"seed": seed}).fit_seed)


def _only(cohort: Cohort, names: Sequence[str]) -> Cohort:
    """These markers alone, in the people who have them all."""
    return replace(cohort, markers={name: cohort.markers[name] for name in names}).complete(names)


def _thinned(outline: Outline) -> Outline:
    markers = outline["markers"].items()
    return {**outline, "markers": {n: m | {"steps": shown_steps(m["steps"])} for n, m in markers}}


def _outline(cohort: Cohort, details: Mapping[str, Any]) -> Outline:
    markers = {
        name: {
            "positive": own.positive,
            "levels": own.levels,
            "steps": steps_of(cohort, name),
            "columns": details.get("columns", {}).get(name, [name]),
            "is_score": name in details["scores"],
        }
        for name, own in cohort.markers.items()
    }
    for name in (name for name, own in markers.items() if not own["steps"]):
        raise InputError(f"{name} has one value among the people who have every marker. Drop it.")
    return {"people": len(cohort), "markers": markers}


def _curve(
    positive: str,
    levels: Sequence[str],
    steps: Sequence[float],
    columns: Sequence[str] = (),
    is_score: bool = False,
) -> Curve:
    words = {level.casefold(): at + 1.0 for at, level in enumerate(levels)}
    ends = steps[0], steps[-1]
    return Curve("cutoff", "", "", ends, positive, tuple(steps), words, tuple(columns), is_score)


def _absent(people: PersonalFile, what: str) -> str:
    return (
        f"A saved run holds none of the rows of {people.shown}, so it cannot try {what}. Open the "
        "model file instead, or run it with `keep_people: true`."
    )


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, default=str).encode()).hexdigest()
