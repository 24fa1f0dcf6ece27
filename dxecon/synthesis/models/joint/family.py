"""The joint and verification models, as `synthesize` finds them."""

from typing import Any

from dxecon.synthesis.data.patterns import PatternCounts
from dxecon.synthesis.family import Family
from dxecon.synthesis.models.joint import meta, single, verification
from dxecon.synthesis.models.joint.corrections import ASSUMPTIONS
from dxecon.synthesis.models.joint.counts import JointOptions, VerificationOptions, read_counts
from dxecon.synthesis.models.joint.forms import FORMS
from dxecon.synthesis.models.joint.handover import pattern_handover
from dxecon.synthesis.models.joint.results import PatternFit
from dxecon.tables import Source


def _read(source: Source, options: JointOptions) -> PatternCounts:
    counts = read_counts(source, options)
    return (single if len(counts) == 1 else meta).checked(counts, options)


def _fit(counts: PatternCounts, options: JointOptions) -> PatternFit:
    return single.fit(counts, options) if len(counts) == 1 else meta.fit(counts, options)


def _result(*, studies: PatternCounts, **fields: Any) -> PatternFit:
    return (single.PairedFit if len(studies) == 1 else meta.JointFit)(studies=studies, **fields)


FAMILIES = {
    "joint": Family(
        options=JointOptions,
        methods=("bayes", "ml"),
        samplers=("auto", "nuts"),
        data=PatternCounts,
        result=_result,
        read=_read,
        fit=_fit,
        handover=pattern_handover,
        allowed={"form": FORMS},
    ),
    "verification": Family(
        options=VerificationOptions,
        methods=("bayes", "ml"),
        samplers=("auto",),
        data=PatternCounts,
        result=verification.VerificationFit,
        read=verification.read,
        fit=verification.fit,
        handover=pattern_handover,
        allowed={"form": ("auto", *ASSUMPTIONS)},
    ),
}
