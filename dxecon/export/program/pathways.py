"""A strategy's tree as rows: the share of each state on each branch, then cost and QALYs."""

from dataclasses import dataclass, field
from typing import NamedTuple

from dxecon.decision.pathways.payoffs import Payoff
from dxecon.decision.pathways.tally import tally
from dxecon.decision.pathways.tree import Chance, Leaf, Split, Step, Tree
from dxecon.decision.people import PREVALENCE, STATE
from dxecon.decision.structure import Structure
from dxecon.decision.varying import pick
from dxecon.export.program.book import PATHWAYS
from dxecon.export.program.frames import Frame
from dxecon.export.program.joint import Chances
from dxecon.export.program.terms import (
    Axis,
    Cell,
    Number,
    Term,
    add_up,
    by_state,
    equals,
    least,
    op,
)
from dxecon.export.program.values import Values
from dxecon.formulas.formula import SHARE
from dxecon.graph.nodes import Computed
from dxecon.spec.sections.by import TRUE_STATE

PEOPLE, PAYOFFS = "People", "What tests, steps and outcomes cost and give"
WORDS = {"cost": "Cost", "qalys": "QALYs"}


class Outcome(NamedTuple):
    cost: Cell
    qalys: Cell
    lowest: Term  # of the shares at its endings
    everyone: Term  # their sum, over the outcomes that the model gives


