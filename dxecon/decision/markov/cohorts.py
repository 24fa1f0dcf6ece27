"""A cohort runs a Markov model from a start, and gives values such as `early.qalys`."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property

from dxecon.decision.markov.chain import CLOCKS, Chain, declare_clocks, is_continuous, read_chain
from dxecon.decision.markov.counting import items_in_blocks, run_in_blocks
from dxecon.decision.markov.crossings import refuse_unless_chosen, told
from dxecon.decision.markov.cycle_length import Change
from dxecon.decision.markov.siblings import Siblings
from dxecon.decision.markov.starts import Layout, Start, layout_of, start_of
from dxecon.decision.markov.trace import MEASURES, MOST_KEPT, OVERHEAD, CohortTotals, Item
from dxecon.display import number, percent
from dxecon.errors import InputError
from dxecon.graph.checked import named_behind
from dxecon.graph.declare import Declarations
from dxecon.graph.definitions import Partition, fixed
from dxecon.graph.expressions.methods import Method
from dxecon.graph.expressions.nodes import Expression, Kind, apply
from dxecon.graph.expressions.rows import Rows
from dxecon.graph.named_values import Graph, Value, beneath, layers
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.graph.traits import ByLevel
from dxecon.spec.model import ModelSpec
from dxecon.spec.places import Place
from dxecon.spec.sections.markov import CohortSpec

DISCOUNTED = ("cost", "qalys")  # as a formula reads them; life years are not
MANY_ALIVE = 0.05
CROSSED_YEARS = 0.001  # between two curves, above which a run warns as well as reports


@dataclass(frozen=True, eq=False)
class Cohort:
    """A Markov model with a start, and any values that are replaced for it."""

    name: str
    label: str
    chain: Chain
    start: Partition
    replacements: dict[str, Value]
    rates: Mapping[str, float]  # the yearly discount rate of each of MEASURES
    siblings: Siblings
    place: Place

    @cached_property
    def inputs(self) -> frozenset[str]:
        """The values that its result rests on."""
        own = frozenset({*self.chain.names, *self.start.names.values()})
        return own.union(*(value.definition.inputs for value in self.replacements.values()))

    def inside(self, scope: Scope) -> Scope:
        """The values that hold within it."""
        return scope.under_with(self.replacements)

    def starting(self, scope: Scope) -> Start:
        """All that is needed to run it."""
        return start_of(self.chain, self.start, self.rates, self.inside(scope))

    def expression(self, scope: Scope) -> Expression:
        """The node of its `Trace` in this scope."""
        return scope.remember(self, self.inputs, self._trace)

    def result(self, scope: Scope) -> CohortTotals:
        """The value of that node."""
        return scope.rows[self.expression(scope)]

    def items(self, scope: Scope) -> Mapping[Item, Array]:
        """The amounts of which its totals are the sums."""
        return scope.rows[Items().of(self.expression(scope))]

    def fineness(self, inside: Scope) -> int:
        """How many times shorter than usual its steps are, with these values within it."""
        start = start_of(self.chain, self.start, self.rates, inside)
        return self.siblings.fineness(start, inside.outermost.graph)

    def alive(self, result: CohortTotals) -> float:
        """The share who are still alive at the end."""
        return float(result.trace[-1] @ [state.alive for state in self.chain.states])

    @contextmanager
    def blame(self) -> Iterator[None]:
        """Name it after any InputError raised inside."""
        try:
            yield
        except InputError as error:
            raise type(error)(f"{error} The cohort is {self.name}.") from None

    def _trace(self, scope: Scope) -> Expression:
        with self.blame():
            inner, model = self.inside(scope), scope.outermost.graph
            layout = layout_of(self.chain, self.start, self.rates, inner.graph)
            self._check_length(inner, model)
            if not layout.is_continuous and is_continuous(self.chain, model):
                self._check_rates(inner)
            return Trace(self, layout.names, layout, model).reading(inner)

    def _check_length(self, scope: Scope, model: Graph) -> None:
        """Refuse a length of cycle that an analysis has set, unless all follows it."""
        graph, written = scope.graph, model.values
        moved = {
            name: written[name]
            for name in graph.behind([self.chain.timing["cycle_years"]]).intersection(written)
            if scope.before_withs.get(name, graph.values[name]) is not written[name]
        }
        # A run saved in format 1 may list such a sweep, and its report must still be whole.
        if moved and not self.place.origin.is_format_1:
            change = Change(self.chain, graph.redefine(moved), graph, scope.rows.for_trials())
            if fault := change.fault():
                raise graph.place(change.causes[0]).error(fault)

    def _check_rates(self, scope: Scope) -> None:
        """A `with` may put a probability in place of a rate, but an analysis may not."""
        if not is_continuous(self.chain, scope.graph.redefine(scope.before_withs)):
            raise self.chain.place.error(
                "its moves are rates, which are followed in continuous time, so an analysis cannot "
                "set the probability of one. Vary that move's `rate` or `hazard_ratio`."
            )


class _WithoutRewards(Cohort):
    """A cohort whose people are only counted. Its own rewards may read those counts."""

    def inside(self, scope: Scope) -> Scope:
        def holds(name: str, value: Value) -> bool:
            current = scope.graph.values.get(name)
            return current is not None and any(v.place is value.place for v in layers(current))

        # Within the cohort, `rate: rate * 2` is not to be applied again.
        return scope.under_with({n: v for n, v in self.replacements.items() if not holds(n, v)})


@dataclass(frozen=True)
class Trace(Method):
    """A cohort through all its cycles: one recurrence, which gives its clocks their values."""

    cohort: Cohort
    names: tuple[str, ...]
    layout: Layout = field(compare=False)
    model: Graph = field(compare=False)  # its own values, before any `with` or analysis

    def axes(self, of_arguments: frozenset[str]) -> frozenset[str]:
        return of_arguments.difference(CLOCKS)

    def start(self, rows: Rows, *args: Expression) -> Start:
        return Start(self.layout, self.arguments(rows, *args))

    def fineness(self, start: Start) -> int:
        """How many times shorter than usual its steps are."""
        return self.cohort.siblings.fineness(start, self.model)

    def shortened(self, cycles: int, *args: Expression) -> Expression:
        """The node of its first cycles alone. A formula still reads the whole horizon."""
        nodes, horizon = (
            dict(zip(self.names, args, strict=True)),
            self.cohort.chain.timing["cycles"],
        )
        nodes[horizon] = apply("min", nodes[horizon], cycles)
        return self.of(*nodes.values())

    def compute(self, rows: Rows, *args: Expression) -> CohortTotals:
        cohort, start = self.cohort, self.start(rows, *args)
        with cohort.blame():
            result = run_in_blocks(start, self.fineness(start))
            refuse_unless_chosen(cohort.chain, result.crossings)
        if matter := [each for each in result.crossings if each.years > CROSSED_YEARS]:
            rows.notes.setdefault(
                f"{cohort.name}.crossings", told(cohort.chain, cohort.label, matter)
            )
        self.tell(start, cohort.alive(result))
        # Each analysis makes its own scope for a `with`, and would otherwise run this again.
        rows.keep(self.of(*args), result.size + OVERHEAD, MOST_KEPT)
        return result

    def tell(self, start: Start, alive: float) -> None:
        """Leave a note of any gap from continuous time, and of a horizon that ends too soon."""
        cohort, rows = self.cohort, start.values.rows
        if not cohort.chain.has_rewards:
            return
        if not self.layout.is_continuous:
            with cohort.blame():
                cohort.siblings.tell_gap(start, self.model)
        if alive > max(MANY_ALIVE, getattr(rows.notes.get(cohort.name), "alive", 0)):
            rows.notes[cohort.name] = note = _StillAlive(self._still_alive(start, alive))
            note.alive = alive

    def _still_alive(self, start: Start, alive: float) -> str:
        cohort = self.cohort
        remedy = f"For lifetime outcomes, raise {cohort.chain.name}.cycles."
        if not cohort.chain.dead:
            remedy = f"Nobody in {cohort.chain.name} can die: give death's state alive: false."
        cycles, length, *_ = (start.values[name][0] for name in cohort.chain.timing.values())
        written = (own.value.definition for own in named_behind(start.values.nodes.values()))
        whose = ", among the kind of people who live longest" * any(
            isinstance(own, ByLevel) for own in written
        )
        return (
            f"{percent(alive, 2)} of the cohort {cohort.label} are still alive when its horizon "
            f"ends, after {number(round(cycles) * length)} years{whose}. {remedy}"
        )


class _StillAlive(str):
    """A cohort is followed for each kind of person and each `with`. The note is of the greatest."""

    alive: float


@dataclass(frozen=True)
class Items(Kind):
    """The amounts of a `Trace`, by item. A long run works them out only if they are asked for."""

    def compute(self, rows: Rows, *args: Expression) -> Mapping[Item, Array]:
        (trace,) = args
        assert isinstance(trace.kind, Trace)
        start = trace.kind.start(rows, *trace.args)
        if start.keeps_items:
            return rows[trace].items
        with trace.kind.cohort.blame():
            found = items_in_blocks(start, trace.kind.fineness(start))
        rows.keep(self.of(trace), sum(own.size for own in found.values()) + OVERHEAD, MOST_KEPT)
        return found


@dataclass(frozen=True)
class Total(Kind):
    """A cohort's cost, QALYs or life years: the value's definition, and its node on the `Trace`."""

    cohort: Cohort
    measure: str
    is_discounted: bool

    @property
    def inputs(self) -> frozenset[str]:
        return self.cohort.inputs

    def expression(self, scope: Scope) -> Expression:
        return self.of(self.cohort.expression(scope))

    def compute(self, rows: Rows, *args: Expression) -> Array:
        return rows[args[0]].totals[self.measure][int(self.is_discounted)]


def discounting(scope: Scope, cohorts: Iterable[Cohort], measures: Collection[str]) -> Scope:
    """The scope in which each cohort's totals of just these measures are discounted."""
    changed = {}
    for name in (f"{cohort.name}.{measure}" for cohort in cohorts for measure in MEASURES):
        value = scope.graph.values[name]
        total = (last := layers(value)[-1]).definition
        if isinstance(total, Total) and total.is_discounted != (total.measure in measures):
            other = replace(last, definition=replace(total, is_discounted=not total.is_discounted))
            changed[name] = beneath(value, other, instead_of=last)
    return scope.redefine(changed) if changed else scope


