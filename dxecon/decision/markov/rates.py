"""Declaring the yearly rate of a move, or of a partition's curve, with all that adjusts it."""

from dataclasses import dataclass, replace

import numpy as np

from dxecon.decision.markov.curves import CURE, TABLE, TAIL_FROM, Survival, read_curve
from dxecon.formulas.formula import CALL, parse_formula
from dxecon.graph.declare import Declarations, read_value
from dxecon.graph.definitions import Computed, alias
from dxecon.graph.named_values import PROBABILITY, Range, Value
from dxecon.spec.places import Place
from dxecon.spec.sections.markov import PER_YEAR, HazardSpec, WaningSpec
from dxecon.spec.sections.values import ValueSpec

_RATE = Range(0, np.inf, "A rate is events for each person in a year, and is never negative.")
_RATIO = Range(0, np.inf, "A hazard ratio is never negative.")
_TIME = Range(0, np.inf, "Give a time on the curve's clock, from 0.")
_IN_ORDER = Range(0, np.inf, "An effect cannot end before it starts to wane.")
_WANING = "ifelse(t < a, ratio, ifelse(t < b, ratio + (1 - ratio) * (t - a) / max(span, 1e-9), 1))"


@dataclass(frozen=True)
class RateReader:
    """The rate is max(hazard ratio x hazard + background rate, minimum rate)."""

    name: str
    spec: HazardSpec
    place: Place
    years: str  # the name of the cycle's length
    values: Declarations

    def declare(self, ratio: ValueSpec | None = None) -> str:
        """Return the name of the rate. `ratio` stands for a hazard ratio that was left out."""
        spec, formula = self.spec, "hazard"
        names = {"hazard": self._rate("rate") if spec.given("rate") else self._curve()}
        if (ratio := spec.hazard_ratio if spec.given("hazard_ratio") else ratio) is not None:
            names["ratio"], formula = self._value("hazard_ratio", ratio, _RATIO), "hazard * ratio"
            if spec.waning:
                names["ratio"] = self._waning(names["ratio"], spec.waning)
        held = formula
        if spec.given("background_rate"):
            names["background"], held = self._rate("background_rate"), f"{held} + background"
        if spec.given("minimum_rate"):
            names["minimum"], held = self._rate("minimum_rate"), f"max({held}, minimum)"
        if spec.kaplan_meier and held != formula:  # the table already holds every death
            names |= {"t": f"{self.name}.at", "join": f"{self.name}.{TAIL_FROM}"}
            held = f"ifelse(t < join / {PER_YEAR[spec.unit]!r}, {formula}, {held})"
        return names["hazard"] if held == "hazard" else self._derive("adjusted_rate", held, names)

    def _value(self, key: str, spec: ValueSpec, limits: Range | None = None) -> str:
        place = self.place
        for step in key.split("."):
            place /= step
        return self.values.value(f"{self.name}.{key}", spec, place, limits)

    def _derive(
        self, key: str, formula: str, names: dict[str, str], limits: Range | None = None
    ) -> str:
        value = Value(Computed(parse_formula(formula).renamed(names)), self.place, finite=False)
        return self.values.add(f"{self.name}.{key}", value, limits)

    def _clock(self, key: str, spec: ValueSpec | None) -> str:
        return self._value(key, Value(alias("time"), self.place) if spec is None else spec)

    def _rate(self, key: str) -> str:
        """It is infinite where a life table says that everyone dies."""
        name = f"{self.name}.{key}"
        written = read_value(getattr(self.spec, key), self.place / key, stream=name)
        return self.values.add(name, replace(written, finite=False), _RATE)

    def _curve(self) -> str:
        spec, where, additions = self.spec, self.place / "survival", {}
        clock = self._clock("at", spec.at)
        if spec.cure is not None:
            additions[CURE] = self._value(CURE, spec.cure, PROBABILITY)
        if spec.tail_from is not None:
            lookups = [name for name, (what, _) in self.values.owners.items() if what == "lookup"]
            additions[TABLE] = (self.place / TABLE).choose(spec.kaplan_meier, lookups, "lookup")
            additions[TABLE] += CALL
            additions[TAIL_FROM] = self._value(TAIL_FROM, spec.tail_from, _TIME)
        family, arguments = read_curve(spec.survival, where)
        curve = Survival(
            family, arguments, additions, PER_YEAR[spec.unit], clock, self.years, where
        )
        text = " ".join(str(spec.survival).split())
        text += f", in {spec.unit}" if PER_YEAR[spec.unit] != 1 else ""
        return self.values.add(f"{self.name}.survival", Value(curve, where, text), _RATE)

    def _waning(self, ratio: str, spec: WaningSpec) -> str:
        """The hazard ratio as it goes to 1 in a straight line."""
        names = {
            "ratio": ratio,
            "t": self._clock("waning.at", spec.at),
            "a": self._value("waning.from", spec.from_),
            "b": self._value("waning.to", spec.to),
        }
        names["span"] = self._derive("waning.years", "b - a", names, _IN_ORDER)
        return self._derive("waned_ratio", _WANING, names)
