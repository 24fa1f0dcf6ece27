"""A network's options, and the structure and priors that follow from them and the studies."""

from typing import NamedTuple

from dxecon.spec.records import Text, described, offered
from dxecon.synthesis.data.studies import Studies
from dxecon.synthesis.engines.links import LINKS
from dxecon.synthesis.engines.priors.choice import Priors, choose_priors
from dxecon.synthesis.engines.priors.defaults import (
    CONTRAST_PRIOR,
    FEW_STUDIES,
    FEW_STUDIES_SD,
    PAPER_MEAN,
    PAPER_SD,
    UNIFORM_CHANCE,
    UNIFORM_CORRELATION,
    WIDE_SD,
)
from dxecon.synthesis.estimates import SIDES
from dxecon.synthesis.inputs import Options
from dxecon.synthesis.models.network.structure import NetworkStructure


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


class NetworkOptions(Options):
    form: Text = described(
        "Which form of a network, latent class, joint or verification model.", "indirect"
    )
    structure: Text | None = None
    baseline: Text | None = described(
        "The test against which a network's contrasts are taken.", None
    )
    link: Text = described(
        "The scale on which studies differ.", "logit", json_schema_extra=offered(LINKS)
    )
    paper_priors: bool = described("Use the priors of Menten and Lesaffre.", False)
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
        usual = FEW_STUDIES_SD if informing(studies, name) <= FEW_STUDIES else WIDE_SD
        defaults[name] = PAPER_SD if options.paper_priors else usual
    defaults |= dict.fromkeys(structure.correlations, UNIFORM_CORRELATION)
    return choose_priors(options.priors, defaults)


def informing(studies: Studies, sd: str) -> int:
    """How many studies say anything of this SD."""
    test, _, name = sd.rpartition(".")
    table = studies.table
    if name.removeprefix("sd_") not in SIDES:  # of tests within a study
        table = table[table["study"].duplicated(keep=False)]
    return int((table["test"] == test).sum() if test else table["study"].nunique())
