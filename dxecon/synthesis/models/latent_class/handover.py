"""A latent class fit as evidence: accuracy, prevalence and any joint distribution."""

from dataclasses import replace
from functools import partial

import numpy as np
import scipy

from dxecon.graph.distributions.joint_inputs import Sample, Sampler
from dxecon.graph.evidence import Assay, Patterns
from dxecon.graph.streams import Array
from dxecon.special import expit, logit
from dxecon.synthesis.data.pattern_cells import BINARY
from dxecon.synthesis.engines.links import LINKS
from dxecon.synthesis.estimates import SIDES
from dxecon.synthesis.evidence.formulas import formula_names, slope_formula, summary_curve
from dxecon.synthesis.evidence.handover import Handover, LazyFit, with_new_setting
from dxecon.synthesis.evidence.request import Target
from dxecon.synthesis.models.joint.results import cell_names
from dxecon.synthesis.models.latent_class.data import LatentClassData
from dxecon.synthesis.models.latent_class.design import Design
from dxecon.synthesis.models.latent_class.options import LatentClassOptions, design_of, structure_of
from dxecon.synthesis.models.latent_class.quantities import joint
from dxecon.synthesis.models.latent_class.result import LatentClassFit
from dxecon.synthesis.models.network.handover import setting_terms
from dxecon.synthesis.models.network.structure import NetworkStructure

MOST_JOINED = 7  # tests in the joint distribution, each of which doubles its columns
NO_CURVE = (
    "A latent class fit has a curve only in the form `hierarchical` with the logit link, and for a "
    "test with nothing fixed."
)


def latent_class_handover(
    data: LatentClassData, options: LatentClassOptions, target: Target, fit: LazyFit[LatentClassFit]
) -> Handover:
    design = design_of(data.tests, options)
    structure, names = structure_of(design, len(data), options), formula_names(data.tests)
    study, in_a_setting = target.study, target.in_a_setting
    if in_a_setting and not structure:
        raise target.place.error(
            f"the target `{target.kind}` needs the spread between studies, which the form `common` "
            "lacks. Use `mean` or, with several studies, the form `hierarchical`."
        )
    keys = [f"{name}.{side}" for name in names for side in SIDES]
    parameters: dict[str, str] = {}  # the fit's columns, under the names that formulas use
    deviates: tuple[str, ...] = ()
    accuracies: dict[str, str] = {}
    if structure:
        plain = replace(structure, tests=tuple(names[at] for at in design.estimated))
        parameters = dict(zip(plain.spreads, structure.spreads, strict=True))
        if in_a_setting:
            deviates, shifts = setting_terms(plain)
            for at in np.flatnonzero(np.isnan(design.fixed_accuracy.ravel())):
                owner, side = design.owners[at // 2], SIDES[at % 2]
                mean = f"{names[owner]}.mean_{side}"
                parameters[mean] = f"{data.tests[owner]}.mean_{side}"
                scaled = f"{{e}}.{mean}{shifts[f'{names[owner]}.{side}']}"
                accuracies[keys[at]] = LINKS[options.link].formula.format(scaled)

    joined = _joined(design)
    results = {data.tests[at]: BINARY for at in joined}
    cells = cell_names(results) if joined else {}
    pooled = options.prevalences == "pooled"
    has_prevalence = bool(study) or len(data) == 1 or pooled

    def columns(fit: LatentClassFit) -> dict[str, Array]:
        table, prevalence = _in_study(fit, study)
        found = dict(zip(keys, table.reshape(-1, table.shape[-1]), strict=False))
        # A fixed side has no SD, which is to say that it is 0.
        own = fit.draws.reindex(columns=list(parameters.values()), fill_value=0.0)
        found |= dict(zip(parameters, own.to_numpy().T, strict=True))
        if joined:
            chances = joint(design, table, joined)
            for state, named in enumerate(cells.values()):
                found |= dict(zip(named, chances[:, state], strict=True))
        found |= {"prevalence": prevalence} if prevalence is not None else {}
        if pooled and in_a_setting:
            found["sd_prevalence"] = fit.draws["sd_prevalence"].to_numpy()
        return {name: values for name, values in found.items() if name not in accuracies}

    given = [key for key in keys if key not in accuracies]
    given += ["prevalence"] if has_prevalence else []
    given += [*parameters, *(cell for own in cells.values() for cell in own)]
    sampler = fit.sampler(columns)
    if pooled and in_a_setting:
        sampler = _with_prevalence_of(target.kind, sampler)
    assay = partial(_assay, design, structure, options, names)
    return Handover(
        columns=tuple(given),
        sampler=sampler,
        assays={test: assay(at) for at, test in enumerate(data.tests)},
        accuracies=accuracies,
        deviates=deviates,
        spreads=tuple(plain.sds) if structure else (),
        patterns=Patterns(results, cells) if joined else None,
        choices=_choices(design, structure, options.form_for(len(data)), options),
    )


def _with_prevalence_of(target: str, sampler: Sampler) -> Sampler:
    """A new setting's prevalence, or the mean over settings, in place of the median study's.

    A setting's is expit(logit(median) + sd z). The model makes z independent of the effects on
    accuracy, so the mean of prevalence times accuracy is the product of their means.
    """
    source = with_new_setting(sampler, ("setting_prevalence",))

    def sample(draws: int, seed: int, name: str) -> Sample:
        found = source(draws, seed, name)
        columns = dict(found.columns)
        centre = logit(columns["prevalence"])
        sd, new = columns.pop("sd_prevalence"), columns.pop("setting_prevalence")
        if target == "predictive":
            prevalence = expit(centre + sd * new)
        else:
            prevalence, _ = scipy.integrate.quad_vec(
                lambda z: expit(centre + sd * z) * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi), -8, 8
            )
        return replace(found, columns=columns | {"prevalence": prevalence})

    return sample


