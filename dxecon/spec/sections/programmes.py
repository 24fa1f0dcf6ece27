"""The section `programmes`."""

from collections.abc import Mapping
from numbers import Real
from typing import Annotated, Any

from pydantic import BeforeValidator

from dxecon.spec.places import HERE
from dxecon.spec.records import Part, Text, as_list, described
from dxecon.spec.sections.by import VaryingCost, VaryingValue
from dxecon.spec.sections.pathways import PathwaySpec
from dxecon.spec.sections.values import ValueSpec
from dxecon.spec.shapes import AnyText, Named, Omittable, blank_is_empty, such_as

NO_TRACK = "none"


class TrackSpec(Part):
    """Whom a programme invites when, and to what. Ages and intervals are in years."""

    pathway: PathwaySpec = described("What happens in each round.")
    every: Omittable[ValueSpec] = described("The years from one round to the next.", None)
    from_: Omittable[ValueSpec] = described("The least age of a round.", None, alias="from")
    to: Omittable[ValueSpec] = described("The greatest age of a round.", None)
    ages: Omittable[Annotated[list[ValueSpec], BeforeValidator(as_list)]] = described(
        "The age of each round, in place of every, from and to.", None
    )

    @classmethod
    def prepare(cls, fields: dict[str, Any]) -> dict[str, Any]:
        super().prepare(fields)
        if "ages" in fields and (others := [k for k in ("every", "from", "to") if k in fields]):
            raise (HERE / others[0]).error(f"give either `ages` or `{others[0]}`, not both.")
        if "ages" not in fields and "every" not in fields:
            raise HERE.error("say when its rounds are: `every: 2`, or `ages: [60, 65, 70]`.")
        first, last = fields.get("from"), fields.get("to")
        if isinstance(first, Real) and isinstance(last, Real) and last < first:
            raise (HERE / "to").error(f"{last} is below `from`, {first}, so there is no round.")
        return fields


class ActionSpec(Part):
    """What an action of a round does."""

    move: Annotated[dict[str, AnyText], such_as("{early: treated}")] = described(
        "For each true state, the Markov state to which its people are moved.", {}
    )
    cost: Omittable[VaryingCost] = described("Paid at the round.", None)
    qalys: Omittable[VaryingValue] = described("Counted at the round.", None)
    track: Text = described("The track of the next round, or none. By default the same.", "")

    @classmethod
    def prepare(cls, fields: dict[str, Any]) -> dict[str, Any]:
        super().prepare(fields)
        if fields.get("track", "") in (None, False):
            raise (HERE / "track").error(f"name a track, or write `{NO_TRACK}` to leave.")
        moves = fields.get("move")
        for state, target in moves.items() if isinstance(moves, Mapping) else ():
            if isinstance(target, Mapping):
                raise (HERE / "move" / state).error(
                    "an action moves everyone in a state to one other. To move only some, end "
                    "the pathway in a `chance` node that has an action on each side."
                )
        return fields


class ProgrammeSpec(Part):
    """Rounds of a pathway, while people go through a Markov model."""

    markov: Text = described("The natural history. It needs a state named after each true state.")
    tracks: Named[TrackSpec] = described("Everyone starts on the first.", {})
    actions: Named[Annotated[ActionSpec, BeforeValidator(blank_is_empty)]] = described(
        "What each ending of a round's pathway does.", {}
    )
    label: Text = described("The name to display.", "")
