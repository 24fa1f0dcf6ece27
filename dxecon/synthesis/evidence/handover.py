"""The one way from a model's parameters to the `Evidence` that a decision model takes.

A model states a `Handover`: its columns of draws, and its accuracy as formulas of those and of the
standard normal deviates that place a setting. This module does the rest: the target, the
covariates, the choice of rows, and whether the deviates are drawn or averaged over.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Generic, TypeVar

from dxecon.graph.distributions import joint_inputs
from dxecon.graph.distributions.joint_inputs import Sample, Sampler
from dxecon.graph.evidence import Assay, Evidence, Patterns
from dxecon.graph.streams import Array, stream, uniforms
from dxecon.special import ndtri
from dxecon.synthesis.data.regression import Regression
from dxecon.synthesis.evidence.request import Choices, Request, Target
from dxecon.synthesis.inputs import Data, Options
from dxecon.synthesis.record import FitRecord

F = TypeVar("F", bound=FitRecord)
D = TypeVar("D", bound=Data)
Opts = TypeVar("Opts", bound=Options)


@dataclass(frozen=True, kw_only=True)
class Handover:
    """What a model gives for one target. `Evidence` describes the fields that it shares."""

    columns: tuple[str, ...]
    sampler: Sampler
    assays: Mapping[str, Assay]
    accuracies: Mapping[str, str] = field(default_factory=dict)
    formulas: Mapping[str, str] = field(default_factory=dict)
    deviates: tuple[str, ...] = ()  # those that the formulas use to place a setting
    spreads: tuple[str, ...] = ()
    patterns: Patterns | None = None
    choices: Choices = field(default_factory=dict)


@dataclass(frozen=True)
class LazyFit(Generic[F]):
    """A fit that is made only when a run asks for its draws."""

    get: Callable[[int, int, str], F]  # of the run's draws, its seed and the evidence's name

    def sampler(
        self,
        columns: Callable[[F], Mapping[str, Array]],
        *,
        why_no_curve: Callable[[F], str] = lambda fit: "",
        means: Callable[[F], Mapping[str, float]] = lambda fit: {},
    ) -> Sampler:
        """Whole rows of the fit's `columns`, each of which has a value for each row of `draws`."""

        def sample(draws: int, seed: int, name: str) -> Sample:
            fit = self.get(draws, seed, name)
            rows = joint_inputs.stored(columns(fit))(draws, seed, name)
            return Sample(rows.columns, means(fit), why_no_curve(fit), fit, fit.caveats())

        return sample

    def at_covariates(self, at: Mapping[str, object]) -> "LazyFit[F]":
        """A saved fit may have been made at other values."""

        @lru_cache(maxsize=1)
        def get(draws: int, seed: int, name: str) -> F:
            fit = self.get(draws, seed, name)
            return fit if fit.options.covariate_values == at else fit.at_covariates(at)

        return LazyFit(get)


def fitted_evidence(
    request: Request,
    studies: D,
    options: Opts,
    fit: LazyFit[F],
    handover: Callable[[D, Opts, Target, LazyFit[F]], Handover],
) -> Evidence:
    """Evidence from a fit of these studies, by its model's `handover`."""
    target = request.target([name for name in studies.names if name])
    request = _at_covariates(request, target, options.regression(studies), options.covariate_values)
    fit = fit.at_covariates(options.covariate_values)
    return as_evidence(request, target, handover(studies, options, target, fit))


def _at_covariates(
    request: Request, target: Target, regression: Regression, at: Mapping[str, object]
) -> Request:
    """Check the values of the covariates, and list them among the choices."""
    place = request.place / "at"
    if target.study and request.given.get("at"):
        raise place.error(
            "a study's own estimate is at that study's covariates. Remove `at`, or choose another "
            "target."
        )
    with place.blame():
        # Where the entry names studies, reading them has warned already.
        regression.point(at, warn_outside="fit" in request.given)
    if target.study or not regression.terms:
        return request
    return replace(request, choices={**request.choices, "at": (regression.describe(at), not at)})


def as_evidence(request: Request, target: Target, handover: Handover) -> Evidence:
    """Draw the deviates for one new setting, or leave them to be averaged over for all."""
    drawn = handover.deviates if target.kind == "predictive" else ()
    raw = request.given.get("target", "mean")
    shown = f"study {raw['study']}" if isinstance(raw, Mapping) else str(raw)
    target_choice = {"target": (shown, "target" not in request.given)}
    return Evidence(
        description=request.description,
        options=request.given,
        place=request.place,
        revisable=request.revisable,
        revise=request.revise,
        choices={**target_choice, **request.choices, **handover.choices},
        columns=handover.columns + drawn,
        sampler=with_new_setting(handover.sampler, drawn),
        assays=handover.assays,
        accuracies=handover.accuracies,
        formulas=handover.formulas,
        settings=handover.deviates if target.kind == "population" else (),
        spreads=handover.spreads,
        patterns=handover.patterns,
    )


def with_new_setting(sampler: Sampler, deviates: tuple[str, ...]) -> Sampler:
    """One new setting in each draw, which every test and point of the evidence shares."""

    def sample(draws: int, seed: int, name: str) -> Sample:
        found = sampler(draws, seed, name)
        new = {key: ndtri(uniforms(stream(seed, f"{name}.{key}"), draws)) for key in deviates}
        return replace(found, columns={**found.columns, **new})

    return sample
