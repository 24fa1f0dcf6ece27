"""What a fit says of how its estimation went, whichever engine made it."""

from collections.abc import Sequence
from typing import NotRequired, TypedDict

import pandas as pd


class Verdict(TypedDict):
    """The fields of a `Fit` that its engine decides."""

    passed: bool
    notes: tuple[str, ...]
    sampler: NotRequired[str]
    chains: NotRequired[int]
    diagnostics: NotRequired[pd.DataFrame]


def verdict(faults: Sequence[str], notes: Sequence[str], advice: str = "") -> Verdict:
    """A fit fails by any of `faults`, each a clause. They come first, with `advice` on them."""
    failure = f"The fit failed its diagnostics: {'; '.join(faults)}. {advice}".rstrip()
    return {"passed": not faults, "notes": (failure, *notes) if faults else tuple(notes)}
