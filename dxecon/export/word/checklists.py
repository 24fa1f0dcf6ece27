"""The appendices that a reviewer ticks through: CHEERS 2022, and the confidential items."""

from collections.abc import Mapping, Sequence

import pandas as pd

from dxecon.errors import listed, plural
from dxecon.export.blinding import Secret
from dxecon.export.redaction import PUBLIC
from dxecon.export.word import methods
from dxecon.export.word.draft import Draft
from dxecon.psa.run import PSA, Run
from dxecon.report.sections.base_case.screening import programmes_used
from dxecon.report.sections.phrases import is_certain

FILLED, PARTLY, OPEN = "Filled", "In part", "Open"
TOPICS = (
    *("Title", "Abstract", "Background and aims", "Analysis plan", "Population", "Setting"),
    *("Comparators", "Perspective", "Time horizon", "Discount rate", "Choice of outcomes"),
    *("How outcomes were measured", "How outcomes were valued", "How costs were found"),
    *("Currency and price year", "The model", "Analysis and assumptions", "Heterogeneity"),
    *("Distribution of effects", "Methods for uncertainty", "Involving patients and others"),
    *("Inputs", "Main results", "Effect of uncertainty", "Effect of that involvement"),
    *("Findings and limitations", "Funding", "Conflicts of interest"),
)
OWED = {
    1: "A title that names the strategies, and says that this is an economic evaluation.",
    2: "A structured abstract.",
    3: "Why the question matters, and to whom.",
    4: "Whether there was a plan, and where to find it.",
    5: "Who is tested.",
    6: "Where, and in what service.",
    8: "Whose costs count, and why.",
    9: "How long people are followed, and why.",
    10: "The rates, and the reason for them.",
    12: "The instruments and studies behind the health effects.",
    13: "Whose preferences give the utilities, and by what method.",
    14: "Where resource use and unit costs come from.",
    16: "The structure of the model, and where it can be had.",
    18: "How results differ between groups of people.",
    19: "Who gains and who loses.",
    21: "How patients, clinicians and payers took part.",
    22: "Each input, with its distribution and source.",
    25: "What their part changed.",
    26: "What the results mean, and how far they carry.",
    27: "Who paid, and their role.",
    28: "Each author's interests.",
}
SENSITIVITY = ("inputs", "scenarios", "prevalence", "points", "dependence", "information")

Item = tuple[str, str, Sequence[str]]  # its status, what there is or is owed, and sections' keys


def cheers(draft: Draft, psa: PSA, numbers: Mapping[str, str]) -> None:
    """`numbers` gives the number of each section that the report has, by its key."""
    draft.text(
        "The items are those of CHEERS 2022 (Husereau et al. 2022), in short. “Filled” items come "
        "from the run. The author still owes the rest of those “in part”, and all that are open."
    )
    items = _of_any(psa) | (_of_model(psa) if isinstance(psa, Run) else {})
    rows = []
    for item, topic in enumerate(TOPICS, start=1):
        status, text, keys = items.get(item, (OPEN, OWED.get(item, ""), ()))
        where = ", ".join(numbers[key] for key in keys if key in numbers)
        rows.append((item, topic, status, text, where))
    columns = ["item", "topic", "status", "entry", "section"]
    table = pd.DataFrame(rows, columns=columns)
    draft.table("The CHEERS 2022 checklist.", table)
    draft.blocks[-1]["links"] = True


