"""What each test, outcome, health state and move adds to an effect other than QALYs.

Each takes the place of the QALYs that were written there, so every analysis and export then works
as it does for QALYs. What was written stays in the graph, where nothing reads it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from dxecon.decision.varying import each, pick
from dxecon.effects import QALYS, Effect
from dxecon.graph.declare import Declarations
from dxecon.graph.definitions import fixed
from dxecon.graph.expressions.nodes import Expression, Kind, as_expression
from dxecon.graph.expressions.rows import Rows
from dxecon.graph.named_values import Value
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.spec.places import Place
from dxecon.spec.sections.by import TRUE_STATE, By, Varying
from dxecon.spec.sections.counts import CountSpec

NOTHING, ONE = "no effect", "one unit of effect"
_NAME_THE_COHORTS = (
    "Name the cohorts by which these people live, as in `cohort: {early: 0.4, late: rest}`."
)


@dataclass
class ModelValues(Declarations):
    """The values of a model, with the measure of effect that its payoffs give."""

    effect: Effect = QALYS
    event: CountSpec | None = None  # if the effect is a count
    set_aside: list[str] = field(default_factory=list)  # the QALYs and utilities that it replaces


def effect_of(values: Declarations) -> Effect:
    return values.effect if isinstance(values, ModelValues) else QALYS


def of_state(values: Declarations, utility: str, *, is_alive: bool) -> str:
    """The name of what a year in a health state adds."""
    if not (own := setting_aside(values, utility)):
        return utility
    return _constant(own, is_alive and own.effect.kind == "life_years", utility)


def of_move(
    values: Declarations, qalys: str | None, source: str, target: str, place: Place
) -> str | None:
    """The name of what a move adds, if anything."""
    if not (own := setting_aside(values, *filter(None, [qalys]))):
        return qalys
    is_counted = _is_counted_move(own.event, source, target)
    if qalys and _reads_lives(own, qalys):
        return _lived(own, qalys, is_counted)
    # A toll for staying sets how the state is followed, so one that was written must remain.
    return _constant(own, is_counted, place) if qalys or is_counted else None


def of_payoff(
    values: Declarations, qalys: Varying[str], counted_in: Sequence[str], states: Sequence[str]
) -> Varying[str]:
    """The name of what a test, node or action adds, which is an event in some true states."""
    if not (own := setting_aside(values, *each(qalys))):
        return qalys
    names = {}
    for state in states:
        written, is_counted = pick(qalys, {TRUE_STATE: state}), state in counted_in
        names[state] = (
            _lived(own, written, is_counted)
            if _reads_lives(own, written)
            else _constant(own, is_counted, written)
        )
    return By(TRUE_STATE, names) if len(set(names.values())) > 1 else names[states[0]]


def of_life_years(values: Declarations, life_years: str, qalys: Varying[str]) -> str:
    """An outcome's own life years as its effect. Those of a cohort are then discounted."""
    setting_aside(values, *each(qalys))
    read = [name for name in _totals_behind(values, life_years) if name.endswith(".life_years")]
    if not read:
        return life_years
    place = values.values[life_years].place
    return values.derive(f"{life_years}, discounted", _Discounted(life_years, tuple(read)), place)


def states_counted(
    values: Declarations, kind: str, name: str, moves: dict[str, str], states: Sequence[str]
) -> list[str]:
    """The true states in which a `test` or an `action`, which makes these moves, is an event."""
    if not isinstance(values, ModelValues) or (event := values.event) is None:
        return []
    if name in getattr(event, kind, ()):
        return event.state or list(states)
    return [source for source, target in moves.items() if _is_counted_move(event, source, target)]


def _is_counted_move(event: CountSpec | None, source: str, target: str) -> bool:
    """A move between two states of `entering` is none: those people have entered already."""
    if event is None or target not in event.entering or source == target:
        return False
    return source in event.from_ if event.from_ else source not in event.entering


def setting_aside(values: Declarations, *names: str) -> ModelValues | None:
    """None where the effect is QALYs, so that what was written stands."""
    if not isinstance(values, ModelValues) or values.effect.is_qalys:
        return None
    values.set_aside += names
    return values