def _joined(design: Design) -> list[int]:
    """The tests of the joint distribution: all if they are few, or else those with dependence."""
    if not design.terms:
        return []
    choices = (list(range(len(design.tests))), design.dependence.tests)
    return next((tests for tests in choices if len(tests) <= MOST_JOINED), [])


def _in_study(fit: LatentClassFit, study: str | None) -> tuple[Array, Array | None]:
    """The design's table as (row, state, draw), and any prevalence: a study's, or the summary's."""
    design, draws = fit.design, fit.draws
    table = draws[[design.name(at) for at in range(len(design.keys))]].to_numpy(copy=True).T
    prevalence = draws["prevalence"].to_numpy() if "prevalence" in draws else None
    if study:
        at, size = fit.studies.names.index(study), 2 * len(design.tests)
        prevalence = fit.study_prevalence.iloc[:, at].to_numpy()
        if fit.study_accuracy is not None:
            table[:size] = fit.study_accuracy.iloc[:, at * size : (at + 1) * size].to_numpy().T
    return table.reshape(-1, 2, len(draws)), prevalence


def _assay(
    design: Design,
    structure: NetworkStructure | None,
    options: LatentClassOptions,
    names: tuple[str, ...],
    test: int,
) -> Assay:
    curve = None
    separate = structure is not None and structure.kind == "separate"
    if separate and options.link == "logit" and np.isnan(design.fixed_accuracy[test]).all():
        prefix = f"{names[design.owners[test]]}."
        curve = summary_curve(prefix, slope_formula(prefix))
    return Assay(f"{names[test]}.sensitivity", f"{names[test]}.specificity", curve, NO_CURVE)


def _choices(
    design: Design, structure: NetworkStructure | None, form: str, options: LatentClassOptions
) -> dict[str, tuple[str, bool]]:
    kind = "a random effect" if design.dependence.group else "a covariance"
    dependence = f"{kind} for {'; '.join(design.terms)}" if design.terms else "none"
    found = {"form": (form, not options.form), "dependence": (dependence, not design.terms)}
    for key in ("link", "prevalences") if structure else ():
        found[key] = (getattr(options, key), not options.given(key))
    if structure and structure.kind == "contrast":
        found["structure"] = (structure.shape, not options.structure)
        found["baseline"] = (structure.tests[structure.baseline], not options.baseline)
    return found
