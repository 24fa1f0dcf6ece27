"""Reading the `markov` section: states, their rewards, and the moves between them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement, pairwise

import numpy as np

from dxecon.decision import effect_amounts
from dxecon.decision.markov.hazards import Competing
from dxecon.decision.markov.rates import RateReader
from dxecon.effects import QALYS, Effect
from dxecon.errors import listed
from dxecon.graph.declare import Declarations
from dxecon.graph.definitions import Fixed, Unbound, fixed, total
from dxecon.graph.named_values import Graph, Range, Value
from dxecon.graph.spreads import declare_personal
from dxecon.spec.places import Place
from dxecon.spec.sections.counts import CountSpec
from dxecon.spec.sections.markov import Curves, HazardSpec, MarkovSpec, Moves, MoveSpec, StateSpec
from dxecon.spec.sections.values import JointSpec, is_rest

CLOCKS = ("cycle", "time", "age", "cycle_in_state", "time_in_state")
MAX_CYCLES = 50_000
TRAPEZOID, TIME_POINTS = "trapezoid", "time_points"


@dataclass(frozen=True)
class Move:
    """A way out of a health state."""

    to: str
    chance: str | None  # a value's name; None for the rest
    cost: str | None = None  # its toll
    qalys: str | None = None


@dataclass(frozen=True)
class State:
    """A health state, as the names of its values."""

    name: str
    label: str
    alive: bool
    tunnel: int
    cost: str
    utility: str
    moves: tuple[Move, ...]
    place: Place

    @property
    def yearly(self) -> list[str]:
        """The values that say what a year in it costs and gives."""
        return list(filter(None, [self.cost, self.utility]))

    @property
    def names(self) -> list[str]:
        """The values that its rewards and moves read."""
        own = [name for move in self.moves for name in (move.chance, move.cost, move.qalys)]
        return [*self.yearly, *filter(None, own)]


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
    has_rewards: bool = True
    effect: Effect = QALYS  # what its utilities and `qalys` stand for
    # If so, each living state's one move stands for its curve, and says nothing of who goes where.
    is_partitioned: bool = False
    gives_way: str = ""
    diagnosed: tuple[str, ...] | None = None  # the states in which a case is known, if it says

    def without_rewards(self) -> "Chain":
        """The same moves, followed in the same way, with no cost, utility or toll."""
        staying = (m for state in self.states for m in state.moves if m.to == state.name)
        by_cycles = any(move.cost or move.qalys for move in staying)
        states = tuple(
            replace(s, cost="", utility="", moves=tuple(Move(m.to, m.chance) for m in s.moves))
            for s in self.states
        )
        counting = self.counting or (TRAPEZOID if by_cycles else "")
        return replace(self, states=states, counting=counting, has_rewards=False)

    @property
    def pairs(self) -> list[tuple[State, State]]:
        """Where people can be after a cycle in each state. In a partition, any later one."""
        if self.is_partitioned:
            return list(combinations_with_replacement(self.states, 2))
        named = {state.name: state for state in self.states}
        return [(state, named[move.to]) for state in self.states for move in state.moves]

    @property
    def dead(self) -> list[str]:
        """The states that add no life years."""
        return [state.name for state in self.states if not state.alive]

    @property
    def timing(self) -> dict[str, str]:
        """The name of each value that sets its clocks, by key."""
        keys = ["cycles", "cycle_years", *(["start_age"] if self.has_age else [])]
        return {key: f"{self.name}.{key}" for key in keys}

    @property
    def names(self) -> list[str]:
        """Every value that it reads."""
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
        elif move.chance and isinstance(node := graph.values[move.chance].definition, Competing):
            names[move.to] = node.rate
        else:
            return None
    return names


def states_by_cycle(graph: Graph, chain: Chain) -> list[State]:
    """The states that cannot be followed in continuous time."""
    return [state for state in chain.states if rate_names(graph, state) is None]


def has_rates(graph: Graph, chain: Chain) -> bool:
    """Whether any move is a rate or a curve."""
    chances = (move.chance for state in chain.states for move in state.moves if move.chance)
    return any(isinstance(graph.values[name].definition, Competing) for name in chances)


def is_continuous(chain: Chain, graph: Graph) -> bool:
    """Whether it names no `counting`, and all its moves are rates or curves."""
    return not chain.counting and has_rates(graph, chain) and not states_by_cycle(graph, chain)


def declare_clocks(values: Declarations, place: Place) -> None:
    """Declare `age` and the other clocks, which have a value only inside a cohort."""
    for clock in CLOCKS:
        unbound = Unbound(clock, f"`{clock}` has a value only inside a cohort.", place)
        why = f"each cycle sets `{clock}`, so it cannot be replaced."
        if clock == "age":
            why += " Replace the Markov model's `start_age`."
        values.add(clock, Value(unbound, place, irreplaceable=why))


def clocks_read(graph: Graph, names: Iterable[str]) -> set[str]:
    """The clocks that these values change with. A cohort's totals keep clocks of their own."""
    behind = graph.behind(names, stop=lambda node: hasattr(node, "cohort"))
    return behind.intersection(CLOCKS)


