"""What a model file asks of its evidence."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from dxecon.graph.evidence import Evidence
from dxecon.spec.places import Place

TARGETS = ("mean", "predictive", "population")

Choices = Mapping[str, tuple[str, bool]]  # each option's value, and whether that is the default


@dataclass(frozen=True)
class Target:
    """What the decision is about."""

    kind: str  # one of TARGETS, or "study"
    study: str | None
    place: Place

    @property
    def in_a_setting(self) -> bool:
        """Whether accuracy is that of a setting, be it one new setting or each in turn."""
        return self.kind in ("predictive", "population")


@dataclass(frozen=True)
class Request:
    """One entry of a model's `evidence`."""

    given: Mapping[str, object]
    place: Place
    description: str
    revisable: tuple[str, ...]
    revise: Callable[[Mapping[str, object], Place], Evidence]
    choices: Choices = field(default_factory=dict)

    def target(self, studies: Sequence[str] = ()) -> Target:
        """The target asked for, which may be one of these studies."""
        raw, place = self.given.get("target", "mean"), self.place / "target"
        if not isinstance(raw, Mapping):
            return Target(place.choose(raw, TARGETS, "target"), None, place)
        place.every(raw, ["study"], "key")
        if not studies:
            raise place.error("this evidence has no estimates for single studies. Use `mean`.")
        return Target("study", (place / "study").choose(str(raw["study"]), studies, "study"), place)
