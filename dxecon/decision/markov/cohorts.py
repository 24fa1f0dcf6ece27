"""A cohort runs a Markov model from a start, and gives values such as `early.qalys`."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dxecon.decision.markov.chain import Chain, declare_clocks, read_chain
from dxecon.decision.markov.counting import Start, at_means, is_continuous, run_cohort
from dxecon.decision.markov.cycle_length import Change
from dxecon.decision.markov.siblings import Siblings, own_scope
from dxecon.decision.markov.trace import CONTINUOUS, MEASURES, Course
from dxecon.display import number, percent
from dxecon.errors import InputError
from dxecon.graph.declare import Declarations
from dxecon.graph.named_values import Value
from dxecon.graph.nodes import Partition
from dxecon.graph.scope import Fixed, Scope
from dxecon.graph.streams import Array
from dxecon.spec.model import ModelSpec
from dxecon.spec.places import Place

# 1 discounts costs and QALYs. A breakdown sets 0 to discount nothing, or 2 for life years too.
DISCOUNTING = "<discounting>"
MANY_ALIVE = 0.05
MOST_KEPT = 25_000_000  # numbers, over all the courses that are kept to be used again


@dataclass(frozen=True, eq=False)
class Cohort:
    """A Markov model with a start, and any values that are replaced for it."""

    name: str
    label: str
    chain: Chain
    start: Partition
    replacements: dict[str, Value]
    rates: Mapping[str, float]
    siblings: Siblings
    place: Place

    @cached_property
    def inputs(self) -> frozenset[str]:
        """The values that its course rests on."""
        own = frozenset({*self.chain.names, *self.start.names.values()})
        return own.union(*(value.node.inputs for value in self.replacements.values()))

    def course(self, scope: Scope) -> Course:
        """Its trace and totals in this scope."""
        return scope.remember(self, self.inputs, self._kept)

    def starting(self, scope: Scope) -> Start:
        """All that is needed to run it, with its `with` applied."""
        return Start(self.chain, self.start, self.rates, scope.replace(self.replacements))

    def fineness(self, scope: Scope) -> int:
        """How many times shorter than usual its steps are. `scope` has its `with` applied."""
        if not is_continuous(self.chain, scope.graph):
            return 1
        return self.siblings.fineness(Start(self.chain, self.start, self.rates, scope))

    def _kept(self, scope: Scope) -> Course:
        """The course, run once for all scopes that hold the very same values behind it.

        Each analysis makes its own scope for a `with`. The least recently used is dropped first.
        """
        basis = [scope.graph.values[name] for name in sorted(scope.graph.behind(self.inputs))]
        key, kept = (self, scope.rows.at_means, *map(id, basis)), scope.rows.kept
        # The values are kept too, so that no new one can take their id.
        kept[key] = kept.pop(key) if key in kept else (self._run(scope), basis)
        while len(kept) > 1 and sum(course.size + 1_000 for course, _ in kept.values()) > MOST_KEPT:
            del kept[next(iter(kept))]
        return kept[key][0]

    def _run(self, scope: Scope) -> Course:
        try:
            start = self.starting(scope)
            self._check_length(start.scope)
            course = run_cohort(start, self.fineness(start.scope))
            if course.counting != CONTINUOUS:
                self.siblings.tell_gap(start)
        except InputError as error:
            raise type(error)(f"{error} The cohort is {self.name}.") from None
        if (alive := self.alive(course)) > MANY_ALIVE:
            remedy = f"For lifetime outcomes, raise {self.chain.name}.cycles."
            if all(state.alive for state in self.chain.states):
                remedy = f"Nobody in {self.chain.name} can die: give death's state alive: false."
            scope.rows.notes.setdefault(
                self.name,
                f"{percent(alive, 2)} of the cohort {self.label} are still alive when its horizon "
                f"ends, after {number(course.years * (len(course.trace) - 1))} years. {remedy}",
            )
        return course

    def _check_length(self, scope: Scope) -> None:
        """Refuse a length of cycle that an analysis has set, unless all follows it."""
        graph, model = scope.graph, own_scope(scope).graph.values
        moved = {
            name: model[name]
            for name in graph.behind([self.chain.timing["cycle_years"]]).intersection(model)
            if scope.before_withs.get(name, graph.values[name]) is not model[name]
        }
        # A run saved in format 1 may list such a sweep, and its report must still be whole.
        if moved and not self.place.origin.is_format_1:
            change = Change(self.chain, graph.redefine(moved), graph, at_means(scope).rows)
            if fault := change.fault():
                raise graph.place(change.causes[0]).error(fault)

    def alive(self, course: Course) -> float:
        """The share who are still alive at the end."""
        return float(course.trace[-1] @ [state.alive for state in self.chain.states])


@dataclass(frozen=True, eq=False)
class Total:
    """The value of a cohort's cost, QALYs or life years."""

    cohort: Cohort
    measure: str

    @property
    def inputs(self) -> frozenset[str]:
        return self.cohort.inputs | {DISCOUNTING}

    def evaluate(self, scope: Scope) -> Array:
        discounted = scope[DISCOUNTING][0] >= (2 if self.measure == "life_years" else 1)
        return self.cohort.course(scope).totals[self.measure][int(discounted)]


def declare_cohorts(model: ModelSpec, root: Place, values: Declarations) -> dict[str, Cohort]:
    """The sections `markov` and `cohorts`, with each cohort's totals as values."""
    discount = model.settings.discount
    declare_clocks(values, root)
    values.derive(DISCOUNTING, Fixed(np.ones(1)), root)
    chains = {
        name: read_chain(name, spec, root / "markov" / name, values)
        for name, spec in model.markov.items()
    }
    rates = dict(zip(MEASURES, (discount.costs, discount.qalys, discount.qalys), strict=True))
    cohorts, siblings = {}, {name: Siblings(values.withs) for name in chains}
    for name, spec in model.cohorts.items():
        place = root / "cohorts" / name
        values.claim(name, "cohort", place)
        chain = chains[(place / "markov").choose(spec.markov, chains, "Markov model")]
        shares = spec.start
        if isinstance(shares, str):
            shares = {shares: Value(Fixed(np.ones(1)), place)}
        start = values.partition(f"{name}.start", shares, place / "start")
        (place / "start").only(start.names, [state.name for state in chain.states], "state")
        replacements = values.replacements(name, spec.with_, place / "with")
        own = siblings[chain.name]
        cohort = Cohort(name, spec.label or name, chain, start, replacements, rates, own, place)
        own.cohorts.append(cohort)
        for measure in MEASURES:
            values.derive(f"{name}.{measure}", Total(cohort, measure), place)
        cohorts[name] = cohort
    return cohorts
