"""A network's accuracy under each target, as formulas that a decision model evaluates.

A setting is a pair of standard normal deviates for its level and a pair for each test, so tests of
one evidence rise and fall together between settings as they do between studies.
"""

from dataclasses import replace

from dxecon.graph.evidence import Assay
from dxecon.graph.streams import Array
from dxecon.synthesis.data.studies import Studies
from dxecon.synthesis.engines.links import LINKS
from dxecon.synthesis.estimates import SIDES
from dxecon.synthesis.evidence.formulas import DEVIATES, correlated_deviate, formula_names
from dxecon.synthesis.evidence.handover import Handover, LazyFit
from dxecon.synthesis.evidence.request import Target
from dxecon.synthesis.models.network.choices import NetworkOptions, choices_of, structure_of
from dxecon.synthesis.models.network.result import NetworkFit
from dxecon.synthesis.models.network.structure import NetworkStructure

NO_CURVE = "A network compares tests at their summary points. For a curve, fit the test alone."


def network_handover(
    studies: Studies, options: NetworkOptions, target: Target, fit: LazyFit[NetworkFit]
) -> Handover:
    structure, link, study = structure_of(studies, options), LINKS[options.link], target.study
    plain = replace(structure, tests=formula_names(structure.tests))
    names = dict(zip(_parameters(plain), _parameters(structure), strict=True))
    keys = {
        f"{name}.{side}": f"{test}.{side}"
        for name, test in zip(plain.tests, structure.tests, strict=True)
        for side in SIDES
    }

    def columns(fit: NetworkFit) -> dict[str, Array]:
        found = {name: fit.draws[own].to_numpy() for name, own in names.items()}
        if study:
            shrunken = fit.study_draws(study)
            found |= {name: shrunken[own].to_numpy() for name, own in keys.items()}
        return found

    deviates, shifts = (
        setting_terms(plain) if target.in_a_setting else ((), dict.fromkeys(keys, ""))
    )
    accuracies = {
        key: link.formula.format("{e}." + ".mean_".join(key.rsplit(".", 1)) + shift)
        for key, shift in shifts.items()
    }
    return Handover(
        columns=(*names, *(keys if study else ())),
        sampler=fit.sampler(columns),
        assays={
            test: Assay(f"{name}.sensitivity", f"{name}.specificity", why_no_curve=NO_CURVE)
            for name, test in zip(plain.tests, structure.tests, strict=True)
        },
        accuracies={} if study else accuracies,
        deviates=deviates,
        spreads=tuple(plain.sds),
        choices=choices_of(studies, options),
    )


def _parameters(structure: NetworkStructure) -> list[str]:
    means = [f"{test}.mean_{side}" for test in structure.tests for side in SIDES]
    return means + structure.spreads


def setting_terms(structure: NetworkStructure) -> tuple[tuple[str, ...], dict[str, str]]:
    """The deviates of a setting, and the terms that they add to each test's two means."""
    owners = [*(f"{test}." for test in structure.tests), ""]
    deviates: list[str] = []
    terms: list[tuple[str, str]] = []
    for owner, (first, second, correlation), weight in zip(
        owners, structure.slots, structure.scales, strict=True
    ):
        if not first:
            terms.append(("0", "0"))
            continue
        own = [owner + name for name in DEVIATES]
        deviates = [*deviates, *own] if owner else [*own, *deviates]  # Sobol's first are its best
        z1, z2 = (f"{{e}}.{name}" for name in own)
        mixed = correlated_deviate(correlation, owner) if correlation else z2
        scale = "" if weight == 1 else f"{float(weight)!r} * "
        terms.append((f"{scale}{{e}}.{first} * {z1}", f"{scale}{{e}}.{second} * {mixed}"))
    shifts = {}
    for at, side in enumerate(SIDES):
        *of_tests, level = (term[at] for term in terms)
        mean = f" - ({' + '.join(of_tests)}) / {len(of_tests)}" if structure.centring else ""
        for test, term in zip(structure.tests, of_tests, strict=True):
            shifts[f"{test}.{side}"] = f" + {level} + {term}{mean}"
    return tuple(deviates), shifts
