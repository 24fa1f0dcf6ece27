"""The bivariate model's accuracy under each target, whether fitted, stored or published.

In a setting, a test's logit sensitivity is m_se + sd_se z and its logit specificity m_sp + sd_sp w,
for standard normal z and w. Its curve is the summary curve, moved to pass through that point.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dxecon.errors import listed
from dxecon.graph.distributions.joint_inputs import Sample, Sampler
from dxecon.graph.evidence import Assay
from dxecon.synthesis.estimates import SIDES
from dxecon.synthesis.evidence.formulas import (
    DEVIATES,
    FIRST_DEVIATE,
    correlated_deviate,
    slope_formula,
    summary_curve,
)
from dxecon.synthesis.evidence.handover import Handover
from dxecon.synthesis.evidence.request import Target

LOGITS = ("logit_sensitivity", "logit_specificity")
SPREADS = ("sd_sensitivity", "sd_specificity")
NO_SLOPE = f"Its slope needs {listed(SPREADS)}, which this evidence lacks."


class BivariateTest(NamedTuple):
    """One test of the evidence. The defaults are those of a test that is alone."""

    name: str = ""
    prefix: str = ""  # of the names of its values
    fpf_range: tuple[float, float] | None = None
    effects: Sequence[str] = (FIRST_DEVIATE, correlated_deviate("correlation"))  # z and w


def bivariate_handover(
    target: Target,
    tests: Sequence[BivariateTest],
    columns: Sequence[str],
    sampler: Sampler,
    deviates: tuple[str, ...] = DEVIATES,
) -> Handover:
    """`columns` has each test's parameters, or some of them, and any study's own logits."""
    needed = [test.prefix + name for test in tests for name in (*SPREADS, "correlation")]
    if target.in_a_setting and (missing := [name for name in needed if name not in columns]):
        raise target.place.error(
            f"the target `{target.kind}` needs the spread between studies. Add {listed(missing)}."
        )
    spreads = tuple(test.prefix + name for test in tests for name in SPREADS)
    has_curves = set(spreads) <= set(columns)
    accuracies, formulas, assays = {}, {}, {}
    for name, prefix, fpf_range, effects in tests:
        for side, effect in zip(SIDES, effects, strict=True):
            logit = f"{{e}}.{prefix}{'study_logit' if target.study else 'logit'}_{side}"
            shift = f" + {{e}}.{prefix}sd_{side} * {effect}" if target.in_a_setting else ""
            if prefix + side not in columns:
                accuracies[prefix + side] = f"expit({logit}{shift})"
        curve = None
        if has_curves:
            formulas[f"{prefix}slope"] = slope_formula(prefix)
            curve = summary_curve(prefix, f"{{e}}.{prefix}slope", fpf_range)
        assays[name] = Assay(f"{prefix}sensitivity", f"{prefix}specificity", curve, NO_SLOPE)
    divisors = [f"{test.prefix}sd_specificity" for test in tests]
    return Handover(
        columns=tuple(columns),
        sampler=_refusing_vertical_curves(sampler, divisors) if has_curves else sampler,
        assays=assays,
        accuracies=accuracies,
        formulas=formulas,
        deviates=deviates,
        spreads=spreads,
    )


def _refusing_vertical_curves(sampler: Sampler, divisors: Sequence[str]) -> Sampler:
    """The same draws, with no curve if one of these SDs of specificity is 0 in any of them.

    The slope is then infinite, and the formula would give a sensitivity of exactly 0 or 1.
    """

    def sample(draws: int, seed: int, name: str) -> Sample:
        found = sampler(draws, seed, name)
        vertical = np.any([found.columns[sd] == 0 for sd in divisors], axis=0)
        if found.why_no_curve or not vertical.any():
            return found
        some = "" if vertical.all() else f" in {vertical.sum():,} of {vertical.size:,} draws"
        why = (
            f"the SD of specificity is 0{some}, so the summary curve has no slope. For a curve, "
            "fit the studies by `bayes`."
        )
        return replace(found, why_no_curve=why)

    return sample
