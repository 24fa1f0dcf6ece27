"""Reading the `markov` section: states, their rewards, and the moves between them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from dxecon.decision.markov.hazards import Competing, read_survival
from dxecon.formulas.formula import parse_formula
from dxecon.graph.declare import Declarations, is_rest, read_value
from dxecon.graph.named_values import Graph, Range, Value
from dxecon.graph.nodes import Computed, Unbound, alias, total
from dxecon.graph.scope import Fixed
from dxecon.spec.places import Place
from dxecon.spec.records import Record, Text, Whole, parse

CLOCKS = ("cycle", "time", "age", "cycle_in_state", "time_in_state")
COUNTINGS = ("trapezoid", "start", "end")
MAX_CYCLES = 50_000
MAX_STATES = 2_000  # each cycle of a tunnel counts
_WAYS = ("probability", "rate", "survival")
_RATE = Range(0, np.inf, "A rate is events for each person in a year, and is never negative.")


class _Spec(Record):
    cycles: Any
    states: Any
    cycle_years: Any = 1
    start_age: Any = None
    counting: Text = ""
    discount_at: Text = ""
    label: Text = ""


class _State(Record):
    cost: Any = None
    utility: Any = None
    to: Any = None
    alive: bool = True
    tunnel: Annotated[Whole, Field(ge=1, le=MAX_STATES)] = 1
    label: Text = ""


class _Move(Record):
    probability: Any = None
    rate: Any = None
    survival: Any = None
    hazard_ratio: Any = None
    at: Any = None
    cost: Any = None
    qalys: Any = None


@dataclass(frozen=True)
class Move:
    to: str
    chance: str | None  # a value's name; None for the rest
    cost: str | None = None  # its toll
    qalys: str | None = None


@dataclass(frozen=True)
class State:
    name: str
    label: str
    alive: bool
    tunnel: int
    cost: str
    utility: str
    moves: tuple[Move, ...]
    place: Place

    @property
    def names(self) -> list[str]:
        own = [name for move in self.moves for name in (move.chance, move.cost, move.qalys)]
        return [self.cost, self.utility, *filter(None, own)]


@dataclass(frozen=True, eq=False)
class Chain:
    """A Markov model, as the names of its values."""

    name: str
    label: str
    states: tuple[State, ...]
    has_age: bool
    counting: str  # empty unless it names one
    discount_at: str
    defaults: frozenset[str]  # the keys that were left out
    place: Place

    @property
    def dead(self) -> list[str]:
        return [state.name for state in self.states if not state.alive]

    @property
    def timing(self) -> dict[str, str]:
        """The name of each value that sets its clocks, by key."""
        keys = ["cycles", "cycle_years", *["start_age"] * self.has_age]
        return {key: f"{self.name}.{key}" for key in keys}

    @property
    def names(self) -> list[str]:
        return [*self.timing.values(), *(name for state in self.states for name in state.names)]


def rate_names(graph: Graph, state: State) -> dict[str, str] | None:
    """The name of each move's rate, by where it leads. None if the state goes by whole cycles.

    It does so if a move is a probability, if nobody stays, or if staying has a toll.
    """
    names = {}
    for move in state.moves:
        if move.to == state.name:
            if move.chance or move.cost or move.qalys:
                return None
        elif move.chance and isinstance(node := graph.values[move.chance].node, Competing):
            names[move.to] = node.rate
        else:
            return None
    return names


def states_by_cycle(graph: Graph, chain: Chain) -> list[State]:
    return [state for state in chain.states if rate_names(graph, state) is None]


def has_rates(graph: Graph, chain: Chain) -> bool:
    """Whether any move is a rate or a curve."""
    chances = (move.chance for state in chain.states for move in state.moves if move.chance)
    return any(isinstance(graph.values[name].node, Competing) for name in chances)


def declare_clocks(values: Declarations, place: Place) -> None:
    for clock in CLOCKS:
        node = Unbound(f"`{clock}` has a value only inside a cohort.", place)
        why = f"each cycle sets `{clock}`, so it cannot be replaced."
        why += " Replace the Markov model's `start_age`." * (clock == "age")
        values.add(clock, Value(node, place, irreplaceable=why))


def clocks_read(graph: Graph, names: Iterable[str]) -> set[str]:
    """The clocks that these values change with. A cohort's totals keep clocks of their own."""
    behind = graph.behind(names, stop=lambda node: hasattr(node, "cohort"))
    return behind.intersection(CLOCKS)


