"""Sliders that edit the model file.

A move is written into the text, and its result is found at once on the draws of the last run. Only
values that can be written so have a slider.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from dxecon.app import wording
from dxecon.app.draft import Draft, Move
from dxecon.app.yaml_edits import at, entries
from dxecon.decision.moving import would_cancel_a_with
from dxecon.decision.people import PREVALENCE
from dxecon.decision.structure import Structure
from dxecon.display import number
from dxecon.errors import InputError
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.psa import Explorer, Run
from dxecon.psa.evaluation import Evaluation
from dxecon.psa.explorer import Slider
from dxecon.psa.planning.capacity import Allocation
from dxecon.psa.planning.demand import Demand
from dxecon.psa.sliders import FROM_EVIDENCE, WTP, Control, controls
from dxecon.spec.places import Keys, Typed
from dxecon.spec.sections.dependence import MEASURES

T = TypeVar("T")
Needs = tuple[tuple[Keys, Any], ...]
GRID = 120  # steps of the CEAC
LIMITED_BY = {
    "dependence": "The tests' accuracies allow no more in every draw.",
    "point": "A point on the curve cannot lie beyond this.",
    "schedule": "The first round cannot come after the last.",
}


@dataclass(frozen=True)
class _CountedOnce(Demand):
    """Each strategy is followed once, however many mixes and limits it is tried in."""

    uses: dict[str, Array]

    def of(self, strategy: str) -> Array:
        if strategy not in self.uses:
            self.uses[strategy] = super().of(strategy)
        return self.uses[strategy]


class Sliding(Explorer):
    """An explorer of a draft's run, whose every move gives the draft that has those results."""

    def __init__(self, run: Run, draft: Draft) -> None:
        super().__init__(run)
        self._sections = draft.sections
        self._uses: tuple[dict[str, float], dict[str, Array]] = {}, {}
        self._found: tuple[object, dict[Hashable, Any]] = None, {}
        benefits = run.net_benefit().table.query("wtp == @run.wtp[0]")
        self._ranked: list[str] = list(benefits.sort_values("rank", kind="stable")["strategy"])
        self._controls = {
            name: replace(control, track=draft.moves[name].track)
            if name in draft.moves
            else control
            for name, control in self._controls.items()
            if self._can_write(name, control)
        }
        if PREVALENCE not in self._controls and not self.structure.programmes:
            people = self.structure.people  # prevalence is then a sum, whose parts can move
            for state in people.diseased:
                if own := self._controls.get(name := people.partition.names[state]):
                    self._controls[name] = replace(own, kind=PREVALENCE, label=f"Share of {state}")
        # By slider: limits that a scenario or subgroup sets, and which one it is.
        self._narrowed: dict[str, list[tuple[float, float, str]]] = {}
        if WTP in draft.moves:
            top = max(draft.moves[WTP].track[1], run.wtp[0])
            self._wtp_grid = [top * step / GRID for step in range(GRID + 1)]
            self._state = self._at({})

    @property
    def structure(self) -> Structure:
        return self._state.base.structure

    @property
    def scope(self) -> Scope:
        return self._state.scope

    @property
    def allocation(self) -> Allocation:
        """The strategies against the limits on capacity, as the sliders stand."""
        base, now = self._state.base, self.psa.simulation
        run = replace(base, scope=self.scope, cost=now.cost, qalys=now.qalys, wtp=now.wtp)
        counted = {n: x for n, x in self.values.items() if self.kind(n) not in (WTP, "capacity")}
        if counted != self._uses[0]:
            self._uses = counted, {}
        allocation = Allocation(run)
        vars(allocation)["demand"] = _CountedOnce(run.structure, run.scope, self._uses[1])
        return allocation

    def remembered(self, key: Hashable, find: Callable[[], T]) -> T:
        """What is slow to find, once for as long as no slider moves."""
        if self._found[0] is not self._state:
            self._found = self._state, {}
        if key not in self._found[1]:
            self._found[1][key] = find()
        return self._found[1][key]

    def shown(self, wanted: str) -> str:
        """The strategy to draw: this one if it exists, or else the best that does a test."""
        with_tests = (name for name in self._ranked if self.structure.tests_of(name))
        return wanted if wanted in self.psa.strategies else next(with_tests, self._ranked[0])

    def kind(self, name: str) -> str:
        return self._controls[name].kind

    def strategy_of(self, name: str) -> str:
        """The one strategy that this slider moves, if it has its own and that now exists."""
        own = self._controls[name].strategy
        return own if own in self.psa.strategies else ""

    def limits_in(self, variant: Evaluation, title: str) -> dict[str, tuple[float, float, str]]:
        """How far a scenario or subgroup lets each dependence go, since it takes the same one."""
        if not any(control.kind == "dependence" for control in self._controls.values()):
            return {}
        variant.model.variants = {}  # or it would be asked for subgroups of its own
        return {
            name: (*control.limits(variant.scope), title)
            for name, control in controls(Run(variant)).items()
            if control.kind == "dependence" and name not in variant.structure.replaced
        }

    def narrow(self, limits: Iterable[Mapping[str, tuple[float, float, str]]]) -> None:
        for each in limits:
            for name, limit in each.items():
                self._narrowed.setdefault(name, []).append(limit)

    def slider(self, name: str) -> Slider:
        slider = super().slider(name)
        (least, _), (most, _) = self._limits(name)
        step = slider.step
        low = slider.low if least <= slider.low else step * math.ceil(least / step - 1e-9)
        high = slider.high if most >= slider.high else step * math.floor(most / step + 1e-9)
        return replace(slider, low=round(low, 12), high=round(max(low, high), 12))

    def at_an_end(self, slider: Slider) -> str:
        """Why a slider that has been moved to an end of its track goes no further."""
        if slider.low < slider.value < slider.high:
            return ""
        side = int(slider.value >= slider.high)
        limit, why = self._limits(slider.name)[side]
        if abs(limit - slider.value) < slider.step:
            return why
        way = ("lower", "higher")[side]
        return f"The track ends here. Type a {way} value in the box beside this slider."

    def moved(self, draft: Draft, name: str, value: float) -> tuple[Draft, str]:
        """The draft with this value or the nearest that is feasible; and why, if it is another."""
        control, slider = self._control(name), self.slider(name)
        (least, below), (most, above) = self._limits(name)
        wanted, why = value, ""
        if not least <= value <= most:
            edge, inward, why = (
                (least, math.ceil, below) if value < least else (most, math.floor, above)
            )
            wanted = round(slider.step * inward(round(edge / slider.step, 9)), 12)
        before = self._state
        if refusal := self.move(name, wanted):
            why = wording.briefly(refusal.partition(". ")[2])
        why = why and f"Stopped at {number(self._value(name), 6)}. {why}"
        if self._state is before:
            return draft, why
        move = draft.moves.get(name) or self._first_move(name, control, draft.moves)
        return draft.with_move(name, replace(move, value=self.values[name])), why

    def _at(self, values: Mapping[str, float]) -> Any:
        state = super()._at(values)
        if state.base.structure.plans.capacity:
            Demand(state.base.structure, state.scope).check()
        return state

    def _limits(self, name: str) -> list[tuple[float, str]]:
        """The least and the greatest value, each with its reason."""
        control = self._controls[name]
        least, most = control.limits(self.scope)
        lows = [(least, _why_not(control, name, "lower", least))]
        highs = [(most, _why_not(control, name, "higher", most))]
        for low, high, title in self._narrowed.get(name, ()):
            reason = f"In {title}, the tests' accuracies allow no more in every draw."
            lows, highs = [*lows, (low, reason)], [*highs, (high, reason)]
        return [max(lows, key=lambda own: own[0]), min(highs, key=lambda own: own[0])]

    def _can_write(self, name: str, control: Control) -> bool:
        if name == WTP or control.target:
            return True
        if control.kind == "dependence":
            is_of_every_state = control.modelled == FROM_EVIDENCE and name.count(".") == 1
            return not is_of_every_state
        value = self.scope.graph.values[name]
        if would_cancel_a_with(self.structure, name):
            return False
        if control.kind == "value" and self.structure.is_overruled(name):
            return False
        keys = _value_keys(value.place.keys)
        written = at(self._sections, value.place.keys)
        if written is None:  # a default, or a point on a curve that the model leaves unsaid
            return bool(entries(self._sections, *keys[:-1])) and name.endswith(f".{keys[-1]}")
        is_own = str(keys[-1]) == name.rpartition(".")[2]
        return is_own and isinstance(written, str | Typed) and keys[0] != "evidence"

    def _first_move(self, name: str, control: Control, earlier: Mapping[str, Move]) -> Move:
        if name == WTP:
            return Move(("settings", "wtp"), 0, control.track, control.kind)
        # Sliders of one entry or schedule share what the first of them added.
        related = (
            move.needs
            for other, move in earlier.items()
            if move.kind == control.kind and other.partition(".")[0] == name.partition(".")[0]
        )
        needs: Needs = max(related, key=len, default=())
        wanted = (((own.section, own.key), own.entry) for own in control.additions)
        needs += tuple(need for need in wanted if need not in needs)
        if control.kind != "dependence":
            keys = _value_keys(self.scope.graph.values[self._target(name)].place.keys)
            return Move(keys, 0, control.track, control.kind, needs)
        new = control.addition
        keys, by_state = self._dependence_keys(name, new.entry if new else None)
        return Move(keys, 0, control.track, control.kind, needs + by_state)

    def _dependence_keys(self, name: str, added: Any) -> tuple[Keys, Needs]:
        """Its keys and, if one value stands there for every state, that value for each."""
        for entry in self.structure.joint.entries:
            for state, terms in entry.terms.items():
                if positions := next((own for own in terms if terms[own] == name), None):
                    tests = {entry.tests[position].name for position in positions}
                    written = added or entries(self._sections, "dependence", entry.name)
                    keys, shared = _within_measure(written, tests, state)
                    keys = ("dependence", entry.name, *keys)
                    if shared is None:
                        return keys, ()
                    return (*keys, state), ((keys, dict.fromkeys(entry.terms, shared)),)
        raise InputError("This value can be changed only in the model file.")