def read_chain(name: str, spec: MarkovSpec, place: Place, values: Declarations) -> Chain:
    """Declare the values of one Markov model."""
    values.claim(name, "Markov model", place)
    values.value(f"{name}.cycles", spec.cycles, place / "cycles")
    years = Range(1e-9, np.inf, "Give the cycle's length in years, such as 1 / 12.")
    values.value(f"{name}.cycle_years", spec.cycle_years, place / "cycle_years", years)
    if spec.start_age is not None:
        where = place / "start_age"
        declare_personal(f"{name}.start_age", spec.start_age, where, values, "starting age")
    reader = _StateReader(name, list(spec.states), values)
    if spec.partition is not None:
        _check_partition(spec, spec.partition, place)
    states = tuple(
        reader.read(key, own, place / "states" / key) for key, own in spec.states.items()
    )
    if spec.partition is not None:
        states = reader.partitioned(states, spec.partition, place / "partition")
    living = {state.name for state in states if state.alive}
    for state in (state for state in states if not state.alive):
        for move in (move for move in state.moves if move.to in living):
            raise (state.place / "to" / move.to).error(
                f"people in {state.name} are not alive, so cannot move to {move.to}. Remove this."
            )
    for known in spec.diagnosed:
        (place / "diagnosed").choose(known, sorted(living), "living health state")
    _warn_of_slips(states, values)
    return Chain(
        name=name,
        label=spec.label or name,
        states=states,
        has_age=spec.given("start_age"),
        counting=spec.counting,
        discount_at=spec.discount_at,
        defaults=frozenset(spec.names()) - spec.model_fields_set,
        effect=effect_amounts.effect_of(values),
        place=place,
        is_partitioned=spec.partition is not None,
        gives_way=spec.gives_way,
        diagnosed=tuple(spec.diagnosed) if spec.given("diagnosed") else None,
    )


