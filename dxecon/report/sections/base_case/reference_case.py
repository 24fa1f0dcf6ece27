"""The preset that a run names, and where the run departs from its reference case."""

import re

from dxecon.decision.varying import each
from dxecon.display import money, percent
from dxecon.errors import listed
from dxecon.psa.run import Run
from dxecon.psa.sensitivity.input_groups import uncertain_inputs
from dxecon.psa.sensitivity.variants import typed_payoffs
from dxecon.report.document import Document
from dxecon.spec.sections.presets import AS_OF, CONFIRMED, PRESETS, SECONDARY

LOWER_RATE = 0.015
_NHS_AND_PSS = re.compile(r"NHS.*(PSS|personal social)", re.IGNORECASE)


def from_preset(run: Run) -> set[str]:
    """The settings that have their preset's value: `wtp`, `currency`, `costs` and `qalys`."""
    settings = run.model.structure.settings
    if settings.preset is None:
        return set()
    preset = PRESETS[settings.preset]
    agree = {
        "wtp": run.effect.is_qalys and sorted(settings.wtp) == list(preset.wtp),
        "currency": settings.currency in (preset.currency, "£"),
        "costs": settings.discount.costs == preset.rate,
        "qalys": settings.discount.qalys == preset.rate or run.effect.is_none,
    }
    return {key for key, agrees in agree.items() if agrees}


def departures(run: Run) -> list[str]:
    settings = run.model.structure.settings
    if settings.preset is None:
        return []
    preset, kept, found = PRESETS[settings.preset], from_preset(run), []
    if run.effect.is_none:
        found.append("It is a cost comparison, not a cost-utility analysis.")
    elif not run.effect.is_qalys:
        found.append(
            f"The effect is measured in {run.effect.plural}, so the preset's thresholds, which "
            "are for a cost-utility analysis, do not apply."
        )
    elif "wtp" not in kept:
        own = listed(money(wtp, run.currency) for wtp in run.wtp)
        named = listed(money(wtp, preset.currency) for wtp in preset.wtp)
        found.append(f"Willingness to pay is {own} per QALY, not {named}.")
    if "currency" not in kept:
        found.append(
            f"The currency is {run.currency}, not {preset.currency}. Nothing is converted."
        )
    rates = {"costs": settings.discount.costs, "qalys": settings.discount.qalys}
    for part, word in (("costs", "Costs"), ("qalys", run.effect.heading)):
        if part not in kept:
            found.append(
                f"{word} are discounted at {percent(rates[part])} a year, not "
                f"{percent(preset.rate)}."
            )
    if set(rates.values()) == {LOWER_RATE}:
        found[-1] += (
            f" A rate of {percent(LOWER_RATE)} on both may stand beside the reference case, and "
            "counts only under strict conditions."
        )
    if not run.simulation.is_uncertain:
        found.append(
            f"The results have no uncertainty, and the base case should be probabilistic (PMG36 "
            f"section 4.7; {SECONDARY})."
        )
    return found


def summary(run: Run) -> list[str]:
    """A sentence for the first page, if the run names a preset."""
    if (name := run.model.structure.settings.preset) is None:
        return []
    found = departures(run)
    return [
        f"The settings are those of the preset {name}"
        + (f", with these departures: {' '.join(found)}" if found else ", with no departure.")
    ]


def reference_case(document: Document, run: Run) -> None:
    name = run.model.structure.settings.preset
    document.heading("The reference case")
    if name is None:
        document.text(
            "The model names no preset, so it is not compared with a reference case. To name one, "
            f"set `preset` to {listed(PRESETS, 'or')}."
        )
        return
    preset, found = PRESETS[name], departures(run)
    low, high = (money(wtp, preset.currency) for wtp in preset.wtp)
    thresholds = f"gives a range of {low} to {high} per QALY ({preset.wtp_source}), and "
    document.text(
        f"The preset is {name}: {preset.title}, as it stood on {AS_OF}. It "
        f"{thresholds if run.effect.is_qalys else ''}discounts {run.effect.beside()} at "
        f"{percent(preset.rate)} a year ({preset.rate_source}).",
        "This run departs from it as follows. Each departure needs a reason, and is reported "
        "apart from the reference case."
        if found
        else "No setting of this run departs from it.",
    )
    document.bullets(found)
    document.text("The author must confirm what a program cannot:")
    document.bullets(_for_the_author(run))


def _for_the_author(run: Run) -> list[str]:
    structure = run.model.structure
    stated = structure.about.perspective
    points = [
        "Costs are those of the NHS and personal social services, and the comparators are those "
        f"of the scope (PMG36 table 4.1; {CONFIRMED})."
        + (
            f" The model gives its perspective as: {stated}."
            if stated and not _NHS_AND_PSS.search(stated)
            else ""
        )
    ]
    if typed := typed_payoffs(run.evaluation):
        points.append(f"What was typed in is discounted at that rate: {listed(typed, most=6)}.")
    apart = []
    for test in structure.tests.values():
        drawn = [set(uncertain_inputs(structure, each(side))) for side in test.accuracy.values()]
        if drawn and all(drawn) and drawn[0].isdisjoint(drawn[1]):
            apart.append(test.label)
    if apart:
        points.append(
            f"Sensitivity and specificity are drawn independently for {listed(apart, most=6)}. "
            f"Any correlation of the two should be kept (PMG48 section 2.3.14; {SECONDARY})."
        )
    return points