def _why_not(control: Control, name: str, way: str, limit: float) -> str:
    """Why a value goes no further that way."""
    if limit in (-1, 0, 1):  # the end of any proportion or correlation
        return f"It cannot be {way} than {limit:g}."
    if control.kind in LIMITED_BY and not name.endswith(".every"):
        return LIMITED_BY[control.kind]
    return f"It cannot be {way} with the other values as they are."


def _value_keys(keys: Keys) -> Keys:
    """Those of a value together with its label and source."""
    return (
        _value_keys(keys[:-1])
        if len(keys) > 2 and keys[-1] == "value"
        else (keys[:1] if keys == ("prevalence", "value") else keys)
    )


def _within_measure(entry: Mapping[str, Any], tests: set[str], state: str) -> tuple[Keys, Any]:
    """The keys of these tests' value in an entry of dependence; and it, if all states share it."""
    keys: Keys = (next(measure for measure in MEASURES if measure in entry),)
    while True:
        written = at(entry, keys)
        if isinstance(written, list):
            row = next(row for row, item in enumerate(written) if set(item[:-1]) == tests)
            keys = (*keys, row, len(written[row]) - 1)
        elif isinstance(written, Mapping) and "value" not in written and state not in keys[1:]:
            keys = (*keys, state)
        else:
            return keys, None if state in keys[1:] else written
