"""What a check yields, and how that becomes its result."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from dxecon.display import number
from dxecon.errors import InputError, listed, plural
from dxecon.graph.streams import Array

PASS, FAIL, NOT_APPLICABLE = "pass", "fail", "does not apply"
TOLERANCE = 1e-8  # of the size of what is compared
EQUAL, AT_MOST, AT_LEAST = "", "at most ", "at least "


@dataclass(frozen=True)
class Trial:
    """Numbers that the model gave, beside those that it should have."""

    what: str
    found: ArrayLike
    expected: ArrayLike
    relation: str = EQUAL
    slack: float = 0  # any error of the method itself
    hint: str = ""  # where to look if it fails

    @cached_property
    def _worst(self) -> tuple[float, float, float]:
        found, expected = (x.ravel() for x in np.broadcast_arrays(self.found, self.expected))
        gaps: Array = found - expected
        excess = {EQUAL: np.abs(gaps), AT_MOST: gaps, AT_LEAST: -gaps}[self.relation]
        at = excess.argmax()  # the first NaN, if there is one
        allowed = self.slack + TOLERANCE * max(1, np.abs(expected).max())
        return float(found[at]), float(expected[at]), float(excess[at] - allowed)

    @property
    def holds(self) -> bool:
        return self._worst[2] <= 0

    def __str__(self) -> str:
        found, expected = (round(x, 12) for x in self._worst[:2])
        digits = 6 if self.holds or number(found, 6) != number(expected, 6) else 12
        text = (
            f"{self.what}: {number(found, digits) or 'undefined'}, expected "
            f"{self.relation}{number(expected, digits)}."
        )
        return text if self.holds else f"{text} {self.hint}".strip()


@dataclass(frozen=True)
class Untried:
    what: str
    why: str


Finding = Trial | Untried | str  # text is a figure to report, or why there is nothing to try
Findings = Iterator[Finding]


def attempt(what: str, *ways: Callable[[], Iterable[Finding]]) -> list[Finding]:
    """The findings of the first way that the model can take, or of the last as far as it went."""
    for way in ways:
        found: list[Finding] = []
        try:
            for finding in way():
                found.append(finding)  # one by one, as an error must not lose the earlier ones
        except InputError as error:
            found.append(Untried(what, str(error)))
        else:
            break
    return found


def judge(findings: Findings) -> tuple[str, str]:
    """A check's result and its figures. One that could try nothing is never a pass."""
    found = attempt("some or all of this check", lambda: findings)
    trials = [finding for finding in found if isinstance(finding, Trial)]
    remarks = list(dict.fromkeys(finding for finding in found if isinstance(finding, str)))
    if untried := [finding for finding in found if isinstance(finding, Untried)]:
        names = listed(dict.fromkeys(each.what for each in untried), most=4)
        remarks.append(f"Not tried: {names}, as the model refuses the values. {untried[0].why}")
    if not trials:
        return NOT_APPLICABLE, " ".join(remarks) or "The model has nothing to try it on."
    if broken := [trial for trial in trials if not trial.holds]:
        count = f"{len(broken):,} of {plural(len(trials), 'comparison')} went wrong."
        return FAIL, " ".join([count, *map(str, broken[:3]), *remarks])
    shown = dict.fromkeys(map(str, (trials[0], trials[-1])))
    return PASS, " ".join([f"{plural(len(trials), 'comparison')} held.", *shown, *remarks])
