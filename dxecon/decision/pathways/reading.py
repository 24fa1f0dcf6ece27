"""Pathways as they are written: actions, rules, and nodes for tests, chances and probabilities."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

from dxecon.decision.pathways.beliefs import Threshold
from dxecon.decision.pathways.payoffs import Outcomes, Payoff, declare_payoff
from dxecon.decision.pathways.rules import Condition, parse_rule
from dxecon.decision.testing.tests import NEGATIVE, POSITIVE, TestReader
from dxecon.errors import listed, nearest
from dxecon.graph.declare import plain_numbers
from dxecon.graph.definitions import Partition
from dxecon.graph.named_values import PROBABILITY, Value
from dxecon.spec.families import MAX_STRATEGIES, WITH, Member, in_pieces
from dxecon.spec.places import Place, shown
from dxecon.spec.records import plain_copy
from dxecon.spec.sections.by import Varying
from dxecon.spec.sections.pathways import (
    NODE_KEYS,
    ActionNode,
    ChanceNode,
    Family,
    Node,
    PathwayNode,
    PathwaySpec,
    ProbabilityNode,
    ProgrammeNode,
    RuleNode,
    StrategySpec,
    TestNode,
    parse_pathway,
)

MAX_LENGTH = 3_000_000
DEFAULT_ACTIONS = {POSITIVE: "treat", NEGATIVE: "discharge"}


@dataclass(frozen=True, eq=False)
class Act:
    """The end of a pathway: an action."""

    action: str
    place: Place


@dataclass(frozen=True, eq=False)
class Ask:
    """A test, with a pathway for each result."""

    test: str
    routes: Mapping[str, "Pathway"]


@dataclass(frozen=True, eq=False)
class Rule:
    """A condition on tests, with a pathway for each answer."""

    condition: Condition
    parallel: bool
    positive: "Pathway"
    negative: "Pathway"
    place: Place


@dataclass(frozen=True, eq=False)
class Gamble:
    """A chance node."""

    label: str
    chance: Varying[str]
    then: "Pathway"
    otherwise: "Pathway"


@dataclass(frozen=True, eq=False)
class Judge:
    """A node that reads the probability of some true states."""

    label: str
    threshold: str
    states: tuple[str, ...]
    traits: Mapping[str, Partition]
    then: "Pathway"
    otherwise: "Pathway"
    place: Place


@dataclass(frozen=True, eq=False)
class Extras:
    """A node's own `cost`, `qalys` and `with`."""

    payoff: Payoff | None
    replacements: Mapping[str, Value]
    then: "Pathway"


Pathway = Act | Ask | Rule | Gamble | Judge | Extras