def read_chain(name: str, raw: object, place: Place, values: Declarations) -> Chain:
    values.claim(name, "Markov model", place)
    spec = parse(_Spec, raw, place)
    values.value(f"{name}.cycles", spec.cycles, place / "cycles")
    years = Range(1e-9, np.inf, "Give the cycle's length in years, such as 1 / 12.")
    values.value(f"{name}.cycle_years", spec.cycle_years, place / "cycle_years", years)
    if spec.given("start_age"):
        values.value(f"{name}.start_age", spec.start_age, place / "start_age")
    written = (place / "states").mapping(
        spec.states, "{well: {utility: 0.8}, dead: {alive: false}}"
    )
    reader = _StateReader(name, list(written), values)
    states = tuple(reader.read(key, raw, place / "states" / key) for key, raw in written.items())
    if not 0 < sum(state.tunnel for state in states) <= MAX_STATES:
        raise (place / "states").error(
            f"give from 1 to {MAX_STATES:,} states, counting each cycle of a tunnel as one."
        )
    living = {state.name for state in states if state.alive}
    for state in (state for state in states if not state.alive):
        for move in (move for move in state.moves if move.to in living):
            raise (state.place / "to" / move.to).error(
                f"people in {state.name} are not alive, so cannot move to {move.to}. Remove this."
            )
    _warn_of_slips(states, values)
    if spec.given("counting"):
        (place / "counting").choose(spec.counting, COUNTINGS, "way of counting")
    if spec.given("discount_at"):
        (place / "discount_at").choose(spec.discount_at, ("start", "end"), "point of the cycle")
    return Chain(
        name=name,
        label=spec.label or name,
        states=states,
        has_age=spec.given("start_age"),
        counting=spec.counting,
        discount_at=spec.discount_at,
        defaults=frozenset(spec.names()) - spec.model_fields_set,
        place=place,
    )


def _warn_of_slips(states: tuple[State, ...], values: Declarations) -> None:
    def warn(name: str, text: str) -> None:
        value = values.values[name]
        values.values[name] = replace(value, warning=f"{value.place}: {text}")

    has_utilities = any(values.values[state.utility].text for state in states if state.alive)
    for state in states:
        utility = values.values[state.utility]
        if isinstance(utility.node, Fixed) and utility.node.values.max() > 1:
            warn(state.utility, f"a utility of {utility.text} is above full health, which is 1.")
        if state.alive and has_utilities and not utility.text:
            warn(state.utility, f"{state.name} has no `utility`, so time in it adds no QALYs.")
        for name in (state.cost, state.utility) * (not state.alive):
            value = values.values[name]
            if value.text != "0" and (value.text or value.node.inputs):
                warn(
                    name,
                    f"this counts in every year after death. For a one-off amount, put `cost` or "
                    f"`qalys` on each move to {state.name}.",
                )


