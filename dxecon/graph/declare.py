"""From what a user wrote for a value to its entries in the graph."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real

import numpy as np

from dxecon.errors import InputError
from dxecon.formulas.formula import SHARE, Formula, parse_formula
from dxecon.formulas.operations import FUNCTIONS
from dxecon.formulas.syntax import syntax_tree
from dxecon.graph.definitions import (
    SUM_REMEDY,
    Computed,
    Drawn,
    Partition,
    Unbound,
    alias,
    chain_of_names,
    fixed,
    scaled,
    total,
)
from dxecon.graph.distributions import joint_inputs as joints
from dxecon.graph.distributions.families import FAMILIES
from dxecon.graph.distributions.recipes import recipe_of
from dxecon.graph.distributions.stored_draws import read_draws
from dxecon.graph.evidence import Accuracy, Evidence
from dxecon.graph.lists import Listed, check_target
from dxecon.graph.member_withs import MemberWith, With
from dxecon.graph.named_values import PROBABILITY, Definition, Graph, Range, Value
from dxecon.graph.population_average import Setting
from dxecon.graph.price_years import Priced
from dxecon.graph.traits import Cases, level_name, with_cases_named
from dxecon.spec.places import Place
from dxecon.spec.records import as_list, parse_as, plain_copy
from dxecon.spec.sections.evidence import EvidenceEntry
from dxecon.spec.sections.settings import Settings
from dxecon.spec.sections.values import (
    MAX_MEMBERS,
    REST,
    AnnotatedValue,
    ByTrait,
    Cost,
    JointSpec,
    NewValue,
    Notes,
    Parameter,
    Replacements,
    Shares,
    ValueSpec,
    is_identifier,
    is_rest,
)
from dxecon.tables.cells import is_span

RESERVED = {*FAMILIES, SHARE, REST, "state", "cycle", "time", "age", "prevalence"}
RESERVED |= {"cycle_in_state", "time_in_state"}
_NUMBERS_IN_A_CELL = re.compile(r"\[?[\d\s.,;]*\]?")
_COUNT = Range(0, np.inf, "A Dirichlet takes counts of people.")


def annotated(value: Value, notes: Notes) -> Value:
    """The value with what was said of it."""
    return replace(
        value,
        label=notes.label,
        source=notes.source,
        confidential=notes.confidential or value.confidential,
        public=notes.public,
    )


def read_value(spec: ValueSpec, place: Place, *, stream: str) -> Value:
    """A number, formula or distribution, perhaps under `value` with a label and source."""
    if isinstance(spec, Value):
        return spec
    if isinstance(spec, AnnotatedValue):
        value = read_value(spec.value, place / "value", stream=stream)
        if spec.price_year:
            value = Value(Priced(value, spec.price_year), place, confidential=value.confidential)
        return annotated(value, spec)
    if isinstance(spec, ByTrait):
        cases = {k: read_value(v, place / k, stream=f"{stream}.{k}") for k, v in spec.cases.items()}
        return Value(Cases(spec.by, cases), place, f"by {spec.by}")
    if not isinstance(spec, str):
        return Value(fixed(np.array(spec, float)), place, str(spec))
    text = " ".join(spec.split())
    if text == REST:
        raise place.error("`rest` stands only among probabilities that sum to one.")
    with place.blame():
        tree = syntax_tree(text)
        recipe = recipe_of(text, tree)
        if recipe is None:
            doubt = f"{place}: {text} is read as a subtraction. For a range, give a distribution."
            warning = doubt if " " not in text and is_span(text) else ""
            return Value(Computed(Formula(text, tree)), place, text, warning=warning)
    return Value(Drawn(recipe, stream, place), place, text, random=stream)


def read_replacement(name: str, spec: NewValue, place: Place, *, stream: str) -> Value:
    """What replaces `name`: any value, or a list of numbers and formulas."""
    if name.endswith(".ages") and isinstance(spec, str) and _NUMBERS_IN_A_CELL.fullmatch(spec):
        spec = re.findall(r"[\d.]+", spec)
    if not isinstance(spec, list):
        return read_value(spec, place, stream=stream)
    members = [read_value(member, place / at, stream=stream) for at, member in enumerate(spec)]
    text = ", ".join(member.text for member in members)
    return Value(Listed(name, place, members), place, f"[{text}]")


def plain_numbers(name: object, raw: object, place: Place) -> Value | None:
    """An entry of the `with` at `place`, if it is a number or a list of them, however written."""
    if not isinstance(name, str) or not all(isinstance(each, Real | str) for each in as_list(raw)):
        return None
    try:
        spec = parse_as(NewValue, raw, place / name)
        value = read_replacement(name, spec, place / name, stream=name)
    except InputError:  # which is told when the whole strategy is read
        return None
    return None if value.random or value.definition.inputs else value


def _target(graph: Graph, name: str, place: Place) -> str:
    """The value that a `with` replaces."""
    try:
        return graph.resolve(name, place)
    except InputError:
        if name.removeprefix("settings.").partition(".")[0] not in Settings.names():
            raise
    raise place.error(
        f"{name} is a setting, which holds for every strategy and cohort alike. "
        "Change it under `settings`, or in a scenario."
    )


def with_distributions_checked(graph: Graph) -> Graph:
    """Find the mistakes in distributions of numbers alone, before anything is fitted.

    It comes after the other checks of a model, since one given by its interval needs a solver.
    """
    doubtful = {}
    for name, value in graph.values.items():
        if isinstance(node := value.definition, Drawn) and not node.recipe.names:
            with node.place.blame():
                if misfit := node.recipe.misfit():
                    doubtful[name] = replace(value, warning=f"{node.place}: {misfit}")
    return graph.redefine(doubtful)


@dataclass(frozen=True, eq=False)
class _Split(Computed):
    parts: Mapping[str, str]


def categories(graph: Graph, cost: str) -> Mapping[str, str]:
    """The name of each part of a cost, by category. One that is not split has the category ""."""
    node = graph.values[chain_of_names(graph, cost)[-1]].definition  # a repeat names its original's
    return node.parts if isinstance(node, _Split) else {"": cost}


def grouped_by_point(text: str, place: Place) -> str:
    """A warning for an amount of money such as 2.900, which in much of Europe is 2900."""
    if not re.fullmatch(r"[1-9][0-9]{0,2}\.[0-9]{2}0", text):
        return ""
    return (
        f"{place}: {text} is read as {float(text):g}. For thousands, write {text.replace('.', '')}."
    )


@dataclass
class Declarations:
    """The graph while it is being built, and the one namespace that its names share."""

    values: dict[str, Value] = field(default_factory=dict)
    ranges: dict[str, Range] = field(default_factory=dict)
    implied: dict[str, dict[str, Value]] = field(default_factory=dict)
    joint_inputs: dict[str, joints.Joint] = field(default_factory=dict)
    owners: dict[str, tuple[str, Place]] = field(default_factory=dict)
    traits: dict[str, Partition] = field(default_factory=dict)
    withs: list[tuple[dict[str, Value], Place]] = field(default_factory=list)
    every_with: list[With] = field(default_factory=list)  # those, and all that are `like` one
    # For a category of cost that some perspective leaves out: the value that is 1 if it counts.
    switch_of: Callable[[str], str | None] = lambda category: None

    def graph(self) -> Graph:
        """The values that have been declared so far."""
        return Graph(self.values, self.ranges, self.implied)

    def claim(self, name: str, what: str, place: Place) -> None:
        """Take a name for a parameter, a test or the like, unless it is reserved or taken."""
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
            line = f" in {where.cell}" if where.cell else line
            raise place.error(f"{name!r} is also the name of the {other}{line}. Rename one.")
        self.owners[name] = (what, place)

    def add(self, name: str, value: Value, limits: Range | None = None) -> str:
        """Declare a value, which must stay within any `limits`, and return its name."""
        for own, each in with_cases_named(name, value, self.traits).items():
            if own in self.values:
                raise each.place.error(f"two values would be named {own!r}. Rename one.")
            self.values[own] = each
            if limits:
                self.ranges[own] = limits
        return name

    def trait(self, name: str, spec: Shares, place: Place) -> None:
        """Declare the share of people at each level of a trait."""
        self.claim(name, "trait", place)
        levels = self.partition(name, spec, place)
        why = f"this needs one value for everyone, but reads one that differs by the trait {name}."
        self.derive(
            level_name(name), Unbound(level_name(name), why, place, levels.names.values()), place
        )
        self.traits[name] = levels

    def value(self, name: str, spec: ValueSpec, place: Place, limits: Range | None = None) -> str:
        """Declare a value that the user wrote, and return its name."""
        return self.add(name, read_value(spec, place, stream=_stream(name, place)), limits)

    def derive(self, name: str, node: Definition, place: Place, limits: Range | None = None) -> str:
        """Declare a value that follows from others, and return its name."""
        return self.add(name, Value(node, place), limits)

    def group(self, name: str, members: list[str], place: Place) -> None:
        """Let a replacement of `name` stand for every member, as one value for all states."""
        self.implied[name] = {member: Value(alias(name), place) for member in members}

    def parameter(self, name: str, spec: Parameter, place: Place) -> None:
        """Declare an entry of `parameters`: one value, or a joint input."""
        self.claim(name, "parameter", place)
        if isinstance(spec, JointSpec):
            self.joint(name, spec, place)
        else:
            self.value(name, spec, place)

    def cost(self, name: str, spec: Cost, place: Place) -> str:
        """A cost, which may be split by category."""
        if not isinstance(spec, dict):
            return self._amount(name, spec, place)
        if "price_year" in spec:
            raise (place / "price_year").error(
                "this would be a category of cost. Put it beside each amount, as in "
                "{drugs: {value: 180, price_year: 2017}}."
            )
        parts = {k: self._amount(f"{name}.{k}", part, place / k) for k, part in spec.items()}
        for category, part in parts.items():
            if switch := self.switch_of(category):
                parts[category] = self.derive(f"{part} counted", scaled(part, switch), place)
        return self.split(name, parts, place)

    def split(self, name: str, parts: Mapping[str, str], place: Place) -> str:
        """A cost that is the sum of these declared values, by category."""
        return self.derive(name, _Split(total(parts.values()).formula, parts), place)

    def _amount(self, name: str, spec: ValueSpec, place: Place) -> str:
        value = self.values[self.value(name, spec, place)]
        if warning := grouped_by_point(value.text, place):
            self.values[name] = replace(value, warning=warning)
        return name

    def replacements(
        self, name: str, spec: Replacements, place: Place, owner: str
    ) -> dict[str, Value]:
        """The `with` of whatever is named `name`. `resolve` gives its targets their full names.

        `owner` is the strategy, pathway or cohort that a reader would know it by.
        """
        found = {}
        for target, written in spec.items():
            where = place / target
            # Drawn apart from the value that it replaces, but once for all that share this `with`.
            stream = target if place.origin.is_format_1 else ".".join(map(str, where.keys))
            value = read_replacement(target, written, where, stream=stream)
            # Its draws, or its cases, need names too.
            has_parts = value.random or isinstance(value.definition, Cases | Priced)
            if has_parts and target not in value.definition.inputs:
                own = self.add(f"{name}.with.{target}", value)
                value = replace(value, definition=alias(own), random="")
            found[target] = replace(value, owner=owner)
        if found:
            self.withs.append((found, place))
            self.every_with.append(found)
        return found

    def like(self, first: With, numbers: Sequence[Value], owner: str) -> With:
        """A `with` that differs from an earlier one only in these `plain_numbers`."""
        self.every_with.append(found := MemberWith(first, numbers, owner))
        return found

    def resolve(self, graph: Graph) -> None:
        """Check every `with`, whose targets are known only once all is read."""
        as_written = self.graph()
        for replacements, place in self.withs:
            written = dict(replacements)
            replacements.clear()
            replacements |= {_target(graph, name, place / name): v for name, v in written.items()}
            for name, value in replacements.items():
                check_target(value, self.values.get(name))
                if graph.hides_replacement(name, as_written):
                    replacements[name] = replace(value, confidential=True)
            expanded = graph.expand(replacements)
            graph.redefine(expanded).check(expanded)

    def partition(self, name: str, spec: Shares, place: Place) -> Partition:
        """Probabilities that sum to one, of which one may be `rest`; or one joint input."""
        if isinstance(spec, JointSpec):
            labels = self.joint(name, spec, place)
            return self.whole(name, {label: f"{name}.{label}" for label in labels}, place)
        shares = {
            label: None if is_rest(share) else self.value(f"{name}.{label}", share, place / label)
            for label, share in spec.items()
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

    def joint(self, name: str, spec: JointSpec, place: Place) -> list[str]:
        """Declare the dotted names of a joint input, and return its labels."""
        where, warning = place / spec.kind, ""
        if spec.dirichlet is not None:
            nodes, text = self._dirichlet(name, spec.dirichlet, where)
            for count in (f"{name}.dirichlet.{label}" for label in nodes if spec.confidential):
                self.values[count] = replace(self.values[count], confidential=True)
        else:
            if spec.multinormal is not None:
                (labels, sampler), text = joints.multinormal(spec.multinormal, where), "multinormal"
            else:
                found = read_draws(spec.draws, spec.columns, where)
                columns = found.chosen or found.every()
                labels, sampler = list(columns), joints.stored(columns)
                text, warning = f"draws from {found.table.source}", found.mixing(columns).warning
            joint = self.joint_inputs[name] = joints.Joint(name, sampler, where)
            nodes = {label: joints.Column(joint, label) for label in labels}
        for label, node in nodes.items():
            value = Value(node, where, text, random=name, warning=warning)
            self.add(f"{name}.{label}", annotated(value, spec))
        return list(nodes)

    def _dirichlet(
        self, name: str, given: Mapping[str, ValueSpec], place: Place
    ) -> tuple[dict[str, Definition], str]:
        place.limit(MAX_MEMBERS, (len(given), "counts"))
        counts = []
        for label, count in given.items():
            value = read_value(count, place / label, stream=f"{name}.dirichlet.{label}")
            declared = self.add(f"{name}.dirichlet.{label}", replace(value, text=""), _COUNT)
            counts.append((declared, _stream(f"{name}.{label}", place / label)))
        nodes: dict[str, Definition] = {
            label: joints.DirichletShare(tuple(counts), at) for at, label in enumerate(given)
        }
        written = ", ".join(f"{label}={count}" for label, count in plain_copy(given).items())
        return nodes, f"dirichlet({written})"

    def evidence(self, name: str, evidence: EvidenceEntry, place: Place) -> Evidence:
        """Declare the columns of some evidence, and its formulas of them."""
        self.claim(name, "evidence", place)
        assert isinstance(evidence, Evidence)  # the only kind of entry that there is
        joint = self.joint_inputs[name] = joints.Joint(name, evidence.sampler, place)
        for column in evidence.columns:
            self.add(
                f"{name}.{column}",
                Value(joints.Column(joint, column), place, random=name, warning=evidence.warning),
            )
        deviates = tuple(f"{name}.{deviate}" for deviate in evidence.settings)
        spreads = tuple(f"{name}.{spread}" for spread in evidence.spreads)
        for deviate in deviates:
            self.derive(deviate, Setting(deviate, deviates=deviates, spreads=spreads), place)
        for key, template in evidence.formulas.items():
            node = Computed(parse_formula(template.format(e=name)))
            self.add(f"{name}.{key}", Value(node, place, finite=False))
        for key, template in evidence.accuracies.items():
            self.add(f"{name}.{key}", self.accuracy(name, template, place), PROBABILITY)
        return evidence

    def accuracy(self, evidence: str, template: str, place: Place, point: str = "") -> Value:
        """A sensitivity or specificity by one of the evidence's formulas, at `point` if any."""
        formula = parse_formula(template.format(e=evidence, point=point))
        return Value(Accuracy(Computed(formula), self.joint_inputs[evidence], bool(point)), place)


def _stream(name: str, place: Place) -> str:
    """The members of a family of strategies are written once, so they share their draws."""
    return ".".join(map(str, place.keys)) if place.keys[:1] == ("strategies",) else name
