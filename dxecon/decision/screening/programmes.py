"""A programme as nodes of the graph. To a pathway it is an action, with a lifetime's outcome."""

from dataclasses import dataclass, field
from functools import cached_property

from dxecon.decision.markov.chain import CLOCKS
from dxecon.decision.markov.cohorts import Cohort, Trace
from dxecon.decision.markov.linear_steps import slots_of
from dxecon.decision.markov.starts import Layout
from dxecon.decision.screening.following import LATENT, TILT, TRACE, Following
from dxecon.decision.screening.futures import Schedules
from dxecon.decision.screening.history import Slots
from dxecon.decision.screening.persistence import persistence_of
from dxecon.decision.screening.rounds import MEASURES, Action, Track
from dxecon.decision.screening.valuing import totals
from dxecon.decision.testing.joint_results import Joint
from dxecon.graph.expressions.methods import Method
from dxecon.graph.expressions.nodes import Expression, Kind, as_expression
from dxecon.graph.expressions.rows import Rows
from dxecon.graph.population_average import SETTING
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.spec.places import Place


@dataclass(eq=False)
class Programme:
    """It is made before the pathways are read, and gets its tracks afterwards."""

    name: str
    label: str
    natural: Cohort  # everyone, with no rounds
    history: Cohort  # the same with no start, so that it does not rest on who enters
    actions: dict[str, Action]
    diagnosed: tuple[str, ...]  # the states in which a case is known
    joint: Joint
    place: Place
    tracks: dict[str, Track] = field(default_factory=dict)
    read_in_rounds: frozenset[str] = frozenset()  # the values that its pathways rest on
    _slots: dict[bool, Slots] = field(default_factory=dict)

    @property
    def tilt(self) -> str:
        """The name of a value that is 1, unless results on the way in say something of z."""
        return f"{self.name}: {TILT}"

    @property
    def first_track(self) -> Track:
        """That on which everyone starts."""
        return next(iter(self.tracks.values()))

    @cached_property
    def tests(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(test for track in self.tracks.values() for test in track.tests))

    @cached_property
    def kindred(self) -> tuple[str, ...]:
        """Its tests, and all others that share a z with one: repeats, and points of its curve."""
        tests = self.joint.tests
        own = {tests[name].kin for name in self.tests}
        return tuple(name for name, test in tests.items() if test.kin in own)

    @cached_property
    def persistence_names(self) -> list[str]:
        return [name for test in self.kindred for name in self.joint.tests[test].persistence_names]

    @cached_property
    def schedule(self) -> tuple[str, ...]:
        """The values that say when its rounds are."""
        own = (track.timing.names for track in self.tracks.values())
        return (*self.history.chain.timing.values(), *(name for names in own for name in names))

    @cached_property
    def inputs(self) -> frozenset[str]:
        return self.history.inputs.union(self.schedule, self.read_in_rounds, [self.tilt])

    def latent(self, scope: Scope) -> Expression:
        """The node of its tests' `Persistence`."""
        return scope.remember(
            (self, LATENT),
            self.persistence_names,
            lambda s: persistence_of(self.joint, self.kindred, s),
        )

    def expression(self, scope: Scope) -> Expression:
        """The node of its `Totals`."""
        return scope.remember(self, self.inputs, self._totals)

    def under_schedules(self, scope: Scope, schedules: Schedules) -> Expression:
        """The node of its `Totals` with each of these in place of its own: (schedule, ...)."""
        return _UnderSchedules(schedules).of(self.expression(scope))

    def following(self, scope: Scope) -> Following:
        node = self.expression(scope)
        assert isinstance(node.kind, Totals)
        return node.kind.following(scope.rows, *node.args)

    def without_amounts(self, scope: Scope, history: Cohort) -> Expression:
        """A node of its `Totals` that says only how people move. `history` has no rewards.

        It is of everyone, so no result on the way in says anything of their z.
        """
        return self._node(scope, history, as_expression(1))

    def _totals(self, scope: Scope) -> Expression:
        return self._node(scope, self.history, scope.expression(self.tilt))

    def _node(self, scope: Scope, history: Cohort, tilt: Expression) -> Expression:
        trace, charged = history.expression(scope), history.chain.has_rewards
        assert isinstance(trace.kind, Trace)
        slots = self._slots_of(trace.kind.layout)

        def rounds(owner: Scope) -> list[Expression]:
            latent, tracks = self.latent(owner), self.tracks.values()
            return [own.round(self.joint, slots, latent, owner, charged=charged) for own in tracks]

        own = scope.remember((self, slots, charged), self.read_in_rounds, rounds)
        if any(SETTING in node.axes for node in (trace, *own)):
            raise self.place.error(
                "its tests take evidence whose target is `population`. A person stays in one "
                "setting from round to round, which that average cannot follow. Use the target "
                "`mean`, or `predictive` for one setting that is not yet known."
            )
        timing = {name: scope.expression(name) for name in self.history.chain.timing.values()}
        for track in self.tracks.values():
            timing |= track.timing.nodes(scope)
        names = (TRACE, LATENT, TILT, *self.tracks, *timing)
        given = (self.latent(scope), tilt, *own)
        return Totals(self, slots, names).of(trace, *given, *timing.values())

    def _slots_of(self, layout: Layout) -> Slots:
        if layout.is_continuous not in self._slots:
            states, true = tuple(slots_of(layout)), self.joint.people.states
            leading = set(true)
            for _ in layout.chain.states:
                leading |= {s.name for s in layout.chain.states for m in s.moves if m.to in leading}
            moves = dict.fromkeys(
                (slot, states.index(action.moves[state]))
                for action in self.actions.values()
                for slot, state in enumerate(states)
                if state in action.moves
            )
            followed = tuple(slot for slot, state in enumerate(states) if state in leading)
            slots = Slots(states, true, followed, tuple(moves), self.diagnosed)
            self._slots[layout.is_continuous] = slots
        return self._slots[layout.is_continuous]


@dataclass(frozen=True)
class Totals(Method):
    """Discounted cost and QALYs for one who enters in each true state: (state, measure, row)."""

    programme: Programme
    slots: Slots
    names: tuple[str, ...] = field(compare=False)

    def axes(self, of_arguments: frozenset[str]) -> frozenset[str]:
        return of_arguments.difference(CLOCKS)

    def following(self, rows: Rows, *args: Expression) -> Following:
        own = self.programme
        return Following(own.tracks, own.joint.tests, self.slots, self.arguments(rows, *args))

    def compute(self, rows: Rows, *args: Expression) -> Array:
        following = self.following(rows, *args)
        return totals(following, following.schedules)[0]


@dataclass(frozen=True)
class _UnderSchedules(Kind):
    """The `Totals` that is its argument, with each of these schedules: (schedule, ...)."""

    schedules: Schedules

    def compute(self, rows: Rows, *args: Expression) -> Array:
        (node,) = args
        assert isinstance(node.kind, Totals)
        return totals(node.kind.following(rows, *node.args), self.schedules)


@dataclass(frozen=True)
class ProgrammeTotal(Kind):
    """One of those totals: the value's definition, and its node."""

    programme: Programme
    measure: str
    state: int

    @property
    def cohort(self) -> Cohort:
        return self.programme.natural

    @property
    def inputs(self) -> frozenset[str]:
        return self.programme.inputs

    def expression(self, scope: Scope) -> Expression:
        return self.of(self.programme.expression(scope))

    def compute(self, rows: Rows, *args: Expression) -> Array:
        return rows[args[0]][self.state, MEASURES.index(self.measure)]
