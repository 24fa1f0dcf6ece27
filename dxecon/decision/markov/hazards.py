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
from dxecon.graph.expressions.calculations import calculation
from dxecon.graph.expressions.nodes import Expression, Kind, Labelled, add_up, apply
from dxecon.graph.expressions.rows import Rows, Values, in_draws
from dxecon.graph.named_values import Value
from dxecon.graph.streams import Array
from dxecon.spec.places import Place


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
    """A survival curve, as the rate that it gives in each cycle."""

    family: str
    arguments: Mapping[str, Formula]
    clock: str  # the names of t at the cycle's start, and of the cycle's length
    years: str
    place: Place

    @property
    def inputs(self) -> frozenset[str]:
        own = (formula.names for formula in self.arguments.values())
        return frozenset({self.clock, self.years}).union(*own)

    def expression(self, scope: Values) -> Expression:
        read, keys = scope.expression, CURVES[self.family].parameters
        given = [calculation(self.arguments[key], read) for key in keys]
        return MeanHazard(self.family, self.place).of(read(self.clock), read(self.years), *given)


@dataclass(frozen=True)
class MeanHazard(Kind):
    """(H(t + years) - H(t)) / years. Its arguments are t, the years and the curve's parameters."""

    family: str
    place: Place
    centred: bool = False  # in continuous time, the clock is at the middle of those years

    def compute(self, rows: Rows, *args: Expression) -> Array:
        curve = CURVES[self.family]
        for key, given in zip(curve.parameters, args[2:], strict=True):
            if key in curve.positive and (wrong := ~(rows[given] > 0)).any():
                raise self.place.error(
                    f"the {key} of a {self.family} curve must be above 0, and is not"
                    f"{in_draws(wrong)}. If it was estimated as a log, write exp(...)."
                )
        return rows[self.formula(rows, *args)]

    def formula(self, rows: Rows, *args: Expression) -> Expression:
        curve, (start, years, *parameters) = CURVES[self.family], args
        given = dict(zip(curve.parameters, parameters, strict=True))
        if self.centred:
            start = apply("max", start - years / 2, 0)
        end, before = (
            calculation(curve.cumulative_hazard, (given | {"t": t}).__getitem__)
            for t in (start + years, start)
        )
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
    curves = {name for name, value in written.items() if isinstance(value.definition, Survival)}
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
    state: str = ""  # the name of the state that they leave

    @property
    def inputs(self) -> frozenset[str]:
        return frozenset({*self.rates, self.years})

    def expression(self, scope: Values) -> Expression:
        rate, years = scope.expression(self.rate), scope.expression(self.years)
        if len(self.rates) == 1:
            return apply("chance", rate * years)
        rates = (apply("capped", scope.expression(name)) for name in self.rates)
        total = Labelled(f"{self.state}.total_rate").of(add_up(rates))
        each = apply("ifelse", apply(">", total, 0), apply("chance", total * years) / total, years)
        return apply("capped", rate) * Labelled(f"{self.state}.chance_per_unit_of_rate").of(each)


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
