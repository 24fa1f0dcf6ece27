"""Latent class models: the accuracy of tests when no reference standard can be trusted."""

import hashlib

from dxecon.synthesis.classes.bayes import fit_by_bayes
from dxecon.synthesis.classes.data import Results, read
from dxecon.synthesis.classes.fit import ClassFit
from dxecon.synthesis.classes.handover import class_evidence
from dxecon.synthesis.classes.identify import identify
from dxecon.synthesis.classes.ml import fit_by_likelihood
from dxecon.synthesis.classes.options import ClassOptions, design_of
from dxecon.synthesis.family import Family
from dxecon.values.streams import stream


def fit_classes(data: Results, options: ClassOptions) -> ClassFit:
    design = design_of(data.tests, options)
    # Named after the counts, so that fits of different data are independent under one seed.
    counts = repr(data.table.iloc[:, 1:].to_numpy().tolist())
    rng = stream(options.fit_seed, f"classes {hashlib.sha256(counts.encode()).hexdigest()}")
    method = fit_by_bayes if options.method == "bayes" else fit_by_likelihood
    return method(data, design, options, identify(design, data.cells), rng)


FAMILIES = {
    "latent-class": Family(
        options=ClassOptions,
        methods=("bayes", "ml"),
        samplers=("auto", "nuts"),
        data=Results,
        result=ClassFit,
        read=read,
        fit=fit_classes,
        evidence=class_evidence,
        revision=3,
    )
}
