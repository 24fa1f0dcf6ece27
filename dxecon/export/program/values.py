"""The graph of named values as cells: inputs, formulas of them and, failing that, pasted values."""

import re
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from dxecon.decision.markov.chain import clocks_read
from dxecon.decision.markov.cohorts import Cohort, Total
from dxecon.decision.markov.hazards import CURVES, Competing, Survival
from dxecon.export.program import lookups
from dxecon.export.program.book import FORMULAS, INPUTS, Book
from dxecon.export.program.formulas import as_term, mean_and_quantile
from dxecon.export.program.frames import Frame
from dxecon.export.program.terms import (
    DRAWS,
    Axis,
    Cell,
    InexpressibleError,
    Op,
    Term,
    add_up,
    cells_in,
    chance_of,
    op,
)
from dxecon.graph.distributions.joint_inputs import Column, DirichletShare
from dxecon.graph.evidence import Accuracy
from dxecon.graph.lookups import Lookup
from dxecon.graph.named_values import Node, Shadow, Value
from dxecon.graph.nodes import Computed, Drawn
from dxecon.graph.population_average import open_settings
from dxecon.graph.scope import Fixed, Scope
from dxecon.graph.streams import Array, stream, uniforms
from dxecon.spec.sections.tests import SIDES

OVER_SETTINGS = "it is averaged over settings by numerical integration"
RANDOM, PASTED = "Random numbers", "Pasted values"
_GROUPS = {"markov": "Markov models", "prevalence": "People", "states": "People"}


