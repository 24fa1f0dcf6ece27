"""A screening programme as cells, as `decision.screening` follows it.

The natural history is a cohort's sheet, `points` are the values of z, and `rounds` say what one
round does at each. R then follows people forward in a loop, which `calls` sets up. A workbook
values the `history` from the bottom up, and then each schedule's rounds by `rollback`.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from dxecon.decision.screening.following import LATENT, TILT, TRACE, Following
from dxecon.decision.screening.programmes import Totals
from dxecon.decision.screening.rounds import moved_to
from dxecon.export.cells.book import INPUTS
from dxecon.export.cells.cohorts import CohortSheets
from dxecon.export.cells.programmes.calls import followed_in_r
from dxecon.export.cells.programmes.history import History
from dxecon.export.cells.programmes.plan import Plan, has_secret_schedule, timing_of
from dxecon.export.cells.programmes.points import Points
from dxecon.export.cells.programmes.rollback import Rollback
from dxecon.export.cells.programmes.rounds import RoundCells
from dxecon.export.cells.programmes.tilts import Tilts
from dxecon.export.cells.sheets import Sheet
from dxecon.export.cells.terms import Cell, Term, cells_in
from dxecon.export.cells.translation import PASTED, Translator
from dxecon.graph.checked import named_behind
from dxecon.graph.expressions.nodes import Expression, NoFormulaError, behind
from dxecon.graph.scope import Scope

_ROW_A_ROUND = "a programme's sheets have a row for each of its rounds"
_NO_REPEATS = "a test that gives no `persistence` must not be repeated"
_FIXED = "The rounds are laid out for this number, so typing another has no effect."

ByMeasure = dict[str, list[Term]]  # for one person who starts in each true state


@dataclass
class ProgrammeSheets:
    cohorts: CohortSheets
    scope: Scope
    roots: Iterable[Expression]  # every programme that is exported is behind these
    checks: list[tuple[str, Term, Term]] = field(default_factory=list)  # as a cohort's, of rounds
    _known: dict[Expression, ByMeasure | NoFormulaError] = field(default_factory=dict)
    _plan: Plan | None = None
    _points: dict[Expression, Points] = field(default_factory=dict)
    _rounds: dict[Expression, RoundCells] = field(default_factory=dict)
    _histories: dict[Sheet, History] = field(default_factory=dict)
    _rollbacks: dict[Hashable, Rollback] = field(default_factory=dict)

    def totals(self, translate: Translator, node: Expression) -> ByMeasure:
        """Those of a `Totals` node."""
        if node not in self._known:
            try:
                self._known[node] = self._laid_out(translate, node)
            except NoFormulaError as error:
                self._known[node] = error
        if isinstance(found := self._known[node], NoFormulaError):
            raise NoFormulaError(str(found))
        return found

    @cached_property
    def _nodes(self) -> list[Expression]:
        return [node for node in behind(self.roots) if isinstance(node.kind, Totals)]

    def _laid_out(self, translate: Translator, node: Expression) -> ByMeasure:
        following = _following(translate, node)
        nodes = following.values.nodes
        secret = has_secret_schedule(translate, following)
        if following.tracks and translate.book.redact and secret:
            raise NoFormulaError("its rounds would reveal a confidential schedule")
        if self._plan is None:
            every = [_following(translate, each) for each in self._nodes]
            self._plan = Plan(translate, every)
        if following.tracks and self._plan.is_too_large:
            raise NoFormulaError("the programmes' rounds are too many for a workbook")
        sheet = self._natural_history(translate, node)
        rounds, weights = {}, []
        if following.tracks:
            self._fix_schedule(translate, following)
            if (latent := nodes[LATENT]) not in self._points:
                self._points[latent] = Points(translate, latent, self._plan.points(latent))
            points = self._points[latent]
            rounds = {name: self._round(node, following, name, points) for name in following.tracks}
            weights = Tilts(points).weights(nodes[TILT])
        who = _whose(translate, node, _programme(node))
        if translate.book.in_loops:
            return followed_in_r(node, following, who, sheet, rounds, weights)
        if sheet not in self._histories:
            self._histories[sheet] = History(sheet)
        valued = self._histories[sheet]
        if not (following.tracks and following.due_cycles):
            return valued.at_start(following.slots.first)
        if (key := tuple(n for name, n in nodes.items() if name != TILT)) not in self._rollbacks:
            self._rollbacks[key] = Rollback(who, following, valued, rounds, points, secret=secret)
        return self._rollbacks[key].totals(who, weights)

    def _natural_history(self, translate: Translator, node: Expression) -> Sheet:
        """Its trace is of all the people, as they are before any strategy."""
        assert isinstance(node.kind, Totals)
        shares = node.kind.programme.natural.start.names
        starts = {state: translate(self.scope.expression(name)) for state, name in shares.items()}
        trace = _following(translate, node).values.nodes[TRACE]
        sheet = self.cohorts.history(translate, trace, starts)
        if check := self.cohorts.step_checks.get(sheet):
            check.also_from(moved_to(node.kind.programme.actions))
        return sheet

    def _round(
        self, node: Expression, following: Following, track: str, points: Points
    ) -> RoundCells:
        assert self._plan
        if (own := following.values.nodes[track]) not in self._rounds:
            name = _whose(points.translate, own, f"{_programme(node)}.{track}")
            found = RoundCells(name, following, track, points, self._plan)
            self._rounds[own] = found
            self.checks.append((name, *found.checks()))
        return self._rounds[own]

    def _fix_schedule(self, translate: Translator, following: Following) -> None:
        """Have the export stop at a change of schedule, unless it can follow one."""
        tests = (following.tests[name] for t in following.tracks.values() for name in t.tests)
        in_loops = translate.book.in_loops
        if in_loops and all(test.persistence for test in tests):
            return
        horizon = following.trace.cohort.chain.timing["cycles"]
        fixed = [node for name, node in timing_of(following).items() if in_loops or name != horizon]
        if (key := tuple(fixed)) in translate.book:
            return
        translate.shown += [cell for node in fixed for cell in cells_in(translate(node))]
        owners = dict.fromkeys(owner for node in fixed for owner in translate.owners(node))
        name = f"Ages with a round ({', '.join([*following.tracks, *owners])})"
        why = _NO_REPEATS if in_loops else _ROW_A_ROUND
        cell = Cell(name, INPUTS, PASTED, pasted=why, note=_FIXED, basis=[*named_behind(fixed)])
        cell.secret = has_secret_schedule(translate, following)
        count = len(set().union(*following.due_cycles.values()))
        translate.shown.append(translate.book.input(key, cell, lambda: (np.array(count), None)))


def _following(translate: Translator, node: Expression) -> Following:
    assert isinstance(node.kind, Totals)
    return node.kind.following(translate.means, *node.args)


def _whose(translate: Translator, node: Expression, name: str) -> str:
    """What tells it from others comes first, as the name of a sheet is cut short."""
    traits, owners = translate.structure.traits, translate.owners(node)
    parts = [owner.partition(": ") for owner in owners if ".tracks." not in owner]
    strategies = ["".join(each) for each in parts if each[0] not in traits]
    levels = [level for trait, _, level in parts if trait in traits]
    return ", ".join([*strategies, *levels, name])


def _programme(node: Expression) -> str:
    assert isinstance(node.kind, Totals)
    return node.kind.programme.name
