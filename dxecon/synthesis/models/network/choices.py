"""A network's options, and the structure and priors that follow from them and the studies."""

from collections.abc import Mapping
from typing import NamedTuple

from dxecon.spec.records import Text
from dxecon.synthesis.data.studies import Studies
from dxecon.synthesis.engines.priors.choice import Priors, choose_priors
from dxecon.synthesis.engines.priors.reading import FEW_STUDIES, FEW_STUDIES_SD
from dxecon.synthesis.inputs import Options
from dxecon.synthesis.models.network.structure import SIDES, NetworkStructure


class Form(NamedTuple):
    title: str
    kind: str  # of NetworkStructure
    structures: tuple[str, ...]  # the default first


FORMS = {
    "separate": Form("Separate fits (Model 1)", "separate", ("block", "diagonal")),
    "direct": Form("Direct comparisons (Model 2)", "contrast", ("block", "diagonal")),
    "indirect": Form("Network (Model 3)", "contrast", ("exchangeable", "diagonal", "block")),
    "arm": Form("Arm-based network", "arm", ("exchangeable", "diagonal", "block")),
}
CONTRAST_PRIOR = "normal(0, 10)"
CORRELATION_PRIOR = "uniform(-1, 1)"
# Under each link a mean's default is the prior that makes its chance uniform.
UNIFORM_CHANCE = "beta(1, 1)"
DEFAULT_SD = "uniform(0, 5)"
# The paper gives no bounds for its uniform SDs.
PAPER_MEAN, PAPER_SD = "normal(0, 1.69)", "uniform(0, 2)"


class NetworkOptions(Options):
    form: Text = "indirect"
    structure: Text | None = None
    baseline: Text | None = None
    link: Text = "logit"
    paper_priors: bool = False
    reference: Text | None = None
    complete_only: bool = False


def structure_of(studies: Studies, options: NetworkOptions) -> NetworkStructure:
    shape, baseline = studies.details["structure"], studies.details["baseline"]
    return NetworkStructure(
        studies.tests, FORMS[options.form].kind, shape, studies.tests.index(baseline)
    )


def choices_of(studies: Studies, options: NetworkOptions) -> dict[str, tuple[str, bool]]:
    """Each choice that moves the result, with whether it was left at its default."""
    choices = {
        "form": (options.form, not options.given("form")),
        "structure": (studies.details["structure"], options.structure is None),
        "baseline": (studies.details["baseline"], options.baseline is None),
        "link": (options.link, not options.given("link")),
    }
    if FORMS[options.form].kind != "contrast":
        del choices["baseline"]
    return choices


def priors_of(studies: Studies, options: NetworkOptions) -> Priors:
    structure = structure_of(studies, options)
    mean = PAPER_MEAN if options.paper_priors else UNIFORM_CHANCE
    by_contrasts = structure.kind == "contrast"
    defaults: dict[str, str | None] = {f"mean_{side}": mean for side in SIDES if by_contrasts}
    for at, test in enumerate(structure.tests):
        for side in SIDES:
            defaults[f"{test}.mean_{side}"] = None if by_contrasts else mean
            if by_contrasts and at != structure.baseline:
                defaults[f"{test}.contrast_{side}"] = CONTRAST_PRIOR
    for name in structure.sds:
        usual = FEW_STUDIES_SD if informing(studies, name) <= FEW_STUDIES else DEFAULT_SD
        defaults[name] = PAPER_SD if options.paper_priors else usual
    defaults |= dict.fromkeys(structure.correlations, CORRELATION_PRIOR)
    return choose_with_means(options.priors, defaults)


def choose_with_means(given: Mapping[str, str], defaults: Mapping[str, str | None]) -> Priors:
    """`choose_priors`, with the two rules for means that latent class models share.

    The default UNIFORM_CHANCE is on a mean's chance. A prior for one test's mean places the whole
    network, so the default for the mean over tests then goes.
    """
    priors = choose_priors(given, defaults)
    for name in priors.keys() - priors.given:
        if priors[name].text == UNIFORM_CHANCE and name.rpartition(".")[2].startswith("mean_"):
            priors[name] = priors[name]._replace(of_chance=True)
    for level in {f"mean_{side}" for side in SIDES} - priors.given:
        if any(name.endswith(f".{level}") for name in priors):
            priors.pop(level, None)
    return priors


def informing(studies: Studies, sd: str) -> int:
    """How many studies say anything of this SD."""
    test, _, name = sd.rpartition(".")
    table = studies.table
    if name.removeprefix("sd_") not in SIDES:  # of tests within a study
        table = table[table["study"].duplicated(keep=False)]
    return int((table["test"] == test).sum() if test else table["study"].nunique())