def _of_any(psa: PSA) -> dict[int, Item]:
    count = plural(len(psa.strategies), "strategy", "strategies")
    effect = psa.effect
    items: dict[int, Item] = {
        7: (PARTLY, f"{count}, against “{psa.comparator}”. Owed: why these.", ["problem"]),
        11: (FILLED, f"{effect.heading}.", ["problem"]),
        15: (PARTLY, f"{psa.currency}. Owed: the price year.", ["problem"]),
        17: (PARTLY, "A fully incremental analysis. Owed: the assumptions.", ["analysis"]),
        20: (
            FILLED,
            f"Probabilistic analysis of {plural(psa.simulation.size, 'draw')}.",
            ["analysis"],
        ),
        23: (FILLED, f"Mean {effect.beside()}, ICERs and net benefit.", ["incremental", "results"]),
        24: (FILLED, "Acceptability curves, and each further analysis.", ["results", *SENSITIVITY]),
    }
    if effect.is_none:
        items[11] = (PARTLY, "Costs alone. Owed: why health is taken to be equal.", ["problem"])
        items[17] = (PARTLY, "A cost comparison. Owed: the assumptions.", ["analysis"])
        items[23] = (FILLED, "Mean costs and savings.", ["incremental", "results"])
        items[24] = (FILLED, "Intervals, and each further analysis.", ["results", *SENSITIVITY])
    return items


def _of_model(run: Run) -> dict[int, Item]:
    structure, about = run.model.structure, run.model.structure.about
    chains = (cohort.chain for cohort in structure.cohorts.values())
    lifetimes = ("partitioned survival" if c.is_partitioned else "Markov cohorts" for c in chains)
    kinds = ["Decision trees", *dict.fromkeys(lifetimes)]
    if any(programme.tracks for programme in programmes_used(structure)):
        kinds.append("rounds of screening")
    items: dict[int, Item] = {
        16: (
            PARTLY,
            f"{listed(kinds)}. Owed: why this structure, and where the model can be had.",
            ["structure", "pathways", "programmes", "cohorts"],
        ),
        17: (
            FILLED if about.assumptions else PARTLY,
            "The methods of synthesis, analysis and checking"
            + (", and the assumptions." if about.assumptions else ". Owed: the assumptions."),
            ["synthesis", "structure", "analysis", "checks"],
        ),
        22: (FILLED, "Each input as written, with its mean and interval.", ["parameters"]),
    }
    if is_certain(run):
        items[20] = (OPEN, "No input has a distribution. Owed: a probabilistic analysis.", ())
    if run.model.spec.title:
        items[1] = (PARTLY, "The model's title. Check that it names the kind of study.", ())
    for item, text in {5: about.population, 6: about.setting, 8: about.perspective}.items():
        if text:
            items[item] = (FILLED, text, ["problem"])
    if about.price_year:
        items[15] = (FILLED, f"{run.currency}, at the prices of {about.price_year}.", ["problem"])
    if cohorts := structure.cohorts.values():
        horizons = "; ".join(dict.fromkeys(methods.horizon(run, cohort) for cohort in cohorts))
        items[9] = (PARTLY, f"{horizons[0].upper()}{horizons[1:]}. Owed: why.", ["structure"])
        items[10] = (PARTLY, f"{methods.discounting(run)} Owed: why.", ["structure"])
    sources = {value.source for value in structure.graph.values.values() if not value.confidential}
    if sources - {"", PUBLIC}:
        for item in (12, 13, 14):
            items[item] = (
                PARTLY,
                f"Sources stand beside some inputs. {OWED[item]}",
                ["parameters"],
            )
    if structure.subgroups:
        names = listed(structure.subgroups.names)
        items[18] = (FILLED, f"Results in each subgroup: {names}.", ["subgroups"])
    return items


def confidential(
    draft: Draft, secrets: Sequence[Secret], sections: Sequence[str], *, redact: bool
) -> None:
    if not secrets:
        draft.text("No value in this report is marked as confidential.")
        return
    rows = [(s.name, s.label, "yes" if s.has_public else "no") for s in dict.fromkeys(secrets)]
    table = pd.DataFrame(rows, columns=["value", "label", "public_value_given"])
    if not redact:
        table["Reason, and until when"] = "[To complete]"
    draft.table(f"The values that are {'redacted' if redact else 'confidential'}.", table)
    done = "removed from" if redact else "marked in"
    draft.text(f"They, and the results that rest on them, are {done} these sections.")
    draft.bullets(sections)
