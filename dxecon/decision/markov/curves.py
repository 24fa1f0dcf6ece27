"""Survival curves, as the mean hazard that each gives over a span of time."""

import ast
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dxecon.errors import InputError, listed
from dxecon.formulas.formula import DISTRIBUTIONS, Formula, own_formula
from dxecon.formulas.operations import SLACK
from dxecon.formulas.syntax import syntax_tree
from dxecon.graph.expressions.calculations import LookUp, calculation
from dxecon.graph.expressions.nodes import Expression, Kind, Labelled, apply
from dxecon.graph.expressions.rows import ROUNDING, Rows, Values, in_draws
from dxecon.graph.expressions.substitution import Given
from dxecon.graph.named_values import Value
from dxecon.graph.streams import Array
from dxecon.spec.places import Place

CURE, TABLE, TAIL_FROM = "cure", "kaplan_meier", "tail_from"


class Curve(NamedTuple):
    parameters: tuple[str, ...]  # as R's flexsurv names them
    positive: tuple[str, ...]  # those that must be above 0
    cumulative_hazard: Formula  # H(t) = -log S(t)


def _generalised_gamma() -> Formula:
    """Prentice (1974), Biometrika 61:539: exp(Q w) / Q^2 is gamma, where w = (log t - mu) / sigma.

    Near Q = 0 its shape, 1 / Q^2, is too large to compute with. Wilson and Hilferty's normal
    approximation is then within 1e-8, and at 0 is the lognormal. A spreadsheet may work out the
    branch that is not taken, so each is defined everywhere.
    """
    w, is_near = "((log(max(t, 1e-300)) - mu) / sigma)", "abs(Q) < 0.001"
    q = f"ifelse({is_near}, 1, Q)"
    x = f"exp(min(max({q} * {w}, -600), 300)) / {q}^2"
    near = f"log_normal_cdf(-{w} * exprel(min(Q * {w} / 3, 300)) - Q / 3)"
    far = f"log_gamma_tail({x}, 1 / {q}^2, Q)"
    return own_formula(f"ifelse(t > 0, -ifelse({is_near}, {near}, {far}), 0)")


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
    "gamma": Curve(
        ("shape", "rate"), ("shape", "rate"), own_formula("-log_gamma_tail(rate * t, shape, 1)")
    ),
    "gengamma": Curve(("mu", "sigma", "Q"), ("sigma",), _generalised_gamma()),
}
_WITH_CURE = own_formula("-log(max(cure + (1 - cure) * exp(-H), 1e-300))")


@dataclass(frozen=True, eq=False)
class Survival:
    """A survival curve, as the rate that it gives in each cycle."""

    family: str
    arguments: Mapping[str, Formula]
    additions: Mapping[str, str]  # the name of any CURE, TABLE and TAIL_FROM
    per_year: float  # its own units of time
    clock: str  # the names of t at the cycle's start, and of the cycle's length
    years: str
    place: Place

    @property
    def inputs(self) -> frozenset[str]:
        own = (formula.names for formula in self.arguments.values())
        return frozenset({self.clock, self.years, *self.additions.values()}).union(*own)

    def expression(self, scope: Values) -> Expression:
        read = scope.expression
        given = {key: calculation(formula, read) for key, formula in self.arguments.items()}
        given |= {key: read(name) for key, name in self.additions.items()}
        kind = MeanHazard(self.family, tuple(given), self.per_year, self.place)
        return kind.of(read(self.clock), read(self.years), *given.values())


