"""Rates and survival curves, as the cumulative hazard of leaving a state within one cycle."""

import ast
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dxecon.errors import InputError, listed
from dxecon.formulas.formula import Formula, own_formula
from dxecon.formulas.syntax import syntax_tree
from dxecon.graph.named_values import Value
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.spec.places import Place
from dxecon.special import exprel

CERTAIN = 1e150  # stands for an infinite rate, which leaves nobody to the others


class Curve(NamedTuple):
    parameters: tuple[str, ...]  # as R's flexsurv names them
    positive: tuple[str, ...]  # those that must be above 0
    cumulative_hazard: Formula  # H(t) = -log S(t), with t in years


_SHAPED = ("shape", "scale")
CURVES = {
    "exponential": Curve(("rate",), (), own_formula("rate * t")),
    "weibull": Curve(_SHAPED, _SHAPED, own_formula("(t / scale)^shape")),
    "gompertz": Curve(("shape", "rate"), (), own_formula("rate * t * exprel(shape * t)")),
    "lognormal": Curve(
        ("meanlog", "sdlog"),
        ("sdlog",),
        own_formula("ifelse(t > 0, -log_normal_cdf((meanlog - log(t)) / sdlog), 0)"),
    ),
    "loglogistic": Curve(_SHAPED, _SHAPED, own_formula("log1p((t / scale)^shape)")),
}


@dataclass(frozen=True, eq=False)
class Survival:
    """The mean rate over a cycle: (H(t + years) - H(t)) / years."""

    family: str
    arguments: Mapping[str, Formula]
    clock: str  # the names of t at the cycle's start, and of the cycle's length
    years: str
    place: Place
    centred: bool = False  # in continuous time, the clock is at the middle of those years

    @property
    def inputs(self) -> frozenset[str]:
        own = (formula.names for formula in self.arguments.values())
        return frozenset({self.clock, self.years}).union(*own)

    def evaluate(self, scope: Scope) -> Array:
        _, positive, hazard = CURVES[self.family]
        given = {key: f.evaluate(scope.__getitem__) for key, f in self.arguments.items()}
        for key in positive:
            if (wrong := ~(given[key] > 0)).any():
                raise self.place.error(
                    f"the {key} of a {self.family} curve must be above 0, and is not"
                    f"{scope.extent(wrong)}. If it was estimated as a log, write exp(...)."
                )
        start, years = scope[self.clock], scope[self.years]
        if self.centred:
            start = np.maximum(start - years / 2, 0)
        end, before = (
            hazard.evaluate((given | {"t": t}).__getitem__) for t in (start + years, start)
        )
        with np.errstate(all="ignore"):
            return (end - before) / years


def read_survival(raw: object, place: Place, clock: str, years: str) -> Survival:
    text = " ".join(str(raw).split())
    with place.blame():
        tree = syntax_tree(text)
        if not (isinstance(tree, ast.Call) and isinstance(tree.func, ast.Name)):
            raise InputError(f"{text!r} is not a curve. The curves are {listed(CURVES)}.")
    family = place.choose(tree.func.id, CURVES, "survival curve")
    keys = CURVES[family].parameters
    with place.blame():
        if tree.args or sorted(k.arg or "" for k in tree.keywords) != sorted(keys):
            raise InputError(
                f"{text!r} needs keywords, as tools disagree on their order. Write "
                f"{family}({', '.join(f'{key}=' for key in keys)})."
            )
        arguments = {str(k.arg): Formula(text, k.value) for k in tree.keywords}
    return Survival(family, arguments, clock, years, place)


def check_curves(written: Mapping[str, Value], changes: Iterable[Mapping[str, Value]]) -> None:
    """Refuse `lognormal(...)` as a curve's new value: a level rate would be drawn from it."""
    curves = {name for name, value in written.items() if isinstance(value.node, Survival)}
    for change in changes:
        for name in sorted(curves.intersection(change)):
            value = change[name]
            if value is not written[name] and re.match(r"lognormal ?\(", value.text):
                raise value.place.error(
                    f"this would be read as a distribution, not a curve. To swap the curve, give "
                    f"its full name, {name}, in a scenario, a subgroup or `--set`. Under `with`, "
                    "replace its parameters or its hazard ratio."
                )


@dataclass(frozen=True, eq=False)
class Competing:
    """The chance that one of several rates is the first to strike within a cycle.

    With R their sum, it is rate / R x (1 - exp(-R years)). Continuous time reads the rates
    themselves, so that people can move more than once.
    """

    rate: str
    rates: tuple[str, ...]
    years: str

    @property
    def inputs(self) -> frozenset[str]:
        return frozenset({*self.rates, self.years})

    def evaluate(self, scope: Scope) -> Array:
        def for_each_unit(owner: Scope) -> Array:
            years = owner[self.years]
            return years * exprel(
                -years * sum(np.minimum(owner[name], CERTAIN) for name in self.rates)
            )

        return np.minimum(scope[self.rate], CERTAIN) * scope.remember(
            self.rates, self.inputs, for_each_unit
        )


def equivalent_rates(
    state: str, chances: Mapping[str, Array], years: float, dead: Collection[str]
) -> dict[str, Array]:
    """Level rates of leaving a state, in place of these chances in a cycle.

    Death comes first, as it must if it is as likely after a move as before. The other moves
    compete among those who live. Where there is no move to stay, the rates are those that keep
    people there for one cycle on average.
    """
    leaving = {to: np.maximum(chance, 0) for to, chance in chances.items() if to != state}
    if state not in chances:
        return {to: chance / years for to, chance in leaving.items()}
    rates: dict[str, Array] = {}
    at_risk = np.ones(1)
    for is_death in (True, False):
        own = {to: chance / at_risk for to, chance in leaving.items() if (to in dead) == is_death}
        whole = np.clip(sum(own.values(), np.zeros(1)), 1e-300, 1 - 1e-16)
        rates |= {to: chance * -np.log1p(-whole) / whole / years for to, chance in own.items()}
        at_risk = 1 - whole
    return rates
