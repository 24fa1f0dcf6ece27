"""The sections `pathways` and `strategies`."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import ConfigDict
from typing_extensions import TypeAliasType

from dxecon.errors import listed, nearest
from dxecon.spec.places import HERE, Place, shown
from dxecon.spec.records import Part, Texts, described, parse_as
from dxecon.spec.sections.by import VaryingCost, VaryingValue
from dxecon.spec.sections.values import PROPORTION, Replacements, ValueSpec
from dxecon.spec.shapes import (
    IS_MAPPING,
    AnyText,
    Deferred,
    FirstThat,
    Leaf,
    Omittable,
    Switch,
    TableSource,
    has,
)

# A node is of the first kind that it has as a key.
KINDS = ("test", "chance", "rule", "action", "pathway", "programme", "probability_at_least")


class Node(Part):
    """The keys that a node of any kind may have."""

    cost: Omittable[VaryingCost] = described("Paid whenever this node is reached.", None)
    qalys: Omittable[VaryingValue] = described("Counted whenever this node is reached.", None)
    with_: Replacements = described(
        "Values that are replaced for everything below this node.", {}, alias="with"
    )
    label: Omittable[AnyText] = described("The name to display.", None)


NODE_KEYS = tuple(Node.names())


class TestNode(Node):
    """A test, with a pathway under each of its results."""

    __test__ = False  # its name would make pytest collect it
    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, "PathwaySpec"]

    test: AnyText = described("The test to do. Give a pathway under each of its results.")

    @property
    def routes(self) -> Mapping[str, "PathwaySpec"]:
        """The pathway after each result."""
        return self.__pydantic_extra__

    @classmethod
    def prepare(cls, fields: dict[str, Any]) -> dict[str, Any]:
        for name, raw in fields.items():
            may_be_route = isinstance(raw, str) or _IS_NODE.holds(raw)
            if name not in cls.names() and not may_be_route and (hint := nearest(name, NODE_KEYS)):
                raise (HERE / name).error(f"unknown key {name!r}.{hint}")
        return fields


class ChanceNode(Node):
    """One pathway with some chance, and otherwise another."""

    chance: VaryingValue = described(
        "The probability of taking then.", json_schema_extra=PROPORTION
    )
    then: "PathwaySpec" = described("What happens with that chance.")
    else_: "PathwaySpec" = described("What happens otherwise.", alias="else")

    @classmethod
    def prepare(cls, fields: dict[str, Any]) -> dict[str, Any]:
        HERE.every(
            [key for key in fields if key not in NODE_KEYS], ["chance", "then", "else"], "key"
        )
        return fields


class RuleNode(Node):
    """Tests that together are positive or negative."""

    rule: "PathwaySpec" = described("Tests joined by not, and, or, at_least or majority.")
    parallel: Switch = described("Do and pay for every test, even once the rule is decided.", False)
    positive: Omittable["PathwaySpec"] = described(
        "What follows if the rule is true. By default treat.", None
    )
    negative: Omittable["PathwaySpec"] = described(
        "What follows if it is false. By default discharge.", None
    )


class ActionNode(Node):
    """An action, with a cost, a label or a `with`."""

    action: "PathwaySpec" = described("An action that outcomes declares.")


class PathwayNode(Node):
    """A named pathway, with a cost, a label or a `with`."""

    pathway: "PathwaySpec" = described("A named pathway.")


class ProgrammeNode(Node):
    """The end of a pathway, at which people enter a programme."""

    programme: AnyText = described("A programme, which follows people from here on.")


class ProbabilityNode(Node):
    """One pathway if the probability of disease, given all so far, is high enough."""

    probability_at_least: ValueSpec = described(
        "The least probability at which then is taken.", json_schema_extra=PROPORTION
    )
    then: "PathwaySpec" = described("What happens at that probability or above.")
    else_: "PathwaySpec" = described("What happens below it.", alias="else")
    of: Texts = described("The true states that are meant. By default, the diseased.", [])

    @classmethod
    def prepare(cls, fields: dict[str, Any]) -> dict[str, Any]:
        super().prepare(fields)
        own = [key for key in fields if key not in (*NODE_KEYS, "of")]
        HERE.every(own, ["probability_at_least", "then", "else"], "key")
        return fields


def _words(raw: object) -> str:
    if isinstance(raw, Mapping):
        hint = "".join(nearest(str(key), KINDS) for key in raw if key not in NODE_KEYS)
        raise ValueError(f"a node needs one of the keys {listed(KINDS, 'or')}.{hint}")
    if not isinstance(raw, str):
        raise ValueError(
            f"expected an action, a pathway, a rule or a node, but found {shown(raw)}. "
            "The actions are those under `outcomes`."
        )
    return raw


_IS_NODE = has(*KINDS)
Words = Annotated[str, Leaf(_words, {"type": "string"})]  # an action, a pathway's name or a rule
PathwaySpec = TypeAliasType(
    "PathwaySpec",
    Annotated[
        TestNode
        | ChanceNode
        | RuleNode
        | ActionNode
        | PathwayNode
        | ProgrammeNode
        | ProbabilityNode
        | Words,
        FirstThat(*map(has, KINDS)),
    ],
)


def parse_pathway(raw: object, place: Place) -> PathwaySpec:
    """Check a member of a `Family`, once its variables are filled in."""
    return parse_as(PathwaySpec, raw, place)


class Family(Part):
    """One written strategy that stands for many.

    A variable may stand for any part of it, so it is a pathway only once they are filled in.
    """

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Deferred]

    for_: Annotated[dict[AnyText, Deferred] | TableSource, FirstThat(IS_MAPPING)] = described(
        "On a strategy: lists of values, or a file of rows, each of which makes a strategy.",
        alias="for",
    )

    @property
    def template(self) -> Mapping[str, object]:
        """All but its `for`."""
        return self.__pydantic_extra__


StrategySpec = Annotated[Family | PathwaySpec, FirstThat(has("for"))]
