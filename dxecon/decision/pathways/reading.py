"""Pathways as they are written: actions, rules, test nodes and chance nodes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from dxecon.decision.pathways.payoffs import Outcomes, Payoff, declare_payoff
from dxecon.decision.pathways.rules import Condition, parse_rule
from dxecon.decision.pathways.strategy_families import MAX_STRATEGIES, members
from dxecon.decision.testing.tests import NEGATIVE, NODE_KEYS, POSITIVE, TestReader
from dxecon.decision.varying import Varying
from dxecon.errors import listed, nearest
from dxecon.graph.named_values import Value
from dxecon.spec.places import Place, shown

MAX_LENGTH = 1_000_000
DEFAULT_ACTIONS = {POSITIVE: "treat", NEGATIVE: "discharge"}
_KINDS = ("test", "chance", "rule", "action", "pathway")


@dataclass(frozen=True, eq=False)
class Act:
    action: str
    place: Place


@dataclass(frozen=True, eq=False)
class Ask:
    test: str
    routes: Mapping[str, "Pathway"]


@dataclass(frozen=True, eq=False)
class Rule:
    condition: Condition
    parallel: bool
    positive: "Pathway"
    negative: "Pathway"
    place: Place


@dataclass(frozen=True, eq=False)
class Gamble:
    label: str
    chance: Varying[str]
    then: "Pathway"
    otherwise: "Pathway"


@dataclass(frozen=True, eq=False)
class Extras:
    """A node's own `cost`, `qalys` and `with`."""

    payoff: Payoff | None
    replacements: dict[str, Value]
    then: "Pathway"


Pathway = Act | Ask | Rule | Gamble | Extras