@dataclass(frozen=True)
class MeanHazard(Kind):
    """(H(t + years) - H(t)) / years. Its arguments are t, the years and those that `keys` name."""

    family: str
    keys: tuple[str, ...]
    per_year: float
    place: Place
    centred: bool = False  # in continuous time, the clock is at the middle of those years

    def given(self, *args: Expression) -> dict[str, Expression]:
        return dict(zip(self.keys, args[2:], strict=True))

    def compute(self, rows: Rows, *args: Expression) -> Array:
        given = self.given(*args)
        for key in CURVES[self.family].positive:
            if (wrong := ~(rows[given[key]] > 0)).any():
                raise self.place.error(
                    f"the {key} of a {self.family} curve must be above 0, and is not"
                    f"{in_draws(wrong)}. If it was estimated as a log, write exp(...)."
                )
        if TABLE in given:
            self._check_table(rows, given[TABLE], rows[given[TAIL_FROM]])
        starts, ends = np.broadcast_arrays(*(rows[time] for time in self._span(*args)))
        is_level = all(key == TABLE or rows[own].ndim == 1 for key, own in given.items())
        if is_level and starts.ndim == 3 and np.allclose(starts[1:], ends[:-1], 0, ROUNDING):
            # Each step starts where the last ended, so H is needed only once at each time.
            times = Given(np.concatenate([starts[:1], ends])).of()
            return np.diff(rows[self._cumulative(rows, given, times)], axis=0) / rows[args[1]]
        return rows[self.formula(rows, *args)]

    def formula(self, rows: Rows, *args: Expression) -> Expression:
        before, end = (self._cumulative(rows, self.given(*args), t) for t in self._span(*args))
        if len(self.keys) > len(_SHAPED):  # too long to read in one cell
            name = f"Cumulative hazard of {self.place.keys[-2]} as fitted, at the"
            before, end = Labelled(f"{name} start").of(before), Labelled(f"{name} end").of(end)
        return (end - before) / args[1]

    def _span(self, start: Expression, years: Expression, *_: Expression) -> list[Expression]:
        if self.centred:
            start = apply("max", start - years / 2, 0)
        return [start, start + years]

    def _cumulative(self, rows: Rows, given: Mapping[str, Expression], t: Expression) -> Expression:
        """H at t years. After a table, the fitted curve gives the hazard and so joins on to it."""
        t = t if self.per_year == 1 else t * self.per_year
        if TABLE not in given:
            return self._fitted(given, t)
        join, first = given[TAIL_FROM], float(rows[given[TABLE]].keys[0])
        held = apply("min", t, join)
        found = LookUp().of(given[TABLE], apply("max", held, first))
        observed = apply("ifelse", apply(">", held, max(first - SLACK, SLACK)), found, 1)
        tail = self._fitted(given, apply("max", t, join)) - self._fitted(given, join)
        return tail - apply("log", observed)

    def _fitted(self, given: Mapping[str, Expression], t: Expression) -> Expression:
        whole = calculation(CURVES[self.family].cumulative_hazard, {**given, "t": t}.__getitem__)
        if CURE not in given:
            return whole
        return calculation(_WITH_CURE, {CURE: given[CURE], "H": whole}.__getitem__)

    def _check_table(self, rows: Rows, node: Expression, join: Array) -> None:
        steps = rows[node]
        times, shares = steps.keys, steps.table

        def refuse(wrong: Array, fault: str) -> None:
            if wrong.any():
                at = times[wrong.any(axis=-1).argmax()]
                raise steps.place.error(
                    f"{steps.name} is a Kaplan-Meier table, but at the time {at:g}"
                    f"{in_draws(wrong > 0)} {fault}"
                )

        refuse(times[:, None] < 0, "it has not begun. Give times from 0.")
        refuse(
            ~((shares >= 0) & (shares <= 1)),
            "its survival is outside 0 to 1. For percentages, divide by 100 in its `value`.",
        )
        refuse(
            np.diff(shares, axis=0, prepend=1) > ROUNDING,
            "its survival rises. Correct that row, and give each arm a table of its own.",
        )
        refuse(
            (shares == 0) & (times[:, None] <= join.max() + SLACK),
            "nobody is left for the tail. Give an earlier `tail_from`.",
        )
        if join.max() > times[-1] + SLACK:
            raise self.place.error(
                f"`tail_from` is past the last time in {steps.name}, which is {times[-1]:g}. Give "
                "an earlier one in the table's unit, or add a row for the end of follow-up."
            )


def read_curve(raw: object, place: Place) -> tuple[str, dict[str, Formula]]:
    """The family and parameters of a curve such as `weibull(shape=1.2, scale=6)`."""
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
        written = {k.arg: k.value for k in tree.keywords}
        return family, {key: Formula(text, written[key]) for key in keys}


def check_curves(written: Mapping[str, Value], changes: Iterable[Mapping[str, Value]]) -> None:
    """Refuse `lognormal(...)` as a curve's new value: a level rate would be drawn from it."""
    curves = {name for name, value in written.items() if isinstance(value.definition, Survival)}
    both = "|".join(family for family in CURVES if family in DISTRIBUTIONS)
    for change in changes:
        for name in sorted(curves.intersection(change)):
            value = change[name]
            if value is not written[name] and re.match(rf"({both}) ?\(", value.text):
                raise value.place.error(
                    f"this would be read as a distribution, not a curve. To swap the curve, give "
                    f"its full name, {name}, in a scenario, a subgroup or `--set`. Under `with`, "
                    "replace its parameters or its hazard ratio."
                )
