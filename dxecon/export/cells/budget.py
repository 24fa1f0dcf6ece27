"""A budget as cells, as `psa.planning.budget` finds it.

A cost is a sum of multiples of cohorts' and programmes' totals. So what has fallen by the end of a
year is the same formula, of what each has accrued by then. Those come from further sheets, which
cover only the budget's years and are not discounted.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from dxecon.decision.delays import budgeting
from dxecon.decision.delays.joining import DelayedCohort
from dxecon.decision.markov.chain import TIME_POINTS
from dxecon.decision.markov.cohorts import Cohort, Total, Trace
from dxecon.decision.pathways.ledger import Entry, Ledger
from dxecon.decision.pathways.sources import ACTION, WORDS
from dxecon.decision.planning.accrual import NO_DISCOUNT, cycles_until
from dxecon.decision.planning.lifetimes import amounts_of, totals_behind, with_totals
from dxecon.decision.planning.plans import YEAR, Budget, EachYear
from dxecon.decision.screening.following import TRACE
from dxecon.decision.screening.schedule import OFF_THE_GRID
from dxecon.decision.varying import pick
from dxecon.export.cells.book import PATHWAYS
from dxecon.export.cells.cohorts import CohortSheets
from dxecon.export.cells.terms import Cell, Number, Op, Term, add_up, by_state, cells_in, op
from dxecon.export.cells.translation import OnSheet, Translator
from dxecon.export.revealing_sums import rests_on_secret
from dxecon.graph.checked import Named
from dxecon.graph.definitions import SUM_TOLERANCE, Fixed
from dxecon.graph.expressions.nodes import Expression, NoFormulaError, apply, as_expression
from dxecon.graph.named_values import Value
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.psa.evaluation import Evaluation
from dxecon.psa.planning.budget import Spending
from dxecon.spec.sections.by import TRUE_STATE
from dxecon.spec.sections.planning import LEFT_OUT, MIXES

BUDGET, ACCRUED = "Budget", "Accrued within the budget's years"
TOTALS = "Cost in the year"
LINES = (*MIXES, "impact")
MOST_FOLLOWED = 80  # programmes times years, each of which takes sheets of its own

Row = list[Cell]  # a cell for each year


@dataclass(frozen=True)
class BudgetTable:
    stored: Array  # dxecon's own results at the means: (line, year). NaN if they are redacted
    is_secret: bool
    rows: Mapping[str, Mapping[str, Row]] = field(default_factory=dict)  # by heading and name
    why_stored: str = ""  # if it has no cells

    @property
    def results(self) -> dict[str, Row]:
        """The cells of each of `LINES`, if it has any."""
        return dict(zip(LINES, self.rows[TOTALS].values(), strict=True)) if self.rows else {}

    @property
    def cells(self) -> list[Cell]:
        return [cell for rows in self.rows.values() for row in rows.values() for cell in row]


def budget_table(
    translate: Translator, cohorts: CohortSheets, run: Evaluation, ledgers: Mapping[str, Ledger]
) -> BudgetTable | None:
    """Call it once the strategies are laid out. One with no formulas leaves no sheet behind."""
    if not (budget := run.structure.plans.budget):
        return None
    current, proposed = Spending(run.structure, run.at_means).totals()[..., 0]
    stored = np.array([current, proposed, proposed - current])
    sizes = [(own, len(own)) for own in (cohorts.checks, translate.shown, translate.book.ceilings)]
    try:
        rows = _Rows(translate, cohorts, budget, run.scope, ledgers).laid_out()
        found = np.array([[cell.value for cell in row] for row in rows[TOTALS].values()])
        if (np.abs(found - stored) > 1e-7 * np.abs(stored).max()).any():
            raise NoFormulaError("no sheet places its costs in years as dxecon does")
        secret = any(cell.secret for row in rows[TOTALS].values() for cell in row)
        table = BudgetTable(stored, secret, rows)
    except NoFormulaError as error:
        for own, size in sizes:
            del own[size:]
        graph, versions = run.structure.graph, run.structure.versions
        secret = any(rests_on_secret(graph, name) for name in (*run.structure.used, *budget.names))
        secret |= any(value.confidential for _, value in versions)
        table = BudgetTable(stored, secret, why_stored=str(error))
    return replace(table, stored=stored * np.nan) if secret and translate.book.redact else table


@dataclass
class _Rows:
    translate: Translator
    cohorts: CohortSheets
    budget: Budget
    scope: Scope
    ledgers: Mapping[str, Ledger]
    _cohorts: dict[Cohort, Cohort] = field(default_factory=dict)  # each without discounting
    _horizons: dict[tuple[Expression, str], Expression] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.book, self.years = self.translate.book, range(1, self.budget.years + 1)

    def laid_out(self) -> dict[str, dict[str, Row]]:
        budget = self.budget
        entries = (entry for name in budget.strategies for entry in self.ledgers[name].entries)
        if sum(map(self._is_programme, entries)) * budget.years > MOST_FOLLOWED:
            raise NoFormulaError("its programmes would need too many sheets")
        people = self._row("People who enter", self._yearly(budget.people))
        shares = {key: self._shares(key) for key in MIXES}
        so_far = {
            name: self._row(f"Cost so far of one entrant to {name}", self._so_far(name))
            for name in budget.strategies
        }
        costs = {
            name: self._row(
                f"Cost of one entrant to {name}", [b - a for a, b in pairwise([Number(0), *row])]
            )
            for name, row in so_far.items()
        }
        totals = {
            key.capitalize(): self._row(f"Budget, {key}", _overlaid(people, shares[key], costs))
            for key in MIXES
        }
        impact = [proposed - current for current, proposed in zip(*totals.values(), strict=True)]
        return {
            TOTALS: totals | {"Impact": self._row("Budget, impact", impact)},
            "People who enter at the year's start": {"Everyone": people},
            **{f"Their shares in the {key} mix": shares[key] for key in MIXES},
            "One entrant's cost in their own first year, second year and so on": costs,
            "The same, summed to the end of that year": so_far,
        }

    def _row(self, name: str, formulas: Sequence[Term]) -> Row:
        return [
            self.book.formula(f"{name}, year {year}", formula, BUDGET, group=BUDGET)
            for year, formula in zip(self.years, formulas, strict=True)
        ]

    def _yearly(self, name: str) -> list[Term]:
        if isinstance(written := self.scope.graph.values[name].definition, EachYear):
            return [self.translate(self.scope.expression(own)) for own in written.members]
        years = (
            self.book.named("year", Number(at), f"year {at}", group=BUDGET) for at in self.years
        )
        scopes = (self.scope.with_nodes({YEAR: OnSheet(year).of()}) for year in years)
        return [self.translate(scope.expression(name)) for scope in scopes]

    def _shares(self, key: str) -> dict[str, Row]:
        names, title = self.budget.mixes[key].names, f"{key.capitalize()} share of"
        given = {s: self._row(f"{title} {s}", self._yearly(n)) for s, n in names.items() if n}
        rests = [1 - add_up(row[year - 1] for row in given.values()) for year in self.years]
        if given:
            gaps = (-rest if len(given) < len(names) else op("abs", rest) for rest in rests)
            name, remedy = f"By how much the {key} shares miss a sum of 1", "Correct the shares."
            self.book.limit(name, op("max", 0, *gaps), SUM_TOLERANCE, remedy)
        return {s: given.get(s) or self._row(f"{title} {s}", rests) for s in names}

    def _so_far(self, strategy: str) -> list[Term]:
        """One entrant's cost by the end of each year."""
        ledger, translate, found = self.ledgers[strategy], self.translate, []
        for year in self.years:
            amounts = ((entry.reach, self._amount(entry, year)) for entry in ledger.entries)
            parts = (translate(reach) * own for reach, own in amounts if cells_in(own))
            name = f"Cost by the end of year {year}"
            row = self.book.named(
                f"{name}, under {strategy}",
                translate.in_each_state(add_up(parts)),
                inherit=False,
                home=PATHWAYS,
                group=BUDGET,
            )
            found.append(op("dot", translate(ledger.people), row))
        return found

    def _is_programme(self, entry: Entry) -> bool:
        return (
            entry.source.kind == ACTION and entry.source.name in self.translate.structure.programmes
        )

    def _amount(self, entry: Entry, year: int) -> Term:
        """What an entry of a ledger has cost by then, for one person in each state."""
        source, states = entry.source, self.translate.states
        if self._is_programme(entry):
            return by_state(states, self._of_programme(entry, year))
        with_typed = source.kind != ACTION or self.budget.outcome_costs != LEFT_OUT
        found = []
        for state, payoff in source.payoffs.items():
            if payoff:
                scope = budgeting.as_budgeted(payoff, entry.scope, with_outcomes=with_typed)
                name = pick(payoff.cost, {TRUE_STATE: state})
            found.append(self._cost(name, scope, year, with_typed=with_typed) if payoff else 0)
        return by_state(states, found)

    def _cost(self, name: str, scope: Scope, year: int, *, with_typed: bool) -> Term:
        totals = totals_behind(scope.graph, [name])

        def cost(accrued: Mapping[str, Term]) -> Term:
            nodes = {total: OnSheet(term).of() for total, term in accrued.items()}
            return self.translate(with_totals(scope, nodes).expression(name))

        if not (totals or with_typed):
            return Number(0)
        whole = cost({key: self._accrued(total, scope, year) for key, total in totals.items()})
        if with_typed:
            return whole
        none = self.book.named("A cohort's total", Number(0), "typed part", group=BUDGET)
        return whole - cost(dict.fromkeys(totals, none))

    def _shortened(
        self, node: Expression, cycles: int, owner: str
    ) -> tuple[Expression, Expression]:
        """A `Trace` of so many cycles at most and with no discounting; and that number's node."""
        trace = node.kind
        assert isinstance(trace, Trace)
        cohort, nodes = trace.cohort, dict(zip(trace.names, node.args, strict=True))
        plain = self._cohorts.setdefault(cohort, replace(cohort, rates=NO_DISCOUNT))
        body = apply("min", nodes[name := cohort.chain.timing["cycles"]], as_expression(cycles))
        value = Value(Fixed(body), cohort.place, owner=owner)
        nodes[name] = self._horizons.setdefault((body, owner), Named(name, value, None).of(body))
        kind = replace(trace, cohort=plain, layout=replace(trace.layout, discount=NO_DISCOUNT))
        return kind.of(*nodes.values()), nodes[name]

    def _cycle_years(self, node: Expression, *, must_align: bool) -> float:
        """Of a `Trace`. A reader may not take its horizon below the budget's."""
        assert isinstance(node.kind, Trace)
        chain, nodes = node.kind.cohort.chain, dict(zip(node.kind.names, node.args, strict=True))
        cycles, length = (self.translate(nodes[chain.timing[k]]) for k in ("cycles", "cycle_years"))
        if np.isnan(years := float(length.value)):
            raise NoFormulaError("the length of a cycle is confidential")
        if must_align and abs(1 / years - round(1 / years)) > OFF_THE_GRID:
            raise NoFormulaError(f"a year is not a whole number of the cycles of {chain.name}")
        short = op("max", self.budget.years - cycles * length, op("abs", length - years))
        name = f"Years by which {chain.name} misses the budget's horizon or cycle"
        self.book.limit(name, short, OFF_THE_GRID, "Use --set, and export again.")
        return years

    def _accrued(self, total: Total, scope: Scope, year: int) -> Term:
        """A total by the end of a year. A delay's visits are placed as `budgeting.accrued` does."""
        cohort = total.cohort
        if not isinstance(cohort, DelayedCohort) or cohort.course.is_continuous:
            return self._until(total, scope, year, f"by year {year}")
        counted, without = (scope.at({cohort.course.delay.marks.ahead: x}) for x in (0, 1))
        length = self._cycle_years(cohort.expression(scope), must_align=False)
        earlier, when = max(0, year - length), f"a cycle before the end of year {year}"
        starts = cohort.course.start(counted)[1].items()
        first = add_up(self.translate(node) for (measure, _), node in starts if measure == "cost")
        whole = (
            self._until(total, without, year, f"by year {year}, without visits counted ahead")
            + self._until(total, counted, earlier, when)
            - self._until(total, without, earlier, f"{when}, without visits counted ahead")
            + min(1, year / length) * first
        )
        name = f"{cohort.name}.{total.measure}"
        return self.book.named(name, whole, f"by year {year}", inherit=False, group=BUDGET)

    def _until(self, total: Total, scope: Scope, time: float, when: str) -> Term:
        """As its cycles count it."""
        cohort, measure, node = total.cohort, total.measure, total.cohort.expression(scope)
        assert isinstance(node.kind, Trace)
        if totals_behind(cohort.inside(scope).graph, amounts_of(cohort, measure)):
            raise NoFormulaError(f"the cohort {cohort.name} is charged another's lifetime")
        length = self._cycle_years(node, must_align=node.kind.layout.is_continuous)
        spare = cohort.chain.counting == TIME_POINTS  # which halves the tolls of its last cycle
        short, _ = self._shortened(node, cycles_until(self.years[-1], length) + spare, "budget")
        whole = self.cohorts.total(self.translate, short, measure)
        assert isinstance(whole, Cell) and isinstance(whole.formula, Op)
        counted = op("min", 1, op("max", 0, time / length - (self.cohorts.known[short].cycle - 1)))
        name = f"{WORDS[measure]} {when}, in the row"
        column = self.book.named(
            name, counted * whole.formula.args[0], group=ACCRUED, inherit=False
        )
        owner = ", ".join([*self.translate.owners(node), when])
        name = f"{cohort.name}.{measure}"
        return self.book.named(name, op("total", column), owner, home=whole.home, inherit=False)

    def _of_programme(self, entry: Entry, year: int) -> Sequence[Term]:
        node = self.translate.structure.programmes[entry.source.name].expression(entry.scope)
        nodes = dict(zip(node.kind.names, node.args, strict=True))  # type: ignore[attr-defined]
        chain = nodes[TRACE].kind.cohort.chain  # type: ignore[attr-defined]
        if chain.counting == TIME_POINTS:
            raise NoFormulaError(f"a programme's Markov model is counted at `{TIME_POINTS}`")
        cycles = cycles_until(year, self._cycle_years(nodes[TRACE], must_align=True))
        nodes[TRACE], nodes[chain.timing["cycles"]] = self._shortened(
            nodes[TRACE], cycles, f"by year {year}"
        )
        return self.translate.programme_totals(self.translate, node.kind.of(*nodes.values()))[
            "cost"
        ]


def _overlaid(people: Row, shares: Mapping[str, Row], costs: Mapping[str, Row]) -> list[Term]:
    """In each year, the costs of all who have entered by then."""

    def of_entrants(entered: int, since: int) -> Term:
        return people[entered] * add_up(row[entered] * costs[s][since] for s, row in shares.items())

    return [
        add_up(of_entrants(entered, year - entered) for entered in range(year + 1))
        for year in range(len(people))
    ]