@dataclass
class PathwayReader:
    raw: Mapping[str, object]  # the named pathways
    place: Place
    tests: TestReader
    outcomes: Outcomes
    named: dict[str, Pathway] = field(default_factory=dict)
    ambiguities: list[str] = field(default_factory=list)
    _open: list[str] = field(default_factory=list)

    def read_strategies(self, raw: object, place: Place) -> dict[str, tuple[Pathway, Place]]:
        for name in self.raw:
            self.tests.values.claim(name, "pathway", self.place / name)
        for name in self.raw:
            self._named(name, self.place / name)
        strategies: dict[str, tuple[Pathway, Place]] = {}
        length = 0
        for written, family in place.mapping(raw, "{No testing: discharge}").items():
            where, before, bodies = place / written, len(strategies), set[str]()
            for title, body in members(written, family, where):
                if title in strategies or not title.strip():
                    raise where.error(
                        f"each strategy needs a name of its own, and {title!r} is not. In a "
                        'family, show every variable in the name, as in "Scan at {c}".'
                    )
                if len(strategies) == MAX_STRATEGIES:
                    raise where.error(f"there are over {MAX_STRATEGIES:,} strategies, the limit.")
                bodies.add(text := str(body))
                length += len(text)
                where.limit(MAX_LENGTH, (length, "characters of strategies, written out,"))
                strategies[title] = self.read(f"strategies.{title}", body, where), where
            if len(strategies) - before > len(bodies):
                self.ambiguities.append(
                    f"{where}: some of this family's strategies differ only in name. `for` fills "
                    "its variables into this pathway alone; to set a value, use `with`. If they "
                    "are meant to be the same, keep one."
                )
        if not strategies:
            raise place.error("there are no strategies. Add one, such as `No testing: discharge`.")
        return strategies

    def read(self, name: str, raw: object, place: Place) -> Pathway:
        """The pathway `raw`, whose own values are named after `name`."""
        if isinstance(raw, str):
            return self._word(raw.strip(), place) or self._rule(name, {"rule": raw}, place)
        if not isinstance(raw, Mapping):
            raise place.error(
                f"expected an action, a pathway, a rule or a node, but found {shown(raw)}. "
                f"The actions are {listed(self.outcomes.actions)}."
            )
        node = place.mapping(raw, "")
        kind = next((kind for kind in _KINDS if kind in node), None)
        if kind is None:
            hint = "".join(nearest(key, _KINDS) for key in node if key not in NODE_KEYS)
            raise place.error(f"a node needs one of the keys {listed(_KINDS, 'or')}.{hint}")
        if kind == "test":
            body = self._ask(name, node, place)
        elif kind == "chance":
            body = self._gamble(name, node, place)
        elif kind == "rule":
            body = self._rule(name, node, place)
        else:
            place.only(node, [kind, *NODE_KEYS])
            body = self.read(f"{name}.{kind}", node[kind], place / kind)
        return self._with_extras(name, node, body, place)

    def _word(self, word: str, place: Place) -> Pathway | None:
        if word in self.outcomes.actions:
            return Act(word, place)
        if word in self.raw:
            return self._named(word, place)
        if word.isidentifier() and word not in self.tests.raw:
            known = [*self.outcomes.actions, *self.raw, *self.tests.raw]
            hint = nearest(word, known) or " An action needs its entry under `outcomes`."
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
            self.named[name] = self.read(name, self.raw[name], self.place / name)
            self._open.pop()
        return self.named[name]

    def _ask(self, name: str, node: dict[str, Any], place: Place) -> Pathway:
        test = self.tests.get(node["test"], place / "test")
        place.only(node, ["test", *test.all_results, *NODE_KEYS])
        if unrouted := [result for result in test.all_results if result not in node]:
            raise place.error(
                f"the result {unrouted[0]!r} of {test.name} leads nowhere. A test node routes "
                f"every result: add `{unrouted[0]}:` with an action or a pathway."
            )
        routes = {
            key: self.read(f"{name}.{key}", node[key], place / key) for key in test.all_results
        }
        return Ask(test.name, routes)

    def _gamble(self, name: str, node: dict[str, Any], place: Place) -> Pathway:
        place.every(
            [key for key in node if key not in NODE_KEYS], ["chance", "then", "else"], "key"
        )
        states = self.tests.people.states
        chance = self.tests.probability(f"{name}.chance", node["chance"], place / "chance", states)
        written = node["chance"] if isinstance(node["chance"], str | float) else "chance"
        if named := self.tests.values.values.get(str(written)):
            written = named.label or written
        then, otherwise = (self.read(f"{name}.{k}", node[k], place / k) for k in ("then", "else"))
        return Gamble(str(node.get("label", written)), chance, then, otherwise)

    def _rule(self, name: str, node: dict[str, Any], place: Place) -> Pathway:
        place.only(node, ["rule", "parallel", POSITIVE, NEGATIVE, *NODE_KEYS])
        text, parallel, where = node["rule"], node.get("parallel", False), place / "rule"
        if not isinstance(parallel, bool):
            raise (place / "parallel").error(f"write true or false, not {shown(parallel)}.")
        # A family may range over rules and whole pathways alike.
        if not isinstance(text, str) or self._word(text.strip(), where):
            if POSITIVE in node or NEGATIVE in node:
                raise where.error(
                    f"{shown(text)} is not a rule, so it is never positive or negative."
                )
            return self.read(f"{name}.rule", text, where)
        condition = parse_rule(text, self.tests.tests, where)
        routes = []
        for result, action in DEFAULT_ACTIONS.items():
            if result not in node and action not in (*self.outcomes.actions, *self.raw):
                raise place.error(
                    f"when this rule is {result} the action is `{action}`, whose outcome is "
                    f"missing. Add it under `outcomes`, or route the rule yourself: "
                    f"{{rule: {text}, {result}: ...}}."
                )
            routes.append(self.read(f"{name}.{result}", node.get(result, action), place / result))
        return Rule(condition, parallel, routes[0], routes[1], place)

    def _with_extras(self, name: str, node: dict[str, Any], body: Pathway, place: Place) -> Pathway:
        values, payoff = self.tests.values, None
        if "cost" in node or "qalys" in node:
            stage = str(node.get("label", "other steps"))
            payoff = declare_payoff(name, node, place, values, self.tests.people, stage)
        replacements = values.replacements(name, node.get("with", {}), place / "with")
        if payoff is None and not replacements:
            return body
        return Extras(payoff, replacements, body)