@dataclass(frozen=True)
class _StateReader:
    chain: str
    states: list[str]
    values: Declarations

    def read(self, state: str, raw: object, place: Place) -> State:
        spec, name = parse(_State, raw or {}, place), f"{self.chain}.states.{state}"
        zero = Value(total([]), place)
        cost, utility = (getattr(spec, k) if spec.given(k) else zero for k in ("cost", "utility"))
        return State(
            name=state,
            label=spec.label or state,
            alive=spec.alive,
            tunnel=spec.tunnel,
            cost=self.values.cost(f"{name}.cost", cost, place / "cost"),
            utility=self.values.value(f"{name}.utility", utility, place / "utility"),
            moves=self._moves(f"{name}.to", spec.to, place / "to")
            if spec.given("to")
            else (Move(state, None),),
            place=place,
        )

    def _moves(self, name: str, raw: object, place: Place) -> tuple[Move, ...]:
        if (labels := self.values.joint(name, raw, place)) is not None:
            place.only(labels, self.states, "state")
            return tuple(Move(label, f"{name}.{label}") for label in labels)
        row = place.mapping(raw, "{dead: 0.2, ill: rest}")
        place.only(row, self.states, "state")
        specs = {to: self._spec(raw, place / to) for to, raw in row.items()}
        rates = {
            to: self._rate(f"{name}.{to}", spec, place / to)
            for to, spec in specs.items()
            if not spec.given("probability")
        }
        rests = [to for to, spec in specs.items() if is_rest(spec.probability)]
        if len(rests) > 1:
            raise (place / rests[1]).error(f"only one can be `rest`, and {rests[0]} is.")
        if not row or (rates and not rests):
            raise place.error("say where the others go, as in `STATE: rest`.")
        moves = []
        for to, spec in specs.items():
            own, where = f"{name}.{to}", place / to
            if to in rates:
                competing = Competing(rates[to], tuple(rates.values()), f"{self.chain}.cycle_years")
                self.values.derive(own, competing, where)
            elif to not in rests:
                if rates:
                    raise where.error(
                        "this is a probability among rates, which leaves open how they compete. "
                        "Write it as a rate: for a yearly probability p, `rate: -log(1 - p)`."
                    )
                self.values.value(own, spec.probability, where)
                self.values.group(f"{own}.probability", [own], where)
            cost = qalys = None
            if spec.given("cost"):
                cost = self.values.cost(f"{own}.cost", spec.cost, where / "cost")
            if spec.given("qalys"):
                qalys = self.values.value(f"{own}.qalys", spec.qalys, where / "qalys")
            moves.append(Move(to, None if to in rests else own, cost, qalys))
        return tuple(moves)

    def _spec(self, raw: object, place: Place) -> _Move:
        if not isinstance(raw, Mapping) or "value" in raw:
            return _Move(probability=raw)
        spec = parse(_Move, raw, place)
        if sum(map(spec.given, _WAYS)) != 1:
            raise place.error("give one of `probability`, `rate` and `survival`.")
        if spec.given("at") and not spec.given("survival"):
            raise (place / "at").error("`at` is the clock of a `survival` curve. Remove it.")
        if spec.given("hazard_ratio") and spec.given("probability"):
            raise (place / "hazard_ratio").error(
                "a hazard ratio acts on a `rate` or a `survival` curve, not on a probability."
            )
        return spec

    def _rate(self, name: str, spec: _Move, place: Place) -> str:
        """The name of this move's yearly rate, after any hazard ratio."""
        values, rate = self.values, f"{name}.{'rate' if spec.given('rate') else 'survival'}"
        if spec.given("rate"):  # it is infinite where a life table says that everyone dies
            written = read_value(spec.rate, place / "rate", stream=rate)
            values.add(rate, replace(written, finite=False), _RATE)
        else:
            at = spec.at if spec.given("at") else Value(alias("time"), place)
            clock = values.value(f"{name}.at", at, place / "at")
            where = place / "survival"
            curve = read_survival(spec.survival, where, clock, f"{self.chain}.cycle_years")
            values.add(rate, Value(curve, where, " ".join(str(spec.survival).split())), _RATE)
        if not spec.given("hazard_ratio"):
            return rate
        limits = replace(_RATE, remedy="A hazard ratio is never negative.")
        ratio = values.value(
            f"{name}.hazard_ratio", spec.hazard_ratio, place / "hazard_ratio", limits
        )
        product = parse_formula("a * b").renamed({"a": rate, "b": ratio})
        return values.add(f"{name}.adjusted_rate", Value(Computed(product), place, finite=False))