@dataclass
class PathwayReader:
    """Finds what each word of a pathway means, and declares the values of its nodes."""

    specs: Mapping[str, PathwaySpec]  # the named pathways
    place: Place
    tests: TestReader
    outcomes: Outcomes
    programmes: Collection[str]
    round_actions: Collection[str]  # those that programmes declare
    named: dict[str, Pathway] = field(default_factory=dict)
    ambiguities: list[str] = field(default_factory=list)
    _open: list[str] = field(default_factory=list)
    _strategy: str = ""  # the one being read

    def read_strategies(
        self, specs: Mapping[str, StrategySpec], place: Place
    ) -> dict[str, tuple[Pathway, Place]]:
        """Each strategy's pathway and place, with every family written out."""
        for name in self.specs:
            self.tests.values.claim(name, "pathway", self.place / name)
        for name in self.specs:
            self._named(name, self.place / name)
        strategies: dict[str, tuple[Pathway, Place]] = {}
        for spec, family, where in self._written_out(specs, place):
            if isinstance(spec, Family):
                strategies |= {name: (own, where) for name, own in self._family(family, where)}
            else:
                title = family[0].title
                strategies[title] = self._read_strategy(title, spec, where), where
        return strategies

    def _read_strategy(self, title: str, spec: PathwaySpec, place: Place) -> Pathway:
        self._strategy = title
        return self.read(f"strategies.{title}", spec, place)

    def _family(self, family: list[Member], place: Place) -> Iterator[tuple[str, Pathway]]:
        """Members that differ only in the numbers of their `with` share all else with the first."""
        values = self.tests.values
        firsts: dict[tuple[str, ...], Extras] = {}
        numbers: dict[str, Value] = {}  # by the text of an entry
        kinds: dict[str, str] = {}  # the same: what it replaces, or "" if not by numbers
        for member in family:
            title, frame, entries = member
            for raw, text in entries:
                if text not in kinds:
                    ((name, given),), kinds[text] = raw.items(), ""
                    if number := plain_numbers(name, given, place / WITH):
                        numbers[text] = number
                        kinds[text] = f"{name}, a list" if isinstance(given, list) else name
            shape = (frame.text, *[kinds[text] for _, text in entries])
            if first := firsts.get(shape):
                own = values.like(first.replacements, [numbers[text] for _, text in entries], title)
                yield title, Extras(None, own, first.then)
                continue
            only_its_with = len(values.values), len(values.withs) + 1
            pathway = self._read_strategy(title, parse_pathway(member.body, place), place)
            yield title, pathway
            is_plain = entries and all(shape) and len(member.body[WITH]) == len(entries)
            if is_plain and (len(values.values), len(values.withs)) == only_its_with:
                assert isinstance(pathway, Extras)
                firsts[shape] = pathway

    def _written_out(
        self, specs: Mapping[str, StrategySpec], place: Place
    ) -> list[tuple[StrategySpec, list[Member], Place]]:
        """Every member of every family, counted before any is read so that a refusal is quick."""
        found, titles, length = [], set[str](), 0
        for written, spec in specs.items():
            where, family, bodies = place / written, list[Member](), set[str]()
            for member in in_pieces(written, spec, where):
                title, frame, entries = member
                if title in titles or not title.strip():
                    raise where.error(
                        f"each strategy needs a name of its own, and {title!r} is not. In a "
                        'family, show every variable in the name, as in "Scan at {c}".'
                    )
                if len(titles) == MAX_STRATEGIES:
                    raise where.error(f"there are over {MAX_STRATEGIES:,} strategies, the limit.")
                bodies.add(text := "".join([frame.text, *[entry.text for entry in entries]]))
                if (length := length + len(text)) > MAX_LENGTH:
                    where.limit(MAX_LENGTH, (length, "characters of strategies, written out,"))
                titles.add(title)
                family.append(member)
            found.append((spec, family, where))
            if len(family) > len(bodies):
                self.ambiguities.append(
                    f"{where}: some of this family's strategies differ only in name. `for` fills "
                    "its variables into this pathway alone; to set a value, use `with`. If they "
                    "are meant to be the same, keep one."
                )
        return found

    def read_track(self, name: str, spec: PathwaySpec, place: Place) -> Pathway:
        """The pathway of a programme's rounds, or of a delay's visits."""
        self._strategy = name
        return self.read(name, spec, place)

    @property
    def _actions(self) -> list[str]:
        return list(dict.fromkeys([*self.outcomes.actions, *self.round_actions]))

    def read(self, name: str, spec: PathwaySpec, place: Place) -> Pathway:
        """The pathway of this spec, whose own values are named after `name`."""
        match spec:
            case str():
                return self._word(spec.strip(), place) or self._rule(
                    name, RuleNode(rule=spec), place
                )
            case TestNode():
                body = self._ask(name, spec, place)
            case ChanceNode():
                body = self._gamble(name, spec, place)
            case ProbabilityNode():
                body = self._judge(name, spec, place)
            case RuleNode():
                body = self._rule(name, spec, place)
            case ActionNode():
                body = self.read(f"{name}.action", spec.action, place / "action")
            case PathwayNode():
                body = self.read(f"{name}.pathway", spec.pathway, place / "pathway")
            case ProgrammeNode():
                where = place / "programme"
                body = Act(where.choose(spec.programme, self.programmes, "programme"), where)
        return self._with_extras(name, spec, body, place)

    def _word(self, word: str, place: Place) -> Pathway | None:
        if word in self.outcomes.actions or word in self.round_actions:
            return Act(word, place)
        if word in self.specs:
            return self._named(word, place)
        if word.isidentifier() and word not in self.tests.specs:
            known = [*self._actions, *self.specs, *self.tests.specs]
            section = "`outcomes`" + (", or a programme's `actions`" if self.programmes else "")
            hint = nearest(word, known) or f" An action needs its entry under {section}."
            raise place.error(
                f"{word!r} is not a test, a pathway or an action with an outcome.{hint} "
                f"The choices are {listed(known, most=20)}."
            )
        return None

    def _named(self, name: str, place: Place) -> Pathway:
        if name in self._open:
            cycle = " -> ".join([*self._open[self._open.index(name) :], name])
            raise place.error(
                f"the pathway {name!r} refers to itself ({cycle}), so it never ends. To do a "
                "test again, declare another with `repeat_of`."
            )
        if name not in self.named:
            self._open.append(name)
            self.named[name] = self.read(name, self.specs[name], self.place / name)
            self._open.pop()
        return self.named[name]

    def _ask(self, name: str, node: TestNode, place: Place) -> Pathway:
        test = self.tests.get(node.test, place / "test")
        place.only(node.routes, ["test", *test.all_results, *NODE_KEYS])
        if unrouted := [result for result in test.all_results if result not in node.routes]:
            raise place.error(
                f"the result {unrouted[0]!r} of {test.name} leads nowhere. A test node routes "
                f"every result: add `{unrouted[0]}:` with an action or a pathway."
            )
        routes = {
            key: self.read(f"{name}.{key}", node.routes[key], place / key)
            for key in test.all_results
        }
        return Ask(test.name, routes)

    def _gamble(self, name: str, node: ChanceNode, place: Place) -> Pathway:
        states = self.tests.people.states
        chance = self.tests.probability(f"{name}.chance", node.chance, place / "chance", states)
        label = str(node.chance) if isinstance(node.chance, str | float) else "chance"
        if named := self.tests.values.values.get(label):
            label = named.label or label
        then = self.read(f"{name}.then", node.then, place / "then")
        otherwise = self.read(f"{name}.else", node.else_, place / "else")
        return Gamble(label if node.label is None else node.label, chance, then, otherwise)

    def _judge(self, name: str, node: ProbabilityNode, place: Place) -> Pathway:
        values, people, where = self.tests.values, self.tests.people, place / "probability_at_least"
        states = tuple(
            dict.fromkeys((place / "of").choose(s, people.states, "true state") for s in node.of)
        )
        if not 0 < len(states or people.diseased) < len(people.states):
            raise place.error(
                "this would be the probability of no true state, or of them all. Under `of`, list "
                f"some of {listed(people.states)}."
            )
        own = values.value(
            f"{name}.probability_at_least", node.probability_at_least, where, PROBABILITY
        )
        if values.values[own].random:
            raise where.error(
                "a rule's threshold is chosen, so is not uncertain. Give a number, or compare "
                "several with `for`."
            )
        reads = Threshold(own, frozenset([own, *people.names]))
        label = f"Probability of {listed(states, 'or') if states else 'disease'}"
        return Judge(
            label,
            values.derive(f"{own} among those tested", reads, where),
            states or people.diseased,
            values.traits,
            self.read(f"{name}.then", node.then, place / "then"),
            self.read(f"{name}.else", node.else_, place / "else"),
            place,
        )

    def _rule(self, name: str, node: RuleNode, place: Place) -> Pathway:
        text, where = node.rule, place / "rule"
        # A family may range over rules and whole pathways alike.
        if not isinstance(text, str) or self._word(text.strip(), where):
            if node.given(POSITIVE) or node.given(NEGATIVE):
                raise where.error(
                    f"{shown(plain_copy(text))} is not a rule, so it is never positive or negative."
                )
            return self.read(f"{name}.rule", text, where)
        condition = parse_rule(text, self.tests.tests, where)
        routes = []
        for result, action in DEFAULT_ACTIONS.items():
            if not node.given(result) and action not in (*self._actions, *self.specs):
                rounds = (
                    " (for a round, under its programme's `actions`)" if self.programmes else ""
                )
                raise place.error(
                    f"when this rule is {result} the action is `{action}`, whose outcome is "
                    f"missing. Add it under `outcomes`{rounds}, or route the rule yourself: "
                    f"{{rule: {text}, {result}: ...}}."
                )
            route = getattr(node, result) if node.given(result) else action
            routes.append(self.read(f"{name}.{result}", route, place / result))
        return Rule(condition, node.parallel, routes[0], routes[1], place)

    def _with_extras(self, name: str, node: Node, body: Pathway, place: Place) -> Pathway:
        values, payoff = self.tests.values, None
        if node.given("cost") or node.given("qalys"):
            stage = "other steps" if node.label is None else node.label
            payoff = declare_payoff(name, node, place, values, self.tests.people, stage)
        owner = self._open[-1] if self._open else self._strategy
        replacements = values.replacements(name, node.with_, place / "with", owner)
        if payoff is None and not replacements:
            return body
        return Extras(payoff, replacements, body)
