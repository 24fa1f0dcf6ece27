"""From a node of the graph to a term: an input, a formula of others or, failing that, a paste.

A node with no rule here is written as its own `formula` says. One that has no formula is pasted, at
the nearest value that has a name.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from dxecon.decision.delays.joining import DelayedCohort
from dxecon.decision.markov.cohorts import Total, Trace
from dxecon.decision.pathways.beliefs import AtTheMeans
from dxecon.decision.pathways.ledger import PerPerson
from dxecon.decision.pathways.sources import PAYOFFS
from dxecon.decision.people import PEOPLE, ByState, InState
from dxecon.decision.screening.programmes import ProgrammeTotal
from dxecon.decision.structure import Structure
from dxecon.decision.tallies.subjects import ProgrammePass, Tallied
from dxecon.decision.testing.joint_results import Conditional
from dxecon.decision.testing.pattern_formulas import PATTERNS, SINGLE, WORKING, in_words
from dxecon.export.cells.book import INPUTS, JOINT, PATHWAYS, Book, Found, within
from dxecon.export.cells.tables import Tables
from dxecon.export.cells.terms import (
    DRAWS,
    ROUNDS,
    STATES,
    Axis,
    Cell,
    Op,
    Picked,
    Term,
    by_state,
    cells_in,
    equals,
    in_state,
    is_op,
    op,
    operate,
    term,
)
from dxecon.export.revealing_sums import rests_on_secret, summed_with_secrets
from dxecon.graph.checked import Named, named_behind
from dxecon.graph.definitions import Drawn
from dxecon.graph.distributions.joint_inputs import Column
from dxecon.graph.distributions.random_draws import AtMeans, Ranks
from dxecon.graph.evidence import Accuracy
from dxecon.graph.expressions.calculations import Calculation, LookUp
from dxecon.graph.expressions.nodes import (
    DRAW,
    Apply,
    Expression,
    Item,
    Kind,
    Labelled,
    NoFormulaError,
    Number,
    behind,
)
from dxecon.graph.expressions.rows import Rows
from dxecon.graph.lookups import Lookup, TableColumn
from dxecon.graph.named_values import Range, Value
from dxecon.graph.population_average import OVER_SETTINGS, SETTING
from dxecon.graph.setting_values import DISCOUNT_COSTS, SettingValue
from dxecon.graph.traits import ByLevel
from dxecon.spec.sections.tests import SIDES

RANDOM, PASTED = "Random numbers", "Pasted values"
DISCOUNT_RATES = "the discount rates"  # among what a pasted cohort rests on
ROW = "row of a cohort's sheet"  # an axis
_READ_AT_MEANS = "the rule reads it with each input at its mean, in every draw"
_GROUPS = {"markov": "Markov models", "prevalence": "People", "states": "People"}
_BY_STATE = dict.fromkeys([PEOPLE, PAYOFFS], PATHWAYS) | dict.fromkeys(
    [SINGLE, PATTERNS, WORKING], JOINT
)
CohortTotal = Callable[["Translator", Expression, str], Term]
CohortTally = Callable[["Translator", Expression], Term]
ProgrammeTotals = Callable[["Translator", Expression], Mapping[str, Sequence[Term]]]


@dataclass(frozen=True)
class OnSheet(Kind):
    """A clock as a cohort's sheet has it."""

    term: Term

    def axes(self, of_arguments: frozenset[str]) -> frozenset[str]:
        return frozenset({ROW})

    def formula(self, rows: Rows, *args: Expression) -> Expression:
        raise NoFormulaError("it takes a numerical step that changes with the cycle")


