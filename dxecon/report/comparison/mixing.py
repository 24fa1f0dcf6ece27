"""A model between two others: the first, with some of the changes that lead to the second."""

from collections.abc import Collection
from typing import Any

from dxecon.decision.model import Model, model_of
from dxecon.decision.planning.plans import WRITTEN_YEAR
from dxecon.report.comparison.changes import (
    ABSENT,
    ASIDE,
    FILES,
    ORDER,
    REPLACED,
    Change,
    Keys,
    is_planned,
    is_whole,
    side_of,
)
from dxecon.spec.model import read_spec
from dxecon.spec.places import Origin, Place
from dxecon.store.runs.archive import fits_needed
from dxecon.synthesis.evidence.entries import read_evidence


class Mixer:
    """Makes models that lie between two others, on the fits that those two hold."""

    def __init__(self, first: Model, second: Model) -> None:
        self.first, self.second = side_of(first), side_of(second)
        self.fits = {
            key: evidence.sampler(*run).fit
            for model in (first, second)
            for whose, evidence, key, run in fits_needed(model)
            if whose[0] == "evidence"
        }
        for calibration in (first.structure.calibration, second.structure.calibration):
            if calibration and calibration.priors:
                self.fits[calibration.posterior.key] = calibration.posterior

    def model(self, changes: Collection[Change]) -> Model:
        """The first model with just these changes made."""
        applied = {change.keys for change in changes}
        first, second = self.first, self.second
        old, new = (
            {key: part for key, part in side.tree.items() if key not in (*ASIDE, REPLACED)}
            for side in (first, second)
        )
        sections = _mixed((), old, new, applied)
        files = second.tree[FILES] | sections.pop(FILES)
        root = Place(Origin("the model between the runs", files=files, sealed=True, fits=self.fits))
        sections["evidence"] = {
            name: read_evidence(options, root / "evidence" / name)
            for name, options in sections["evidence"].items()
        }
        if any(is_planned(side.model, WRITTEN_YEAR) for side in (first, second)):
            # A parameter may read the year of the budget, which is left out here.
            sections["parameters"] = {WRITTEN_YEAR: 1} | sections.get("parameters", {})
        replaced = [
            own
            for side in (first, second)
            for name, own in side.replaced
            if ((REPLACED, name) in applied) == (side is second)
            and not is_planned(side.model, name)
        ]
        return model_of(read_spec(sections, root), root, replaced)


def _mixed(keys: Keys, old: Any, new: Any, applied: set[Keys]) -> Any:
    if is_whole(keys, old) or is_whole(keys, new):
        return new if keys in applied else old
    lead, other = (new, old) if (*keys, ORDER) in applied else (old, new)
    order = list(lead)
    for previous, key in zip([None, *other], other, strict=False):
        if key not in lead:  # it goes where its own model has it
            order.insert(0 if previous is None else order.index(previous) + 1, key)
    parts = {
        key: _mixed((*keys, key), old.get(key, ABSENT), new.get(key, ABSENT), applied)
        for key in order
    }
    return {key: part for key, part in parts.items() if part is not ABSENT}