def _warn_of_slips(states: tuple[State, ...], values: Declarations) -> None:
    def warn(name: str, text: str) -> None:
        value = values.values[name]
        values.values[name] = replace(value, warning=f"{value.place}: {text}")

    has_utilities = any(values.values[state.utility].text for state in states if state.alive)
    for state in states:
        utility = values.values[state.utility]
        if isinstance(utility.definition, Fixed) and utility.definition.number > 1:
            warn(state.utility, f"a utility of {utility.text} is above full health, which is 1.")
        if state.alive and has_utilities and not utility.text:
            warn(state.utility, f"{state.name} has no `utility`, so time in it adds no QALYs.")
        for name in () if state.alive else (state.cost, state.utility):
            value = values.values[name]
            if value.text != "0" and (value.text or value.definition.inputs):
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

    @property
    def years(self) -> str:
        return f"{self.chain}.cycle_years"

    def read(self, state: str, spec: StateSpec, place: Place) -> State:
        name = f"{self.chain}.states.{state}"
        zero = Value(total([]), place)
        cost, utility = (getattr(spec, k) if spec.given(k) else zero for k in ("cost", "utility"))
        return State(
            name=state,
            label=spec.label or state,
            alive=spec.alive,
            tunnel=spec.tunnel,
            cost=self.values.cost(f"{name}.cost", cost, place / "cost"),
            utility=effect_amounts.of_state(
                self.values,
                self.values.value(f"{name}.utility", utility, place / "utility"),
                is_alive=spec.alive,
            ),
            moves=self._in_effect(state, self._moves(f"{name}.to", spec.to, place / "to"), place)
            if spec.to is not None
            else (Move(state, None),),
            place=place,
        )

    def _in_effect(self, state: str, moves: tuple[Move, ...], place: Place) -> tuple[Move, ...]:
        return tuple(
            replace(m, qalys=effect_amounts.of_move(self.values, m.qalys, state, m.to, place))
            for m in moves
        )

    def _moves(self, name: str, row: Moves, place: Place) -> tuple[Move, ...]:
        if isinstance(row, JointSpec):
            place.only(labels := self.values.joint(name, row, place), self.states, "state")
            return tuple(Move(label, f"{name}.{label}") for label in labels)
        place.only(row, self.states, "state")
        specs = {
            to: move if isinstance(move, MoveSpec) else MoveSpec.model_construct(probability=move)
            for to, move in row.items()
        }
        rates = {
            to: RateReader(f"{name}.{to}", spec, place / to, self.years, self.values).declare()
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
                competing = Competing(
                    rates[to], tuple(rates.values()), self.years, name.removesuffix(".to")
                )
                self.values.derive(own, competing, where)
            elif spec.probability is not None and to not in rests:
                if rates:
                    raise where.error(
                        "this is a probability among rates, which leaves open how they compete. "
                        "Write it as a rate: for a yearly probability p, `rate: -log(1 - p)`."
                    )
                self.values.value(own, spec.probability, where)
                self.values.group(f"{own}.probability", [own], where)
            moves.append(self._tolled(Move(to, None if to in rests else own), own, spec, where))
        return tuple(moves)

    def _tolled(self, move: Move, name: str, spec: HazardSpec, place: Place) -> Move:
        if spec.cost is not None:
            move = replace(move, cost=self.values.cost(f"{name}.cost", spec.cost, place / "cost"))
        if spec.qalys is not None:
            qalys = self.values.value(f"{name}.qalys", spec.qalys, place / "qalys")
            move = replace(move, qalys=qalys)
        return move

    def partitioned(
        self, states: tuple[State, ...], curves: Curves, place: Place
    ) -> tuple[State, ...]:
        """The states in the order of their curves. Each has its curve as a move to the next."""
        named, ordered = {state.name: state for state in states}, []
        names = [*curves, *(state.name for state in states if not state.alive)]
        if isinstance(self.values, effect_amounts.ModelValues) and (event := self.values.event):
            _check_counted(names, event, place)
        for name, after in pairwise(names):
            own, where, spec = f"{self.chain}.partition.{name}", place / name, curves[name]
            if isinstance(spec, str):
                spec = HazardSpec.model_construct(survival=spec)
            reader = RateReader(own, spec, where, self.years, self.values)
            rate = reader.declare(ratio=Value(fixed(1), where))  # so that a cohort can set one
            why = f"to change this curve, give its `survival` or `hazard_ratio`: {own}.survival."
            chance = Value(Competing(rate, (rate,), self.years), where, irreplaceable=why)
            move = self._tolled(Move(after, self.values.add(own, chance)), own, spec, where)
            moves = self._in_effect(name, (move, Move(name, None)), where)
            ordered.append(replace(named[name], moves=moves))
        return (*ordered, named[names[-1]])


def _check_partition(spec: MarkovSpec, curves: Curves, place: Place) -> None:
    living = [name for name, state in spec.states.items() if state.alive]
    if not living or len(spec.states) != len(living) + 1:
        raise (place / "states").error(
            "a partition needs living states, and just one with `alive: false` for those above "
            "its last curve."
        )
    (place / "partition").only(curves, living, "living state")
    if missing := [name for name in living if name not in curves]:
        raise (place / "partition").error(
            f"there is no curve for {listed(missing)}. Give each living state the share in it or "
            "an earlier one. The last is overall survival."
        )
    for name, state in spec.states.items():
        for key in filter(state.given, ("to", "tunnel")):
            raise (place / "states" / name / key).error(
                "a partition takes its shares from curves, and has no moves or tunnels. Remove "
                "this. For a one-off amount, put `cost` or `qalys` on a curve."
            )


def _check_counted(states: Sequence[str], event: CountSpec, place: Place) -> None:
    """Of a partition's moves, only those out of a curve are known: to any state after its own."""
    entered = [state for state in states if state in event.entering]
    if entered and (event.from_ or entered != list(states[-len(entered) :])):
        raise place.error(
            f"these curves do not say who moves where, so entries to {listed(entered)} cannot be "
            f"counted. Count entries to {states[-1]}, or to a state and all after it, with no "
            "`from`."
        )