@dataclass
class Translator:
    """Call it with a node. With `book.redact`, no confidential value enters any cell."""

    structure: Structure
    book: Book
    means: Rows
    draws: Rows
    cohort_total: CohortTotal
    cohort_tally: CohortTally
    programme_totals: ProgrammeTotals
    terms: dict[Expression, Term] = field(default_factory=dict)
    shown: list[Cell] = field(default_factory=list)  # inputs that only a pasted value rests on

    def __post_init__(self) -> None:
        self.states = Axis(STATES, "", len(self.structure.people.states))
        self.tables = Tables(self.book, self.means, self.draws, self)
        self._each_draw = Axis(DRAWS, "", 0)

    def for_another(
        self,
        structure: Structure,
        book: Book,
        total: CohortTotal,
        tally: CohortTally,
        programmes: ProgrammeTotals,
    ) -> "Translator":
        """For a model with the same inputs and true states, whose cells go beside these."""
        other = Translator(structure, book, self.means, self.draws, total, tally, programmes)
        other.states, other.tables = self.states, replace(self.tables, translate=other)
        return other

    def __call__(self, node: Expression) -> Term:
        if node in self.terms:
            return self.terms[node]
        found = self._translated(node)
        if isinstance(node.kind, Named | Labelled):
            self.terms[node] = found
        return found

    def _translated(self, node: Expression) -> Term:
        args = node.args
        match kind := node.kind:
            case Number():
                return term(kind.number)
            case Apply():
                return operate(kind.operation, *[self(arg) for arg in args])
            case Named():
                return self._named(node, kind)
            case Labelled():
                return self._labelled(kind, self(args[0]))
            case OnSheet():
                return kind.term
            case ByState():
                parts = [self(arg) for arg in args]
                return (
                    parts[0] if all(equals(p, 0) for p in parts) else by_state(self.states, parts)
                )
            case InState():
                return in_state(self(args[0]), kind.at)
            case PerPerson():
                people, row = map(self, args)
                return getattr(row, "overall", None) or op("dot", people, row)
            case SettingValue():
                about = {"group": "Settings", "note": kind.note, "stands_for": kind}
                if kind.name == DISCOUNT_COSTS:
                    return discount_cell(self.book, kind.name, kind.number)
                return self.book.constant(kind.name, kind.number, **about)
            case AtMeans():
                return op("at_means")
            case AtTheMeans():
                return _AtMeans.beside(self)(args[0])
            case Ranks():
                return self._ranks(node, kind)
            case TableColumn():
                return self.tables.column(kind)
            case LookUp():
                return self.tables.value_at(*args)
            case Total():
                return self.cohort_total(self, args[0], kind.measure)
            case Tallied() if not isinstance(args[0].kind, ProgrammePass):
                return self.cohort_tally(self, node)
            case ProgrammeTotal():
                return self.programme_totals(self, args[0])[kind.measure][kind.state]
            case Accuracy():
                if SETTING in node.axes:
                    raise NoFormulaError(OVER_SETTINGS)
                return self._accuracy(kind, args[0])
            case Item() if isinstance(args[0].kind, Conditional):
                return self._chance(node, args[0].kind, kind.at)
        return self(kind.formula(self.means, *args))

    def in_each_state(self, formula: Term) -> Term:
        return formula if formula.axis else by_state(self.states, [formula] * self.states.size)

    def owners(self, node: Expression) -> tuple[str, ...]:
        """The strategies, pathways or cohorts whose versions of some values a node rests on."""
        cohorts = [each.kind.cohort for each in behind([node]) if isinstance(each.kind, Trace)]
        phases = [p for own in cohorts if isinstance(own, DelayedCohort) for p in own.course.phases]
        inner = {own.name for own in (*cohorts, *(phase.cohort for phase in phases)) if own}
        found = (self._owner(*each) for each in self._values_behind(node))
        return tuple(dict.fromkeys(owner for owner in found if owner and owner not in inner))

    def _owner(self, node: Expression, named: Named) -> str:
        """A table that differs by a trait has none of its own, so is known by the level."""
        written, case = named.value.definition, node.args[0].kind
        if named.value.owner or not (isinstance(written, ByLevel) and isinstance(case, Named)):
            return named.value.owner
        levels = dict(zip(written.cases, self.structure.traits[written.trait].names, strict=True))
        return f"{written.trait}: {levels[case.name]}"

    def _values_behind(self, node: Expression) -> list[tuple[Expression, Named]]:
        """In the model's order."""
        found = [(each, each.kind) for each in behind([node]) if isinstance(each.kind, Named)]
        return sorted(found, key=lambda pair: self._order.get(pair[1].name, len(self._order)))

    @cached_property
    def _order(self) -> dict[str, int]:
        return {name: at for at, name in enumerate(self.structure.graph.values)}

    @cached_property
    def _revealing(self) -> set[str]:
        """Values that are not confidential, but give one away."""
        graph = self.structure.graph
        return {n for n in summed_with_secrets(self.structure) if not rests_on_secret(graph, n)}

    def _labelled(self, kind: Labelled, formula: Term) -> Term:
        if not cells_in(formula) and kind.heading != PEOPLE and not formula.axis:
            return formula
        if kind.heading not in _BY_STATE:
            return self.book.named(kind.label, formula, kind.owner, group=kind.heading)
        home, stem = _BY_STATE[kind.heading], "people" if kind.heading == PEOPLE else ""
        formula = self.in_each_state(formula)
        return self.book.named(kind.label, formula, home=home, group=kind.heading, stem=stem)

    def _named(self, node: Expression, named: Named) -> Term:
        name, value, (body,) = named.name, named.value, node.args
        if isinstance(body.kind, Lookup):
            return self.tables.values(node, named, body.kind)
        if self._is_input(node, named):
            return self._input(node, named)
        try:
            formula = self(body)
            # What dxecon itself derives gets a cell only if a reader would look for it.
            minor = " " in name or not cells_in(formula)
            minor |= (
                isinstance(formula, Cell) or is_op(formula, "in_state")
            ) and not name.endswith(SIDES)
            if minor and not value.text and not value.confidential:
                return formula
            return self.book.named(
                name, formula, value.owner, written=value, group=_group(value), limits=named.limits
            )
        except NoFormulaError as error:
            if ROW in node.axes:
                raise  # the cohort is pasted, not each of its cycles
            return self._paste(name, node, str(error))

    def _is_secret(self, named: Named) -> bool:
        return named.value.confidential or named.name in self._revealing

    def _is_input(self, node: Expression, named: Named) -> bool:
        written = named.value.definition
        if self.book.redact and self._is_secret(named):
            return True
        if isinstance(written, Accuracy):
            leaves = (each.value.definition for each in named_behind([node]))
            is_drawn = all(written.reads(each) for each in leaves if not each.inputs)
            return is_drawn and self.draws[node].size > 1
        given = (
            named.value.text or isinstance(written, Drawn | Column) or ".dirichlet." in named.name
        )
        return bool(given) and not named_behind(node.args)

    def _input(self, node: Expression, named: Named) -> Cell:
        value, basis = named.value, named_behind(node.args)
        owners = (value.owner,) if value.owner else ()
        trait, _, level = value.owner.partition(": ")
        is_a_case = trait in self.structure.traits and level in named.name.split(".")
        name = named.name if is_a_case else within(named.name, owners)
        cell = Cell(name, INPUTS, _group(value), written=value, owners=owners)
        cell.limits, cell.stands_for, cell.basis = named.limits, named, [*basis]
        cell.secret = self._is_secret(named) or any(each.value.confidential for each in basis)
        return self.book.input(named, cell, lambda: self._numbers(node))

    def _paste(self, name: str, node: Expression, why: str, state: int | None = None) -> Cell:
        """dxecon's own result, at the means and in each draw, for what no formula can give."""
        owners, basis = self.owners(node), self._values_behind(node)
        cell = Cell(within(name, owners), INPUTS, PASTED, pasted=why, owners=owners)
        cell.basis = [named for _, named in basis]
        settings = [each.kind for each in behind([node]) if isinstance(each.kind, SettingValue)]
        cell.basis += [DISCOUNT_RATES if own.name == DISCOUNT_COSTS else own for own in settings]
        kinds = (each.kind for each in behind([node]))
        if any(isinstance(kind, Trace) and kind.cohort.chain.has_rewards for kind in kinds):
            cell.basis.insert(0, DISCOUNT_RATES)
        cell.secret = any(named.value.confidential for _, named in basis)
        cell = self.book.input((node, state), cell, lambda: self._numbers(node, state))
        for each, named in basis if not cell.hidden else ():
            if named.value.text and not named_behind(each.args):
                self.shown += cells_in(self(each))
        return cell

    def _numbers(self, node: Expression, state: int | None = None) -> Found:
        """The value at the means and, if it is uncertain, in each draw."""
        mean, draws = (
            rows[node] if state is None else rows[node][state] for rows in (self.means, self.draws)
        )
        if draws.size == 1 and np.isclose(draws.item(), mean.item(), rtol=1e-14, atol=0):
            return np.array(mean.item()), None
        return np.array(mean.item()), np.broadcast_to(draws, self.draws.draws)

    def _chance(self, node: Expression, fork: Conditional, at: int) -> Term:
        """Of one result of a test. It has no name in the model, so is given one if it is pasted."""
        try:
            return self(node.kind.formula(self.means, *node.args))
        except NoFormulaError as error:
            result = self.structure.tests[fork.test].all_results[at]
            name = in_words({fork.test: result}, dict(fork.known))
            pasted = [
                self._paste(f"{name}, in the state {state}", node, str(error), row)
                for row, state in enumerate(self.structure.people.states)
            ]
            formula = by_state(self.states, pasted)
            return self.book.named(name, formula, home=JOINT, group="From pasted values")

    def _accuracy(self, accuracy: Accuracy, node: Expression) -> Term:
        """The mean over the draws of evidence. In a round it may need a cell for each age."""

        def mean(row: int | None) -> Term:
            each = self._in_each_draw(accuracy, node, row)
            return op("average", each) if each.axis is self._each_draw else each

        clocks = (each.kind for each in behind([node], ROW) if isinstance(each.kind, OnSheet))
        axis = next((clock.term.axis for clock in clocks), None)
        if not (axis and axis.kind == ROUNDS and axis.keys):
            return mean(None)
        cycles, rows, which = np.unique(axis.keys.value, return_index=True, return_inverse=True)
        means = [mean(row) for row in rows.tolist()]
        if not self.book.in_loops:
            names = (f"{axis.name}: an accuracy in cycle {cycle:g}" for cycle in cycles)
            named = partial(self.book.named, inherit=False, group="Accuracy by age")
            means = list(map(named, names, means))
        return Picked(axis, means, which, np.zeros_like(which))

    def _in_each_draw(self, accuracy: Accuracy, node: Expression, row: int | None) -> Term:
        """A node in every draw of this evidence, with all other inputs as they are in use.

        With a `row`, those that are columns of a round are read there.
        """
        if not any(accuracy.reads(each.kind) for each in behind([node])):
            if not (found := self(node)).axis or row is None:
                return found
            if not isinstance(found, Cell):
                found = self.book.named("Part of an operating point", found, inherit=False)
            return op("row", found, row)
        match kind := node.kind:
            case Named() if self._is_input(node, kind):
                cell = self._input(node, kind)
                return (
                    cell
                    if cell.draws is None
                    else Op("column", (cell,), cell.draws, self._each_draw)
                )
            case Named(value=Value(confidential=False)) | Accuracy():
                return self._in_each_draw(accuracy, node.args[0], row)
            case Calculation():
                return self._in_each_draw(accuracy, kind.formula(self.means, *node.args), row)
            case Apply():
                return operate(
                    kind.operation, *(self._in_each_draw(accuracy, a, row) for a in node.args)
                )
        raise NoFormulaError("its operating point is itself drawn from the evidence")

    def _ranks(self, node: Expression, ranks: Ranks) -> Cell:
        """The uniform numbers from which dxecon drew an input."""
        home = self.tables.axes[ranks.stream] if ranks.keys else INPUTS
        cell = Cell(f"{ranks.stream}.random", home, RANDOM, note="Used in draws, not at the means.")
        return self.book.input(ranks, cell, lambda: (self.means[node][..., 0], self.draws[node]))


