"""What a model file asks of its evidence, and the fit that is to answer."""

import keyword
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from dxecon.graph.distributions import joint_inputs
from dxecon.graph.distributions.joint_inputs import Sample, Sampler
from dxecon.graph.evidence import Evidence
from dxecon.graph.streams import Array, stream, uniforms
from dxecon.spec.places import Place
from dxecon.special import ndtri
from dxecon.synthesis.fit import Fit

TARGETS = ("mean", "predictive", "population")


@dataclass(frozen=True)
class Request:
    """One entry of a model's `evidence`."""

    given: Mapping[str, Any]
    place: Place
    description: str
    revisable: tuple[str, ...]
    revise: Callable[[Mapping[str, object], Place], Evidence]
    choices: Mapping[str, tuple[str, bool]] = field(default_factory=dict)

    def target(
        self, studies: list[str], known: tuple[str, ...] = TARGETS
    ) -> tuple[str, str | None]:
        """One of `known` and None or, for one of `studies`, "study" and its name."""
        raw, place = self.given.get("target", "mean"), self.place / "target"
        if not isinstance(raw, Mapping):
            return place.choose(raw, known, "target"), None
        place.every(raw, ["study"], "key")
        if not studies:
            raise place.error("this evidence has no estimates for single studies. Use `mean`.")
        return "study", (place / "study").choose(str(raw["study"]), studies, "study")

    def evidence(self, **fields: Any) -> Evidence:
        """The answer, from the fields of `Evidence` that only the model can fill."""
        raw = self.given.get("target", "mean")
        target = f"study {raw['study']}" if isinstance(raw, Mapping) else raw
        choices = {"target": (target, "target" not in self.given), **self.choices}
        return Evidence(
            description=self.description,
            options=self.given,
            place=self.place,
            revisable=self.revisable,
            revise=self.revise,
            choices=choices | fields.pop("choices", {}),
            **fields,
        )


@dataclass(frozen=True)
class Fitted:
    """A fit that may not have been made yet, so names must come from `studies` and `options`."""

    studies: Any
    options: Any  # with the `at` that was asked for, even if the fit was saved with another
    fit: Callable[[int, int, str], Fit[Any, Any]]  # of the run's draws, its seed and a name

    def moved(self, move: Callable[[Any, Mapping[str, Any]], Fit[Any, Any]]) -> "Fitted":
        """With a fit that was saved at other covariates brought, by `move`, to those asked for."""

        @lru_cache(maxsize=1)
        def fit(draws: int, seed: int, name: str) -> Fit[Any, Any]:
            found, at = self.fit(draws, seed, name), self.options.at
            return found if found._options.at == at else move(found, at)

        return replace(self, fit=fit)

    def sampler(
        self,
        columns: Callable[[Any], Mapping[str, Array]],
        why_no_curve: Callable[[Any], str] = lambda fit: "",
    ) -> Sampler:
        """Whole rows of the fit's `columns`, each of which has a value for each row of `draws`."""

        def sample(draws: int, seed: int, name: str) -> Sample:
            fit = self.fit(draws, seed, name)
            rows = joint_inputs.stored(columns(fit))(draws, seed, name)
            return replace(rows, fit=fit, notes=fit._caveats(), why_no_curve=why_no_curve(fit))

        return sample


def with_new_setting(sampler: Sampler, deviates: tuple[str, ...]) -> Sampler:
    """One new setting in each draw, which every test and point of the evidence shares."""

    def sample(draws: int, seed: int, name: str) -> Sample:
        found = sampler(draws, seed, name)
        new = {key: ndtri(uniforms(stream(seed, f"{name}.{key}"), draws)) for key in deviates}
        return replace(found, columns={**found.columns, **new})

    return sample


def formula_names(tests: Sequence[str]) -> tuple[str, ...]:
    """Each test as a formula can name it: CA-125 becomes CA_125, and 18F becomes test_18F."""
    names: list[str] = []
    for test in tests:
        name = re.sub(r"[^A-Za-z0-9_]+", "_", test).strip("_")
        name = name if name.isidentifier() and not keyword.iskeyword(name) else f"test_{name}"
        while name in names or (name != test and name in tests):
            name += "_2"
        names.append(name)
    return tuple(names)
