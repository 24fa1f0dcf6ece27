"""What was observed of each target, and how likely that is at a value that the model gives."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from dxecon import special
from dxecon.decision.calibration.targets import Target
from dxecon.errors import InputError
from dxecon.graph.expressions.nodes import DRAW
from dxecon.graph.expressions.rows import ROUNDING, in_draws
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array, Flags, Z
from dxecon.spec.sections.calibration import BINOMIAL, POISSON

TAIL = 0.025  # beyond each 95% limit

MOST_SKEW = 3  # how many times further one limit may lie from an estimate than the other


class Observation(ABC):
    """Each method takes the values that the model gives for the target, one for each row."""

    least, most = -np.inf, np.inf  # that the model's value can be

    @abstractmethod
    def log_likelihood(self, modelled: Array) -> Array:
        """Less its greatest value, so that it is 0 where the model gives just what was observed."""

    @abstractmethod
    def tails(self, modelled: Array) -> tuple[Array, Array]:
        """The chances of observing as little or less, and as much or more."""

    @abstractmethod
    def interval(self) -> tuple[float, float, float]:
        """The estimate and its 95% limits, on the scale of the model's value."""

    def is_outside(self, modelled: Array) -> Flags:
        return (modelled < self.least - ROUNDING) | (modelled > self.most + ROUNDING)

    def predictive_p(self, modelled: Array) -> float:
        """The two-sided posterior predictive p-value (Gelman et al. 1996, Stat Sin 6:733)."""
        below, above = self.tails(modelled.clip(self.least, self.most))
        return float(min(1, 2 * below.mean(), 2 * above.mean()))


@dataclass(frozen=True)
class Binomial(Observation):
    events: float
    people: float
    least, most = 0, 1

    def log_likelihood(self, modelled: Array) -> Array:
        def at(chance: Array | float) -> Array:
            others = self.people - self.events
            return special.xlogy(self.events, chance) + special.xlog1py(others, -chance)

        return at(modelled) - at(self.events / self.people)

    def tails(self, modelled: Array) -> tuple[Array, Array]:
        events, people = int(self.events), int(self.people)
        return special.bdtr(events, people, modelled), special.bdtrc(events - 1, people, modelled)

    def interval(self) -> tuple[float, float, float]:
        """Clopper and Pearson's (1934, Biometrika 26:404)."""
        events, others = self.events, self.people - self.events
        lower = special.betaincinv(events, others + 1, TAIL) if events else 0
        upper = special.betaincinv(events + 1, others, 1 - TAIL) if others else 1
        return events / self.people, lower, upper


@dataclass(frozen=True)
class Poisson(Observation):
    events: float
    least = 0

    def log_likelihood(self, modelled: Array) -> Array:
        logs = special.xlogy(self.events, modelled) - special.xlogy(self.events, self.events)
        return logs - (modelled - self.events)

    def tails(self, modelled: Array) -> tuple[Array, Array]:
        above = special.gammainc(self.events, modelled) if self.events else np.ones_like(modelled)
        return special.gammaincc(self.events + 1, modelled), above

    def interval(self) -> tuple[float, float, float]:
        """Garwood's (1936, Biometrika 28:437)."""
        lower = special.gammaincinv(self.events, TAIL) if self.events else 0
        return self.events, lower, special.gammaincinv(self.events + 1, 1 - TAIL)


@dataclass(frozen=True)
class Normal(Observation):
    observed: float
    se: float

    def log_likelihood(self, modelled: Array) -> Array:
        return -0.5 * ((modelled - self.observed) / self.se) ** 2

    def tails(self, modelled: Array) -> tuple[Array, Array]:
        errors = (self.observed - modelled) / self.se
        return special.ndtr(errors), special.ndtr(-errors)

    def interval(self) -> tuple[float, float, float]:
        return self.observed, self.observed - Z * self.se, self.observed + Z * self.se


def observation_of(target: Target, scope: Scope) -> Observation:
    """A target's figures, checked."""
    place, figures = target.place, {}
    for key, name in target.figures.items():
        if DRAW in scope.expression(name).axes:
            raise (place / key).error("what was observed cannot be uncertain. Give one number.")
        figures[key] = float(scope[name].item())
    if target.kind in (BINOMIAL, POISSON):
        return _counted(target, figures)
    if "se" in figures:
        if not figures["se"] > 0:
            raise (place / "se").error(f"a standard error is above 0, not {figures['se']:g}.")
        return Normal(figures["observed"], figures["se"])
    observed, lower, upper = (figures[key] for key in ("observed", "lower", "upper"))
    if not (lower <= observed <= upper and lower < upper):
        raise place.error(
            f"{observed:g} is not within its limits, {lower:g} to {upper:g}. Correct them."
        )
    shorter, longer = sorted([observed - lower, upper - observed])
    if longer > MOST_SKEW * shorter:
        raise place.error(
            f"the limits {lower:g} to {upper:g} are far from symmetric about {observed:g}, so a "
            "normal error would misplace them. Give the counts, as `events` and any `of`; or take "
            "the log of all four, as in `value: log(...)` and `observed: log(0.01)`."
        )
    return Normal(observed, (upper - lower) / (2 * Z))


def _counted(target: Target, figures: dict[str, float]) -> Observation:
    for key, count in figures.items():
        if count < (key == "of") or abs(count - round(count)) > 1e-9 * max(1, count):
            raise (target.place / key).error(
                f"this is {count:g}, but a count is a whole number, from {int(key == 'of')}. For "
                "a rate or a proportion, give the counts behind it, or `observed` and `se`."
            )
    events = round(figures["events"])
    if target.kind == POISSON:
        return Poisson(events)
    if events > (people := round(figures["of"])):
        raise target.place.error(f"{events:,} events cannot be of {people:,}. Correct one.")
    return Binomial(events, people)


def check_range(target: Target, observation: Observation, modelled: Array, rows: str) -> None:
    """Refuse a probability or an expected count that is not one, in the `rows` described."""
    if not (outside := observation.is_outside(modelled)).any():
        return
    worst = modelled[outside][np.abs(modelled[outside]).argmax()]
    what = "a probability, from 0 to 1" if target.kind == BINOMIAL else "an expected count"
    remedy = (
        "Correct the formula or, if it is an expected count, remove `of`."
        if target.kind == BINOMIAL
        else "Correct the formula."
    )
    raise InputError(
        f"{target.place}: the target {target.name!r} is {target.kind}, so its value must be "
        f"{what}. But {rows}, {target.formula} is not{in_draws(outside)} (it reaches "
        f"{worst:.4g}). {remedy}"
    )
