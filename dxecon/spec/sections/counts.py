"""The section `counts`: events to count, of which one may be the measure of effect."""

from typing import Any, Literal

from dxecon.spec.places import HERE
from dxecon.spec.records import Part, Text, Texts, described

MAX_COUNTS = 50
KINDS = ("test", "action", "entering")


class CountSpec(Part):
    """An event: a test that is done, an action that is taken, or a move into a health state."""

    test: Texts = described("The test, or tests, to count each time that one is done.", [])
    action: Texts = described("The action, or actions, to count.", [])
    entering: Texts = described("The health state, or states, into which moves are counted.", [])
    from_: Texts = described("Count only moves from these states.", [], alias="from")
    state: Texts = described("Count tests or actions only in these true states.", [])
    label: Text = described("The events in words, in the plural. By default its name.", "")
    singular: Text = described("One event in words, as in 'per biopsy'.", "")
    better: Literal["more", "fewer"] | None = described(
        "Whether more or fewer are better. The measure of effect must say.", None
    )

    @classmethod
    def prepare(cls, fields: dict[str, Any]) -> dict[str, Any]:
        fields = super().prepare(fields)
        if sum(bool(fields.get(kind)) for kind in KINDS) != 1:
            raise HERE.error("say what is counted, with one of `test`, `action` and `entering`.")
        if fields.get("entering") and "state" in fields:
            raise (HERE / "state").error(
                "this chooses among tests and actions. For moves, give their source as `from`."
            )
        if "from" in fields and not fields.get("entering"):
            raise (HERE / "from").error(
                "this chooses among moves. For a test or an action, give its true `state`."
            )
        return fields
