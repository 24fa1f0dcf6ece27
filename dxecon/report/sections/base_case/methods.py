"""Every choice that moves a result, marked if it was a default, and the run's provenance."""

from collections.abc import Mapping

import pandas as pd

from dxecon.decision.costing.discounting import exceptions
from dxecon.decision.costing.perspectives import base_perspective
from dxecon.decision.markov.trace import CONTINUOUS
from dxecon.decision.model import Model
from dxecon.decision.validity.cohort_uses import countings
from dxecon.display import money, number, percent
from dxecon.errors import listed
from dxecon.files import File
from dxecon.psa.run import PSA, Run
from dxecon.psa.sensitivity.prevalence import prevalence_grid
from dxecon.report.document import Document
from dxecon.report.sections.base_case.costing import prices
from dxecon.report.sections.base_case.model import changes
from dxecon.report.sections.base_case.reference_case import from_preset, reference_case
from dxecon.report.sections.base_case.screening import pairs_in_rounds, programmes_used
from dxecon.report.sections.evidence import fits_of
from dxecon.report.sections.phrases import and_traits, is_certain
from dxecon.store.runs.provenance import files_read, fingerprint, versions

Choice = tuple[str, str, bool]  # what, its value, and whether that is the default
_PRESETS = {
    "wtp": "Willingness to pay",
    "currency": "Currency",
    "costs": "Discount rate: Costs",
}


def methods(document: Document, psa: PSA) -> None:
    document.section("Settings, defaults and sources")
    settings = psa.model.structure.settings if isinstance(psa, Run) else None

    def default(key: str) -> bool:
        return not settings.given(key) if settings else key in psa.simulation.defaults

    thresholds = listed(money(wtp, psa.currency) for wtp in psa.wtp)
    effect = "None: a cost comparison" if psa.effect.is_none else psa.effect.heading
    choices: list[Choice] = [] if psa.effect.is_qalys else [("Measure of effect", effect, False)]
    choices += [] if psa.effect.is_none else [("Willingness to pay", thresholds, default("wtp"))]
    choices += [
        ("Currency", psa.currency, default("currency")),
        ("Comparator", psa.comparator, default("comparator")),
    ]
    if isinstance(psa, Run):
        choices += _of_model(psa)
    presets = _PRESETS | {"qalys": f"Discount rate: {psa.effect.heading}"}
    preset = {presets[key] for key in from_preset(psa)} if isinstance(psa, Run) else set()
    rows = [
        (what, value, "preset" if what in preset else "default" if is_default else "chosen")
        for what, value, is_default in choices
    ]
    document.table(
        "Settings and defaults.", pd.DataFrame(rows, columns=["setting", "value", "status"])
    )
    if isinstance(psa, Run):
        document.text(*_discounting(psa))
        prices(document, psa)
        replaced(document, psa.model)
        reference_case(document, psa)
    document.heading("Files and versions")
    files_table(document, files_read(psa))
    document.text(
        f"Made with {listed(f'{name} {number}' for name, number in versions(psa).items())}."
    )


def _discounting(run: Run) -> list[str]:
    amounts = run.effect.beside()
    if programmes_used(run.model.structure):
        sentences = [
            f"Of {amounts}, the discount rates act on those of Markov models and of rounds. "
            "Any other is taken to be discounted already."
        ]
    elif run.model.structure.cohorts:
        sentences = [
            f"Of {amounts}, the discount rates act on those of cohorts. Any other is "
            "taken to be discounted already."
        ]
    else:
        sentences = [f"The model has no cohort, so {amounts} are taken as already discounted."]
    sentences += exceptions(run.model.structure)
    if run.simulation.population:
        sentences.append(
            "The number of people whom the decision affects is discounted at the rate for costs."
        )
    return sentences


def replaced(document: Document, model: Model) -> None:
    document.bullets(
        changes(model, "Replaced for this run", {name: value}) for name, value, _ in model.replaced
    )


def files_table(document: Document, files: Mapping[str, File]) -> None:
    rows = [(name, fingerprint(file)) for name, file in files.items()]
    document.table("Files read.", pd.DataFrame(rows, columns=["file", "SHA-256"]))


def _of_model(run: Run) -> list[Choice]:
    structure = run.model.structure
    settings, people, given = structure.settings, structure.people, structure.settings.given
    labels, draws = structure.labels, f"{settings.draws:,}"
    if is_certain(run):
        draws += ", of which one was made, as nothing is uncertain"
    choices: list[Choice] = [
        ("Draws", draws, not given("draws")),
        ("Seed", str(settings.seed), not given("seed")),
        ("States that count as diseased", listed(people.diseased), not given("diseased")),
    ]
    if structure.positive or not programmes_used(structure):
        positive = listed(structure.positive)
        choices.append(("Actions that count as positive", positive, not given("positive")))
    if base := base_perspective(settings):
        choices.append(("Perspective", base, not given("perspective")))
    if settings.price_year:
        choices.append(("Price year", settings.price_year, False))
    if people.has_prevalence:
        grid = prevalence_grid(run.evaluation)
        span = f"{len(grid)} points from {grid[0]:g} to {grid[-1]:g}"
        choices.append(("Prevalence grid", span, not given("prevalence_grid")))
    if any(test.movable for test in structure.tests.values()):
        loss = f"{money(settings.acceptable_loss, run.currency)} per person"
        choices.append(("Acceptable loss", loss, not given("acceptable_loss")))
    discounted = {
        "costs": structure.cohorts or run.simulation.population,
        "qalys": structure.cohorts and not run.effect.is_none,
    }
    for part in filter(discounted.get, discounted):
        rate = f"{percent(getattr(settings.discount, part))} a year"
        word = "Costs" if part == "costs" else run.effect.heading
        choices.append((f"Discount rate: {word}", rate, not settings.discount.given(part)))
    for chain in dict.fromkeys(cohort.chain for cohort in structure.cohorts.values()):
        years = run.evaluation.scope[f"{chain.name}.cycle_years"][0]
        values = {
            "cycle_years": f"{number(years)} year{'' if years == 1 else 's'} a cycle",
            "counting": listed(
                "continuous time" if each == CONTINUOUS else each
                for each in countings(structure, chain)
            ),
            "discount_at": chain.discount_at or "where people are counted",
        }
        choices += [(f"{chain.label}: {k}", v, k in chain.defaults) for k, v in values.items()]
    if run.simulation.population:
        research = structure.research
        lasts = "Years that the decision lasts", str(research.years), not research.given("years")
        choices.append(lasts)
    for name, evidence in structure.evidence.items():
        choices += [(f"{labels[name]}: {key}", *own) for key, own in evidence.choices.items()]
    for name, fit in fits_of(run).items():
        choices += [
            (f"{labels[name]}: prior on {row[0]}", row[1], row[2])
            for row in fit.priors.itertuples(index=False)
        ]
    independent = f"independent, given the state{and_traits(structure)}"
    choices += [
        (f"Dependence of {labels[first]} and {labels[second]}", independent, True)
        for first, second in dict.fromkeys([*structure.pairs, *pairs_in_rounds(structure)])
        if second not in structure.joint.block_of[first]
    ]
    return choices