class _AtMeans(Translator):
    """For what reads each uncertain input at its mean, in every draw."""

    base: Translator

    @classmethod
    def beside(cls, base: Translator) -> Translator:
        book = replace(base.book, suffix=", at the means")
        hooks = base.cohort_total, base.cohort_tally, base.programme_totals
        own = cls(base.structure, book, base.means, base.draws, *hooks)
        own.base, own.states = base, base.states
        return own

    def _translated(self, node: Expression) -> Term:
        match kind := node.kind:
            case AtMeans() | Ranks():
                return term(self.means[node].item(0))
            case _ if DRAW not in node.axes:
                return self.base(node)
            case Named() if self._is_input(node, kind):
                cell = self.base(node)
                return op("mean", cell) if isinstance(cell, Cell) and not cell.axis else cell
            case LookUp() | Total() | Tallied() | ProgrammeTotal() | Accuracy():
                raise NoFormulaError(_READ_AT_MEANS)
        return super()._translated(node)

    def _paste(self, name: str, node: Expression, why: str, state: int | None = None) -> Cell:
        raise NoFormulaError(_READ_AT_MEANS)


def discount_cell(book: Book, name: str, rate: float) -> Cell:
    return book.constant(
        name,
        rate,
        stands_for=DISCOUNT_RATES,
        group="Settings",
        note="A yearly rate, for cohorts, later visits and annuities. Nothing else follows it.",
        limits=Range(0, 1, "Write a discount rate as a proportion."),
    )


def _group(value: Value) -> str:
    section = str(value.place.keys[0]) if value.place.keys else ""
    return (
        _GROUPS.get(section, section.capitalize() if section.isalpha() else "")
        or "Replaced for this run"
    )