def _constant(values: ModelValues, is_one: bool, near: str | Place) -> str:
    name, number = (ONE, -1 if values.effect.is_avoided else 1) if is_one else (NOTHING, 0)
    if name not in values.values:
        place = values.values[near].place if isinstance(near, str) else near
        values.add(name, Value(fixed(number), place, irreplaceable="it is how events are counted."))
    return name


def _totals_behind(values: Declarations, name: str) -> list[str]:
    """The cohorts' totals that a value reads, which may not have been declared yet."""
    found, waiting = [], [name]
    for own in waiting:  # it grows as it is read
        value = values.values.get(own)
        if value is not None and not hasattr(value.definition, "cohort"):
            waiting += sorted(value.definition.inputs.difference(waiting))
        elif own.endswith((".qalys", ".life_years")):
            found.append(own)
    return found


def follows_lives(effect: Effect, event: CountSpec | None) -> bool:
    """Whether the effect arises within cohorts."""
    return effect.kind == "life_years" or bool(event and event.entering)


def _reads_lives(values: ModelValues, qalys: str) -> bool:
    return follows_lives(values.effect, values.event) and bool(_totals_behind(values, qalys))


def _lived(values: ModelValues, qalys: str, is_counted: bool) -> str:
    place, totals = values.values[qalys].place, _totals_behind(values, qalys)
    for total in (total for total in totals if total.endswith(".life_years")):
        raise place.error(
            f"these QALYs read {total}, which does not tell their {values.effect.plural}. "
            f"{_NAME_THE_COHORTS}"
        )
    lived = _Lived(qalys, tuple(totals), _constant(values, is_counted, qalys), place)
    name = f"effect in place of {qalys}" + (", with its event" if is_counted else "")
    return name if name in values.values else values.derive(name, lived, place)  # states share it


def _with(scope: Scope, name: str, totals: Iterable[str], number: float) -> Expression:
    return scope.with_nodes(dict.fromkeys(totals, as_expression(number))).expression(name)


@dataclass(frozen=True)
class _Lived(Kind):
    """What a formula of QALYs takes from cohorts, whose `qalys` now hold the effect.

    That is the effect only if the formula is a mixture of whole lives, or a difference of two.
    """

    qalys: str
    totals: tuple[str, ...]
    own: str  # the event that the payoff itself is, if any
    place: Place

    @property
    def inputs(self) -> frozenset[str]:
        return frozenset([self.qalys, self.own])

    def expression(self, scope: Scope) -> Expression:
        tolls, once, twice = (_with(scope, self.qalys, self.totals, n) for n in (0, 1, 2))
        effect = scope.expression(self.qalys) - tolls + scope.expression(self.own)
        return self.of(effect, once - tolls, twice - once)

    def compute(self, rows: Rows, *args: Expression) -> Array:
        effect, lives, again = (rows[arg] for arg in args)
        is_whole = np.allclose(lives, 1, atol=1e-9) or np.allclose(lives, 0, atol=1e-9)
        if not (is_whole and np.allclose(lives, again, atol=1e-9)):
            raise self.place.error(
                "this takes a part of a cohort's QALYs, which may mean fewer people or worse "
                f"health, so no other measure of effect follows from it. {_NAME_THE_COHORTS}"
            )
        return effect

    def formula(self, rows: Rows, *args: Expression) -> Expression:
        return args[0]


@dataclass(frozen=True)
class _Discounted:
    """A formula of cohorts' life years, with each discounted as its `qalys` now are."""

    life_years: str
    totals: tuple[str, ...]

    @property
    def _effects(self) -> list[str]:
        return [f"{total.removesuffix('.life_years')}.qalys" for total in self.totals]

    @property
    def inputs(self) -> frozenset[str]:
        return frozenset([self.life_years, *self._effects])

    def expression(self, scope: Scope) -> Expression:
        nodes = dict(zip(self.totals, map(scope.expression, self._effects), strict=True))
        return scope.with_nodes(nodes).expression(self.life_years)