@dataclass
class Values:
    """Translates each named value once for each frame in which it differs."""

    book: Book
    redact: bool
    cohort_totals: Callable[[Cohort, Frame], dict[str, Cell]]
    revealing: frozenset[str]  # values that are not confidential, but give one away
    shown: list[Cell] = field(default_factory=list)  # inputs that only a pasted value rests on
    _terms: dict[tuple[Scope, str], Term] = field(default_factory=dict)
    _inputs: dict[Hashable, tuple[Cell, object]] = field(default_factory=dict)
    _contexts: dict[Cell, tuple[str, ...]] = field(default_factory=dict)
    _draws: Axis = field(default_factory=lambda: Axis(DRAWS, "", 0))

    def read(self, frame: Frame, name: str, at: Term | None = None) -> Term:
        """The value of this name or, for a lookup, its value `at` some key."""
        if name in frame.bound:
            return frame.bound[name]
        if (key := (frame.means.owner([name]), name)) not in self._terms:
            self._terms[key] = self._value(frame, name)
        return self._terms[key] if at is None else lookups.value_at(self, frame, name, at)

    def rewriting(self, frame: Frame, rewritten: Mapping[str, Value]) -> Frame:
        """The frame with these formulas. One that is redacted stays the one input that it is."""
        shown = {k: v for k, v in rewritten.items() if not (self.redact and self._is_secret(k, v))}
        return replace(frame, means=frame.means.redefine(shown), draws=frame.draws.redefine(shown))

    def named(
        self, name: str, formula: Term, within: str = "", *, inherit: bool = True, **about: Any
    ) -> Cell:
        """A calculation, whose name says whose `with` it follows."""
        cells = cells_in(formula) if inherit else []
        inherited = (part for cell in cells for part in self._contexts.get(cell, ()))
        context = tuple(dict.fromkeys(filter(None, (*inherited, within))))
        if formula.axis and (sheet := formula.axis.name):  # its sheet says the rest
            context = tuple(part for part in context if part not in sheet.split(", "))
            name = re.sub(r"^\w+\.states\.", "", name.removeprefix(f"{sheet}."))
            about["identifier"] = f"{sheet} {_within(name, context)}"
        about.setdefault("identifier", _within(name.replace(".states.", "."), context))
        home = about.pop("home", formula.axis or FORMULAS)
        cell = self.book.formula(_within(name, context), formula, home, **about)
        self._contexts[cell] = context
        return cell

    def constant(self, name: str, number: float, like: Value | None = None, **about: Any) -> Cell:
        """An input that is a setting, not one of the graph's values."""
        cell = Cell(name, INPUTS, written=like, **about)
        return self.input(name, cell, lambda: (np.array(number), None))

    def paste(
        self,
        frame: Frame,
        name: str,
        why: str,
        basis: dict[str, Value],
        find: Callable[[Scope], Array],
    ) -> Cell:
        """dxecon's own result, at the means and in each draw, for what no formula can give."""
        who = tuple(dict.fromkeys(filter(None, map(frame.changed_by.get, basis))))
        values = list(basis.values())
        secret = any(value.confidential for value in values)
        cell = Cell(_within(name, who), INPUTS, PASTED, pasted=why, basis=values)
        cell = self.input(
            (name, *map(id, values)), cell, partial(_both, frame, find), secret, values
        )
        self._contexts[cell] = who
        for key, value in basis.items():
            own = frame.means.graph.values.get(key) is value and not value.node.inputs
            if own and value.text and not cell.hidden:
                self.shown += cells_in(self.read(frame, key))
        return cell

    def _value(self, frame: Frame, name: str) -> Term:
        value = frame.means.graph.values[name]
        if isinstance(value.node, Lookup):
            return lookups.table(self, frame, name, value, value.node)
        if (self.redact and self._is_secret(name, value)) or self._is_input(frame, name, value):
            return self._written(frame, name, value)
        try:
            formula = self._formula(frame, name, value.node)
            # What dxecon itself derives gets a cell only if a reader would look for it.
            minor = " " in name or not cells_in(formula)
            minor |= isinstance(formula, Cell) and not name.endswith(SIDES)
            if minor and not value.text and not value.confidential:
                return formula
            within = frame.changed_by.get(name, "")
            return self.named(name, formula, within, written=value, group=_group(value))
        except InexpressibleError as error:
            basis = frame.basis([name])
            if isinstance(value.node, Total):
                changes = value.node.cohort.replacements
                basis |= {f"with {key}": each for key, each in changes.items()}
            elif clocks_read(frame.means.graph, [name]):
                raise  # the cohort is pasted, not each of its cycles
            return self.paste(frame, name, str(error), basis, lambda scope: scope[name])

    def _is_secret(self, name: str, value: Value) -> bool:
        return value.confidential or name in self.revealing

    def _is_input(self, frame: Frame, name: str, value: Value) -> bool:
        node = value.node
        if isinstance(node, Accuracy):
            nodes = [each.node for each in frame.basis([name]).values() if not each.node.inputs]
            drawn = all(isinstance(each, Column) and each.joint is node.joint for each in nodes)
            return drawn and frame.draws[name].size > 1
        given = bool(value.text) or isinstance(node, Drawn | Column) or ".dirichlet." in name
        return given and not node.inputs and not isinstance(node, Shadow)

    def _written(self, frame: Frame, name: str, value: Value) -> Cell:
        who = tuple(filter(None, [frame.changed_by.get(name)]))
        cell = Cell(_within(name, who), INPUTS, _group(value), written=value)
        cell.limits = frame.means.graph.ranges.get(name)
        cell.basis = [each for each in frame.basis([name]).values() if each is not value]
        secret = self._is_secret(name, value) or any(each.confidential for each in cell.basis)

        def find() -> tuple[Array, Array | None]:
            hidden = secret and self.redact  # it may have no one value, if it changes with time
            return (np.array(np.nan), None) if hidden else _both(frame, lambda scope: scope[name])

        cell = self.input((name, id(value)), cell, find, secret, value)
        self._contexts.setdefault(cell, who)
        return cell

    def input(
        self,
        key: Hashable,
        cell: Cell,
        find: Callable[[], tuple[Array, Array | None]],
        secret: bool = False,
        keep: object = None,  # so that no new object takes an id that is in `key`
    ) -> Cell:
        """The input of this `key`, made only once. `find` gives its mean, and any draws."""
        if key not in self._inputs:
            value, cell.draws = find()
            self._inputs[key] = (
                self.book.input(cell, value, secret=secret, redact=self.redact),
                keep,
            )
        return self._inputs[key][0]

    def _formula(self, frame: Frame, name: str, node: Node) -> Term:
        read = partial(self.read, frame)
        match node:
            case Fixed():
                return add_up([node.values.item()])
            case Computed():
                return as_term(node.formula, read)
            case Shadow():
                return self._formula(frame.before(name, node.outer), name, node.node)
            case Total():
                return self.cohort_totals(node.cohort, frame)[node.measure]
            case Accuracy():
                if open_settings(frame.means, node.inputs):
                    raise InexpressibleError(OVER_SETTINGS)
                each = as_term(node.computed.formula, partial(self._each_draw, frame, node))
                return op("average", each) if each.axis is self._draws else each
            case Drawn():
                return self.drawn(node, read, self.random(frame, node.stream))
            case DirichletShare():
                weights = [self._weight(frame, *count) for count in node.counts]
                return weights[node.position] / add_up(weights)
            case Survival():
                given = {key: as_term(each, read) for key, each in node.arguments.items()}
                start, years = read(node.clock), read(node.years)
                if node.centred:
                    start = op("max", start - years / 2, 0)
                ends = [
                    as_term(CURVES[node.family].cumulative_hazard, (given | {"t": t}).__getitem__)
                    for t in (start + years, start)
                ]
                return (ends[0] - ends[1]) / years
            case Competing():
                if len(node.rates) == 1:
                    return chance_of(read(node.rate) * read(node.years))
                state = name.rpartition(".to.")[0]
                rates = self.named(f"{state}.total_rate", add_up(map(read, node.rates)))
                chance = read(node.rate) / rates * chance_of(rates * read(node.years))
                return op("ifelse", op(">", rates, 0), chance, 0)
        raise InexpressibleError("it was set by an analysis")

    def _each_draw(self, frame: Frame, node: Accuracy, name: str, at: Term | None = None) -> Term:
        """A value in every draw of this evidence, with all other inputs as they are in use."""
        behind = (value.node for value in frame.basis([name]).values())
        if not any(isinstance(each, Column) and each.joint is node.joint for each in behind):
            return self.read(frame, name, at)
        value = frame.means.graph.values[name]
        if (self.redact and self._is_secret(name, value)) or self._is_input(frame, name, value):
            cell = self._written(frame, name, value)
            return cell if cell.draws is None else Op("column", (cell,), cell.draws, self._draws)
        inner = value.node.computed if isinstance(value.node, Accuracy) else value.node
        if not isinstance(inner, Computed) or value.confidential:
            raise InexpressibleError("its operating point is itself drawn from the evidence")
        return as_term(inner.formula, partial(self._each_draw, frame, node))

    def drawn(self, node: Drawn, read: Callable[..., Term], random: Term) -> Term:
        given = {key: as_term(each, read) for key, each in node.recipe.arguments.items()}
        return op("ifelse", op("at_means"), *mean_and_quantile(node.recipe.family, given, random))

    def _weight(self, frame: Frame, count: str, key: str) -> Term:
        people = self.read(frame, count)
        drawn = op(
            "ifelse", op(">", people, 0), op("gamma_quantile", self.random(frame, key), people), 0
        )
        return self.named(
            f"{key}.weight", op("ifelse", op("at_means"), people, drawn), group="Dirichlet weights"
        )

    def random(self, frame: Frame, key: str, axis: Axis | None = None) -> Cell:
        """The uniform numbers from which dxecon drew an input."""
        rows = frame.draws.rows
        shape = (axis.size, rows.draws) if axis else (rows.draws,)
        cell = Cell(
            f"{key}.random", axis or INPUTS, RANDOM, note="Used in draws, not at the means."
        )
        return self.input(
            (key, RANDOM, axis),
            cell,
            lambda: (np.full(shape[:-1], 0.5), uniforms(stream(rows.seed, key), shape)),
        )


def _both(frame: Frame, find: Callable[[Scope], Array]) -> tuple[Array, Array | None]:
    """The value at the means and, if it is uncertain, in each draw."""
    mean, draws = np.array(find(frame.means).item()), find(frame.draws)
    if draws.size == 1 and np.isclose(draws.item(), mean, rtol=1e-14, atol=0):
        return mean, None
    return mean, np.broadcast_to(draws, frame.draws.rows.draws)


def _within(name: str, context: tuple[str, ...]) -> str:
    return f"{name} ({', '.join(context)})" if context else name


def _group(value: Value) -> str:
    section = str(value.place.keys[0]) if value.place.keys else ""
    return (
        _GROUPS.get(section, section.capitalize() if section.isalpha() else "")
        or "Replaced for this run"
    )
