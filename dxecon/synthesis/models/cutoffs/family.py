"""The cut-off model, as `synthesize` finds it."""

from dxecon.synthesis.data.studies import Studies
from dxecon.synthesis.family import Family
from dxecon.synthesis.models.cutoffs import one_test
from dxecon.synthesis.models.cutoffs.fitting import fit_model
from dxecon.synthesis.models.cutoffs.handover import cutoff_handover
from dxecon.synthesis.models.cutoffs.result import CutoffFit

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
}
