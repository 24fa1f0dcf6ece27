"""The cut-off models, as `synthesize` finds them."""

from dxecon.synthesis.data.studies import Studies
from dxecon.synthesis.family import Family
from dxecon.synthesis.inputs import METHODS, SAMPLERS
from dxecon.synthesis.models.cutoffs import one_test, two_tests
from dxecon.synthesis.models.cutoffs.fitting import fit_model
from dxecon.synthesis.models.cutoffs.handover import cutoff_handover, two_curves_handover
from dxecon.synthesis.models.cutoffs.result import CutoffFit
from dxecon.synthesis.models.cutoffs.two_curves import TwoCurvesFit, fit_two_curves

FAMILIES = {
    "cutoffs": Family(
        options=one_test.CutoffOptions,
        methods=("bayes", "ml"),
        samplers=("auto",),
        data=Studies,
        result=CutoffFit,
        read=one_test.read,
        fit=fit_model,
        handover=cutoff_handover,
        choices=("scale", "structure", "positive"),
        revision=4,
    ),
    "cutoff-covariate": Family(
        options=two_tests.TwoTestOptions,
        methods=tuple(METHODS),
        samplers=SAMPLERS,
        data=Studies,
        result=TwoCurvesFit,
        read=two_tests.read,
        fit=fit_two_curves,
        handover=two_curves_handover,
        choices=("scale", "structure", "positive"),
    ),
}
