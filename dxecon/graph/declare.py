"""From what a user wrote for a value to its entries in the graph."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np

from dxecon.formulas.formula import SHARE, Formula, parse_formula
from dxecon.formulas.operations import FUNCTIONS
from dxecon.formulas.syntax import syntax_tree
from dxecon.graph.distributions import joint_inputs as joints
from dxecon.graph.distributions.families import FAMILIES
from dxecon.graph.distributions.recipes import recipe_of
from dxecon.graph.distributions.stored_draws import read_draws
from dxecon.graph.evidence import Accuracy, Evidence
from dxecon.graph.named_values import PROBABILITY, Graph, Node, Range, Value
from dxecon.graph.nodes import SUM_REMEDY, Computed, Drawn, Partition, alias, chain_of_names, total
from dxecon.graph.population_average import Setting
from dxecon.graph.scope import Fixed
from dxecon.spec.places import Place, shown
from dxecon.spec.records import Record, Text, parse

REST = "rest"
RESERVED = {*FAMILIES, SHARE, REST, "state", "cycle", "time", "age", "prevalence"}
RESERVED |= {"cycle_in_state", "time_in_state"}
JOINTS = ("dirichlet", "multinormal", "draws")
_COUNT = Range(0, np.inf, "A Dirichlet takes counts of people.")


class Annotation(Record):
    value: Any = None
    label: Text = ""
    source: Text = ""
    confidential: bool = False
    public: Any = None
    dirichlet: Any = None
    multinormal: Any = None
    draws: Any = None
    columns: Any = None

    def on(self, value: Value) -> Value:
        notes = {"label": self.label, "source": self.source, "public": self.public}
        return replace(value, confidential=self.confidential or value.confidential, **notes)


def read_value(raw: object, place: Place, *, stream: str) -> Value:
    """A number, formula or distribution, perhaps under `value` with a label and source."""
    if isinstance(raw, Value):
        return raw
    if isinstance(raw, Mapping):
        note = parse(Annotation, raw, place)
        if any(note.given(key) for key in (*JOINTS, "columns")):
            raise place.error("a joint input gives several values. Put it under `parameters`.")
        return note.on(read_value(note.value, place / "value", stream=stream))
    if isinstance(raw, Real) and not isinstance(raw, bool):
        return Value(Fixed(np.array([float(raw)])), place, str(raw))
    if not isinstance(raw, str) or not raw.strip():
        raise place.error(
            f"expected a number, a distribution or a formula, but found {shown(raw)}."
        )
    text = " ".join(raw.split())
    if text == REST:
        raise place.error("`rest` stands only among probabilities that sum to one.")
    with place.blame():
        tree = syntax_tree(text)
        recipe = recipe_of(text, tree)
        if recipe is None:
            return Value(Computed(Formula(text, tree)), place, text)
    return Value(Drawn(recipe, stream, place), place, text, random=stream)


def with_distributions_checked(graph: Graph) -> Graph:
    """Find the mistakes in distributions of numbers alone, before anything is fitted.

    It comes after the other checks of a model, since one given by its interval needs a solver.
    """
    doubtful = {}
    for name, value in graph.values.items():
        if isinstance(node := value.node, Drawn) and not node.recipe.names:
            with node.place.blame():
                if misfit := node.recipe.misfit():
                    doubtful[name] = replace(value, warning=f"{node.place}: {misfit}")
    return graph.redefine(doubtful)


@dataclass(frozen=True)
class _Split(Computed):
    parts: Mapping[str, str] = field(compare=False)


def categories(graph: Graph, cost: str) -> Mapping[str, str]:
    """The name of each part of a cost, by category. One that is not split has the category ""."""
    node = graph.values[chain_of_names(graph, cost)[-1]].node  # a repeat names its original's
    return node.parts if isinstance(node, _Split) else {"": cost}


def grouped_by_point(text: str, place: Place) -> str:
    """A warning for an amount of money such as 2.900, which in much of Europe is 2900."""
    if not re.fullmatch(r"[1-9][0-9]{0,2}\.[0-9]{2}0", text):
        return ""
    return (
        f"{place}: {text} is read as {float(text):g}. For thousands, write {text.replace('.', '')}."
    )


def is_identifier(name: str) -> bool:
    return name.isidentifier() and name not in ("and", "or", "not", "at_least", "majority")


@dataclass
class Declarations:
    """The graph while it is being built, and the one namespace that its names share."""

    values: dict[str, Value] = field(default_factory=dict)
    ranges: dict[str, Range] = field(default_factory=dict)
    implied: dict[str, dict[str, Value]] = field(default_factory=dict)
    joint_inputs: dict[str, joints.Joint] = field(default_factory=dict)
    owners: dict[str, tuple[str, Place]] = field(default_factory=dict)
    withs: list[tuple[dict[str, Value], Place]] = field(default_factory=list)

    def graph(self) -> Graph:
        return Graph(self.values, self.ranges, self.implied)

    def claim(self, name: str, what: str, place: Place) -> None:
        # Only a lookup is called as a function is, so a new function takes no parameter's name.
        if name in RESERVED or (what == "lookup" and name in FUNCTIONS):
            raise place.error(f"{name!r} is a reserved word. Give this {what} another name.")
        if not is_identifier(name):
            raise place.error(
                f"{name!r} cannot name a {what}: use letters, digits and _, starting with a "
                "letter, and no word of the rules. Put the text to display under `label`."
            )
        if name in self.owners:
            other, where = self.owners[name]
            line = f" on line {where.line}" if where.line else ""
            raise place.error(f"{name!r} is also the name of the {other}{line}. Rename one.")
        self.owners[name] = (what, place)

    def add(self, name: str, value: Value, limits: Range | None = None) -> str:
        if name in self.values:
            raise value.place.error(f"two values would be named {name!r}. Rename one.")
        self.values[name] = value
        if limits:
            self.ranges[name] = limits
        return name

    def value(self, name: str, raw: object, place: Place, limits: Range | None = None) -> str:
        return self.add(name, read_value(raw, place, stream=_stream(name, place)), limits)

    def derive(self, name: str, node: Node, place: Place, limits: Range | None = None) -> str:
        return self.add(name, Value(node, place), limits)

    def group(self, name: str, members: list[str], place: Place) -> None:
        """Let a replacement of `name` stand for every member, as one value for all states."""
        self.implied[name] = {member: Value(alias(name), place) for member in members}

    def parameter(self, name: str, raw: object, place: Place) -> None:
        self.claim(name, "parameter", place)
        if self.joint(name, raw, place) is None:
            self.value(name, raw, place)

    def cost(self, name: str, raw: object, place: Place) -> str:
        """A cost, which may be split by category."""
        if not isinstance(raw, Mapping) or "value" in raw:
            return self._amount(name, raw, place)
        parts = {str(k): self._amount(f"{name}.{k}", part, place / k) for k, part in raw.items()}
        return self.derive(name, _Split(total(parts.values()).formula, parts), place)

    def _amount(self, name: str, raw: object, place: Place) -> str:
        value = self.values[self.value(name, raw, place)]
        if warning := grouped_by_point(value.text, place):
            self.values[name] = replace(value, warning=warning)
        return name

    def replacements(self, name: str, raw: object, place: Place) -> dict[str, Value]:
        """The `with` of whatever is named `name`. `resolve` gives its targets their full names."""
        found = {}
        for target, written in place.mapping(raw, "{Scan.cost: 30}").items():
            where = place / target
            # Drawn apart from the value that it replaces, but once for all that share this `with`.
            stream = target if place.origin.is_format_1 else ".".join(map(str, where.keys))
            value = read_value(written, where, stream=stream)
            if value.random and target not in value.node.inputs:  # its draws need a name too
                own = self.add(f"{name}.with.{target}", value)
                value = replace(value, node=alias(own), random="")
            found[target] = value
        if found:
            self.withs.append((found, place))
        return found

    def resolve(self, graph: Graph) -> None:
        """Check every `with`, whose targets are known only once all is read."""
        for replacements, place in self.withs:
            written = dict(replacements)
            replacements.clear()
            replacements |= {graph.resolve(name, place / name): v for name, v in written.items()}
            for name, value in replacements.items():
                if graph.is_confidential(name):
                    replacements[name] = replace(value, confidential=True)
            expanded = graph.expand(replacements)
            graph.redefine(expanded).check(expanded)

    def partition(self, name: str, raw: object, place: Place) -> Partition:
        """Probabilities that sum to one, of which one may be `rest`; or one joint input."""
        if (labels := self.joint(name, raw, place)) is not None:
            return self.whole(name, {label: f"{name}.{label}" for label in labels}, place)
        shares = {
            label: None if is_rest(share) else self.value(f"{name}.{label}", share, place / label)
            for label, share in place.mapping(raw, "{high: 0.6, low: rest}").items()
        }
        return self.whole(name, shares, place)

    def whole(
        self, name: str, shares: Mapping[str, str | None], place: Place, *, suffix: str = ""
    ) -> Partition:
        """The partition of these declared values.

        None marks the one that takes the rest, which is named by `name`, its label and `suffix`.
        """
        if not shares:
            raise place.error("there are no probabilities here. Add them.")
        given = [share for share in shares.values() if share]
        rests = [label for label, share in shares.items() if not share]
        if len(rests) > 1:
            raise (place / rests[1]).error(f"only one can be `rest`, and {rests[0]} is.")
        for share in given:
            self.ranges.setdefault(share, PROBABILITY)
        names = {label: share or f"{name}.{label}{suffix}" for label, share in shares.items()}
        for label in rests:
            limits = Range(0, 1, f"The others sum to more than 1. {SUM_REMEDY}")
            self.add(names[label], Value(total(given, taken_from=1), place / label, REST), limits)
        return Partition(names, place)

    def either(self, chance: str, labels: tuple[str, str], place: Place) -> Partition:
        """A probability and its complement, under these two labels."""
        if (complement := f"1 - {chance}") not in self.values:
            self.derive(complement, total([chance], taken_from=1), place)
        return Partition(dict(zip(labels, (chance, complement), strict=True)), place)

    def joint(self, name: str, raw: object, place: Place) -> list[str] | None:
        """Declare the dotted names of a joint input, if `raw` is one, and return its labels."""
        if not isinstance(raw, Mapping):
            return None
        if isinstance(inner := raw.get("value"), Mapping) and any(kind in inner for kind in JOINTS):
            raw = {**inner, **{key: item for key, item in raw.items() if key != "value"}}
        if not any(kind in raw for kind in JOINTS):
            return None
        note = parse(Annotation, raw, place)
        kind, *others = (kind for kind in (*JOINTS, "value") if note.given(kind))
        if others:
            raise (place / others[0]).error(f"give either `{kind}` or `{others[0]}`, not both.")
        if note.given("columns") and kind != "draws":
            raise (place / "columns").error("this goes with `draws` alone. Remove it.")
        where, warning = place / kind, ""
        if kind == "dirichlet":
            nodes, text = self._dirichlet(name, note.dirichlet, where)
            for count in (f"{name}.dirichlet.{label}" for label in nodes if note.confidential):
                self.values[count] = replace(self.values[count], confidential=True)
        else:
            if kind == "multinormal":
                (labels, sampler), text = joints.multinormal(note.multinormal, where), "multinormal"
            else:
                found = read_draws(note.draws, note.columns, where)
                columns = found.chosen or found.every()
                labels, sampler = list(columns), joints.stored(columns)
                text, warning = f"draws from {found.table.source}", found.mixing(columns).warning
            joint = self.joint_inputs[name] = joints.Joint(name, sampler, where)
            nodes = {label: joints.Column(joint, label) for label in labels}
        for label, node in nodes.items():
            self.add(
                f"{name}.{label}", note.on(Value(node, where, text, random=name, warning=warning))
            )
        return list(nodes)

    def _dirichlet(self, name: str, raw: object, place: Place) -> tuple[dict[str, Node], str]:
        given = place.mapping(raw, "{mild: 30, severe: 12}")
        place.limit(joints.MAX_MEMBERS, (len(given), "counts"))
        counts = []
        for label, count in given.items():
            value = read_value(count, place / label, stream=f"{name}.dirichlet.{label}")
            declared = self.add(f"{name}.dirichlet.{label}", replace(value, text=""), _COUNT)
            counts.append((declared, _stream(f"{name}.{label}", place / label)))
        nodes: dict[str, Node] = {
            label: joints.DirichletShare(tuple(counts), at) for at, label in enumerate(given)
        }
        return nodes, f"dirichlet({', '.join(f'{key}={count}' for key, count in given.items())})"

    def evidence(self, name: str, evidence: object, place: Place) -> Evidence:
        self.claim(name, "evidence", place)
        if not isinstance(evidence, Evidence):
            raise place.error(
                "in Python, give an entry's keys to `dxecon.synthesis.make_evidence`, as in "
                f'`evidence={{"{name}": make_evidence(studies="studies.csv")}}`, or pass a fit\'s '
                "`evidence()`."
            )
        joint = self.joint_inputs[name] = joints.Joint(name, evidence.sampler, place)
        for column in evidence.columns:
            self.add(
                f"{name}.{column}",
                Value(joints.Column(joint, column), place, random=name, warning=evidence.warning),
            )
        setting = Setting(
            tuple(f"{name}.{deviate}" for deviate in evidence.settings),
            tuple(f"{name}.{spread}" for spread in evidence.spreads),
        )
        for deviate in setting.names:
            self.derive(deviate, setting, place)
        for key, template in evidence.formulas.items():
            node = Computed(parse_formula(template.format(e=name)))
            self.add(f"{name}.{key}", Value(node, place, finite=False))
        for key, template in evidence.accuracies.items():
            self.add(f"{name}.{key}", self.accuracy(name, template, place), PROBABILITY)
        return evidence

    def accuracy(self, evidence: str, template: str, place: Place, point: str = "") -> Value:
        formula = parse_formula(template.format(e=evidence, point=point))
        return Value(Accuracy(Computed(formula), self.joint_inputs[evidence], bool(point)), place)


def _stream(name: str, place: Place) -> str:
    """The members of a family of strategies are written once, so they share their draws."""
    return ".".join(map(str, place.keys)) if place.keys[:1] == ("strategies",) else name


def is_rest(raw: object) -> bool:
    return isinstance(raw, str) and raw.strip() == REST
