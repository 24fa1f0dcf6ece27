"""The joint and verification models, as `synthesize` finds them."""

from typing import Any

from dxecon.synthesis.family import Family
from dxecon.synthesis.models.joint import meta, single, verification
from dxecon.synthesis.models.joint.counts import (
    JointOptions,
    PatternData,
    VerificationOptions,
    read_counts,
)
from dxecon.synthesis.models.joint.handover import pattern_handover
from dxecon.synthesis.models.joint.results import PatternFit
from dxecon.tables import Source


def _read(source: Source, options: JointOptions) -> PatternData:
    counts = read_counts(source, options)
    return (single if len(counts) == 1 else meta).checked(counts, options)


def _fit(counts: PatternData, options: JointOptions) -> PatternFit:
    return single.fit(counts, options) if len(counts) == 1 else meta.fit(counts, options)


def _result(*, studies: PatternData, **fields: Any) -> PatternFit:
    return (single.PairedFit if len(studies) == 1 else meta.JointFit)(studies=studies, **fields)


FAMILIES = {
    "joint": Family(
        options=JointOptions,
        methods=("bayes", "ml"),
        samplers=("auto", "nuts"),
        data=PatternData,
        result=_result,
        read=_read,
        fit=_fit,
        handover=pattern_handover,
    ),
    "verification": Family(
        options=VerificationOptions,
        methods=("bayes", "ml"),
        samplers=("auto",),
        data=PatternData,
        result=verification.VerificationFit,
        read=verification.read,
        fit=verification.fit,
        handover=pattern_handover,
    ),
}