@dataclass
class Pathway:
    structure: Structure
    values: Values
    states: Axis
    strategy: str
    position: int
    chances: dict[Frame, Chances]
    tests: dict[tuple[str, Frame], list[Term]] = field(default_factory=dict)
    steps: dict[tuple[Payoff, Frame], list[Term]] = field(default_factory=dict)
    endings: dict[tuple[str, Frame], list[Term]] = field(default_factory=dict)

    def outcome(self, base: Frame) -> Outcome:
        self.base, self.frames = base, dict[tuple[Frame, int], Frame]()
        node, opening = self.structure.strategies[self.strategy], base
        while isinstance(node, Step):
            opening = self._under(node, opening)
            node = node.then
        self.people = self._people(opening)
        self._walk(base)
        had = {key: self._row(f"Have {key[0]}", add_up(at)) for key, at in self.tests.items()}
        ended = {key: self._row(f"End in {key[0]}", add_up(at)) for key, at in self.endings.items()}
        counted = self._counted([*had.items(), *ended.items()])
        totals = []
        for measure, word in WORDS.items():
            parts = [
                reach
                * self._payoff(measure, name, self.structure.tests[name].payoff, counted[frame])
                for (name, frame), reach in had.items()
            ]
            parts += [
                add_up(at) * self._payoff(measure, payoff.stage, payoff, counted[frame])
                for (payoff, frame), at in self.steps.items()
            ]
            parts += [
                reach * self._payoff(measure, action, None, counted[frame])
                for (action, frame), reach in ended.items()
            ]
            total = self._row(
                f"{word} for each person", add_up(parts), f"{measure} {self.position}"
            )
            assert total.overall
            totals.append(total.overall)
        leaves = [leaf for at in self.endings.values() for leaf in at]
        lowest = least(op("lowest", each) if each.axis else each for each in (self.people, *leaves))
        return Outcome(totals[0], totals[1], lowest, self._everyone(ended))

    def _under(self, node: Step, frame: Frame) -> Frame:
        if node.replacements and (key := (frame, id(node.replacements))) not in self.frames:
            keys = next(iter(node.replacements.values())).place.keys
            who = str(keys[1]) if keys[:1] == ("pathways",) else self.strategy
            self.frames[key] = frame.under(node.replacements, who)
        return self.frames[frame, id(node.replacements)] if node.replacements else frame

    def _in(self, frame: Frame) -> Chances:
        if frame not in self.chances:
            self.chances[frame] = Chances(self.structure, self.values, self.states, frame)
        return self.chances[frame]

    def _people(self, frame: Frame) -> Cell:
        people = self.structure.people
        shares = {s: self.values.read(frame, name) for s, name in people.partition.names.items()}
        if people.has_prevalence and not self._agrees(frame):
            prevalence, rescaled = self.values.read(frame, PREVALENCE), dict[str, Term]()
            for group, whole in ((people.diseased, prevalence), (people.healthy, 1 - prevalence)):
                total = add_up(shares[state] for state in group)
                rescaled |= {s: whole * shares[s] / total if group[1:] else whole for s in group}
            shares = rescaled
        formula = by_state(self.states, (shares[state] for state in people.states))
        return self.values.named(
            "Share of people", formula, home=PATHWAYS, group=PEOPLE, identifier="people"
        )

    def _agrees(self, frame: Frame) -> bool:
        """Whether prevalence and the states' shares are one written in terms of the other."""
        values, people = frame.means.graph.values, self.structure.people
        derived = [
            isinstance(values[n].node, Computed) and not values[n].text for n in people.names
        ]
        ill = {people.partition.names[state] for state in people.diseased}
        return all(derived[:-1]) or (derived[-1] and values[PREVALENCE].node.inputs == ill)

    def _walk(self, frame: Frame) -> None:
        waiting: list[tuple[Tree, Frame, Term, str, int]] = [
            (self.structure.strategies[self.strategy], frame, Number(1), "", 0)
        ]
        while waiting:
            node, frame, reach, label, level = waiting.pop()
            if label:
                reach = self._row(label + _ending(node), reach, level=level - 1)
            branches: dict[str, tuple[Tree, Term]] = {}
            match node:
                case Leaf():
                    self.endings.setdefault((node.action, frame), []).append(reach)
                case Step():
                    frame = self._under(node, frame)
                    if node.payoff:
                        self.steps.setdefault((node.payoff, frame), []).append(reach)
                    for test in node.tests:
                        self.tests.setdefault((test, frame), []).append(reach)
                    waiting.append((node.then, frame, reach, "", level))
                case Split():
                    for result, chance in self._in(frame).of(node).items():
                        branches[f"{node.test} {result}"] = node.branches[result], chance
                case Chance():
                    yes = self._in(frame).varying(node.chance, {})
                    for answer, chance in zip(node.branches, (yes, 1 - yes), strict=True):
                        branches[f"{node.label}: {answer}"] = node.branches[answer], chance
            for text, (child, chance) in reversed(branches.items()):
                waiting.append((child, frame, reach * chance, text, level + 1))

    def _row(self, name: str, formula: Term, identifier: str = "", level: int = 0) -> Cell:
        book = self.values.book
        if not formula.axis:
            formula = by_state(self.states, [formula] * self.states.size)
        stem = (
            f"{identifier} by state" if identifier else f"s{self.position} {name.partition(':')[0]}"
        )
        cell = book.fill(
            Cell(name, PATHWAYS, self.strategy, stem, in_strategy=True, level=level), formula
        )
        overall = Cell(
            f"{self.strategy}: {name}",
            "",
            self.strategy,
            identifier or f"{stem} overall",
            in_strategy=True,
        )
        cell.overall = book.fill(overall, op("dot", self.people, cell))
        return cell

    def _counted(self, rows: list[tuple[tuple[str, Frame], Cell]]) -> dict[Frame, Frame]:
        """Each frame, with the shares of people that its payoffs read."""
        frames = {frame: frame for frame in (self.base, *self.frames.values())}
        if not self.structure.shares_used:
            return frames
        counted = tally(self.structure, self.strategy, self.base.draws)
        reached = {
            f"{SHARE}({name})": at for name, at in {**counted.actions, **counted.tests}.items()
        }
        terms, draws = {}, {}
        for name in self.structure.shares_used:
            whole = add_up(row.overall or 0 for (key, _), row in rows if f"{SHARE}({key})" == name)
            terms[name] = self.values.named(name, whole, self.strategy, group="Shares of people")
            draws[name] = (counted.shares * reached.get(name, 0)).sum(axis=STATE)
        return {frame: frame.binding(terms, draws) for frame in frames}

    def _payoff(self, measure: str, name: str, payoff: Payoff | None, frame: Frame) -> Term:
        """Of a test or step or, with no `payoff`, of the outcomes of the action `name`."""
        amounts = []
        for state in self.structure.people.states:
            own = payoff or self.structure.outcomes.payoffs.get((state, name))
            key = own and pick(getattr(own, measure), {TRUE_STATE: state})
            amounts.append(self.values.read(frame, key) if key else Number(0))
        if all(equals(amount, 0) for amount in amounts):
            return Number(0)
        title = f"{WORDS[measure]} of {name}"
        return self.values.named(
            title, by_state(self.states, amounts), home=PATHWAYS, group=PAYOFFS
        )

    def _everyone(self, ended: dict[tuple[str, Frame], Cell]) -> Term:
        parts: list[Term] = []
        for (action, _), row in ended.items():
            given = [
                (s, action) in self.structure.outcomes.payoffs for s in self.structure.people.states
            ]
            if not all(given):
                row = self._row(
                    f"End in {action}, with an outcome", row * by_state(self.states, given)
                )
            parts.append(row.overall or Number(0))
        return add_up(parts)


def _ending(node: Tree) -> str:
    while isinstance(node, Step):
        node = node.then
    return f": {node.action}" if isinstance(node, Leaf) else ""
