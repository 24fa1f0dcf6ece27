"""Meta-analysis of diagnostic accuracy: from study counts to correlated draws."""

from dxecon.synthesis.api import load_fit, synthesize
from dxecon.synthesis.evidence.entries import make_evidence
from dxecon.synthesis.fit import Fit
from dxecon.synthesis.models.bivariate.moses_littenberg import moses_littenberg
from dxecon.synthesis.models.joint.paired_study import paired_study
from dxecon.synthesis.models.network.side_by_side import compare_fits

__all__ = [
    "Fit",
    "compare_fits",
    "load_fit",
    "make_evidence",
    "moses_littenberg",
    "paired_study",
    "synthesize",
]
