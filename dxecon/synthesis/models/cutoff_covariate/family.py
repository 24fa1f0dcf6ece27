"""The model of two tests at many cut-offs, as `synthesize` finds it."""

from dxecon.synthesis.data.studies import Studies
from dxecon.synthesis.family import Family
from dxecon.synthesis.inputs import METHODS, SAMPLERS
from dxecon.synthesis.models.cutoff_covariate import design
from dxecon.synthesis.models.cutoff_covariate.handover import two_curves_handover
from dxecon.synthesis.models.cutoff_covariate.result import TwoCurvesFit, fit_two_curves

FAMILIES = {
    "cutoff-covariate": Family(
        options=design.TwoTestOptions,
        methods=tuple(METHODS),
        samplers=SAMPLERS,
        data=Studies,
        result=TwoCurvesFit,
        read=design.read,
        fit=fit_two_curves,
        handover=two_curves_handover,
        choices=("scale", "structure", "positive"),
    ),
}
