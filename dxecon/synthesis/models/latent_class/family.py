"""The latent class model, as `synthesize` finds it."""

from dxecon.synthesis.engines.links import LINKS
from dxecon.synthesis.family import Family
from dxecon.synthesis.inputs import stream_of
from dxecon.synthesis.models.latent_class.bayes.fitting import fit_by_bayes
from dxecon.synthesis.models.latent_class.data import LatentClassData, read
from dxecon.synthesis.models.latent_class.handover import latent_class_handover
from dxecon.synthesis.models.latent_class.identify import identify
from dxecon.synthesis.models.latent_class.ml import fit_by_likelihood
from dxecon.synthesis.models.latent_class.options import (
    DEPENDENCES,
    FORMS,
    PREVALENCES,
    LatentClassOptions,
    design_of,
)
from dxecon.synthesis.models.latent_class.result import LatentClassFit
from dxecon.synthesis.models.network.structure import STRUCTURES


def fit_classes(data: LatentClassData, options: LatentClassOptions) -> LatentClassFit:
    design = design_of(data.tests, options)
    counts = repr(data.table.iloc[:, 1:].to_numpy().tolist())
    rng = stream_of(options.fit_seed, "classes", counts.encode())
    method = fit_by_bayes if options.method == "bayes" else fit_by_likelihood
    return method(data, design, options, identify(design, data.cells), rng)


FAMILIES = {
    "latent-class": Family(
        options=LatentClassOptions,
        methods=("bayes", "ml"),
        samplers=("auto", "nuts"),
        data=LatentClassData,
        result=LatentClassFit,
        read=read,
        fit=fit_classes,
        handover=latent_class_handover,
        allowed={
            "form": FORMS,
            "dependence": DEPENDENCES,
            "link": LINKS,
            "prevalences": PREVALENCES,
            "structure": STRUCTURES,
        },
        revision=4,
    )
}