def cohorts_behind(graph: Graph, names: Iterable[str]) -> list[Cohort]:
    """The cohorts on whose totals these values rest."""
    behind = (graph.values[name].definition for name in sorted(graph.behind(names)))
    cohorts = (each.cohort for each in behind if hasattr(each, "cohort"))
    return list(dict.fromkeys(cohort for cohort in cohorts if cohort.chain.has_rewards))


class CohortReader:
    """Reads the sections `markov` and `cohorts`, and declares each cohort's totals as values."""

    def __init__(self, model: ModelSpec, root: Place, values: Declarations) -> None:
        self._values, discount = values, model.settings.discount
        declare_clocks(values, root)
        self.chains = {
            name: read_chain(name, spec, root / "markov" / name, values)
            for name, spec in model.markov.items()
        }
        rates = discount.costs, discount.qalys, discount.qalys
        self._rates = dict(zip(MEASURES, rates, strict=True))
        self._siblings = {name: Siblings(values.every_with, values.traits) for name in self.chains}
        self.cohorts: dict[str, Cohort] = {}
        self._without_rewards: dict[str, tuple[Chain, Siblings]] = {}
        for name, spec in model.cohorts.items():
            self._read(name, spec, root / "cohorts" / name)

    def without_rewards(self, cohort: Cohort) -> Cohort:
        """The same people and moves, with no amount or discounting. Call it once all are read."""
        name = cohort.chain.name
        if name not in self._without_rewards:
            old = self._siblings[name]
            new = Siblings(old.withs, old.traits)
            self._without_rewards[name] = cohort.chain.without_rewards(), new
            for sources, copies in ((old.cohorts, new.cohorts), (old.moved, new.moved)):
                copies += [self.without_rewards(own) for own in sources if isinstance(own, Cohort)]
        chain, siblings = self._without_rewards[name]
        return _WithoutRewards(
            name=cohort.name,
            label=cohort.label,
            chain=chain,
            start=cohort.start,
            replacements=cohort.replacements,
            rates=dict.fromkeys(MEASURES, 0.0),
            siblings=siblings,
            place=cohort.place,
        )

    def _read(self, name: str, spec: CohortSpec, place: Place) -> None:
        values, shares = self._values, spec.start
        values.claim(name, "cohort", place)
        chain = self.chains[(place / "markov").choose(spec.markov, self.chains, "Markov model")]
        if isinstance(shares, str):
            shares = {shares: Value(fixed(1), place)}
        start = values.partition(f"{name}.start", shares, place / "start")
        (place / "start").only(start.names, [state.name for state in chain.states], "state")
        for state in chain.states[1:-1] if chain.is_partitioned else ():
            if state.name in start.names:
                raise (place / "start").error(
                    f"the curves of {chain.name} describe people who start in "
                    f"{chain.states[0].name}. Give those who start in {state.name} a model of "
                    "their own."
                )
        replacements = values.replacements(name, spec.with_, place / "with", name)
        self.add(name, spec.label or name, chain, start, replacements, place)

    def add(
        self,
        name: str,
        label: str,
        chain: Chain,
        start: Partition,
        replacements: dict[str, Value],
        place: Place,
    ) -> None:
        siblings = self._siblings[chain.name]
        cohort = Cohort(name, label, chain, start, replacements, self._rates, siblings, place)
        siblings.cohorts.append(cohort)
        for measure in MEASURES:
            total = Total(cohort, measure, measure in DISCOUNTED)
            self._values.derive(f"{name}.{measure}", total, place)
        self.cohorts[name] = cohort
