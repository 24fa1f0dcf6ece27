"""Words and headings that several sections use."""

import pandas as pd

from dxecon.decision.structure import Structure
from dxecon.display import percent
from dxecon.errors import listed
from dxecon.graph.definitions import Partition
from dxecon.graph.spreads import Spread
from dxecon.graph.traits import level_name
from dxecon.psa.run import PSA, Run
from dxecon.report.document import Document
from dxecon.synthesis.fit import Fit

ACCURACY_LABELS = {
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "predictive_sensitivity": "Sensitivity in a new study",
    "predictive_specificity": "Specificity in a new study",
}
COMPARISON_LABELS = {
    "sensitivity_difference": "Difference in sensitivity",
    "specificity_difference": "Difference in specificity",
    "sensitivity_ratio": "Ratio of sensitivities",
    "specificity_ratio": "Ratio of specificities",
    "relative_dor": "Relative diagnostic odds ratio",
}
_ESTIMATES = {"bayes": "Posterior medians", "pql": "Penalised quasi-likelihood estimates"}


def estimates_are(fit: Fit) -> str:
    """What the estimates in its table are. The bootstrap changes only their intervals."""
    return _ESTIMATES.get(fit.method, "Maximum likelihood estimates")


def of_test(fit: Fit, name: str) -> str:
    """The words `of X`, after a space, if the test or else its evidence has a name."""
    return f" of {subject}" if (subject := fit.studies.test or name) else ""


def left_out(fit: Fit) -> str:
    """A sentence, after a space, if any study was excluded."""
    names = fit.studies.excluded
    return f" Left out: {listed(names, most=100).removesuffix('.')}." if names else ""


def percentages(row: pd.Series) -> str:
    """A row of a fit's table, as in 82% (69% to 90%)."""
    return f"{percent(row['estimate'])} ({percent(row['lower'])} to {percent(row['upper'])})"


def only(most: int, total: int, things: str, which: str = "first") -> str:
    """A sentence, after a space, for a figure or table that has no room for everything."""
    return f" Only the {which} {most} of {total:,} {things} are shown." if total > most else ""


def only_leading(psa: PSA) -> str:
    """The same, for one that has the featured strategies alone."""
    context = psa.simulation.context
    which = "foremost" if context.is_ranked else "first"
    return only(len(context.featured), len(psa.strategies), "strategies", which)


def leading_table(
    document: Document,
    psa: PSA,
    caption: str,
    table: pd.DataFrame,
    data: pd.DataFrame | None = None,
) -> None:
    """A table with rows for each strategy or, of very many, for the leading ones."""
    data = table if data is None else data
    if names := psa.simulation.context.leading:
        table, data = (own[own["strategy"].isin(names)] for own in (table, data))
        which = "leading" if psa.simulation.context.is_ranked else "first"
        caption += only(len(names), len(psa.strategies), "strategies", which)
    document.table(caption, table, data=data)


def is_certain(psa: PSA) -> bool:
    """Whether one draw was made in place of many, because no input is uncertain."""
    return isinstance(psa, Run) and psa.simulation.size < psa.model.structure.settings.draws


def traits_in_words(structure: Structure) -> str:
    """Sentences on the ways in which people differ, if the model has any."""
    sentences = []
    if traits := _named_traits(structure):
        each = (f"{name} ({listed(own.names, 'or')})" for name, own in traits.items())
        sentences.append(
            f"People differ by {listed(each)}. Such a trait lasts for life, and the decision maker "
            "does not see it. Traits are independent of each other and of the true state at the "
            "start, and each strategy's results are averaged over them."
        )
    for name, own in structure.traits.items():
        if isinstance(own, Spread) and level_name(name) in structure.used:
            how = "listed values" if own.is_listed else "points of a Gaussian quadrature"
            sentences.append(
                f"The {name} differs between people. Within each draw, results are averaged over "
                f"its {len(own.names)} {how}, so that spread is not counted as uncertainty."
            )
    return " ".join(sentences)


def _named_traits(structure: Structure) -> dict[str, Partition]:
    return {name: own for name, own in structure.traits.items() if not isinstance(own, Spread)}


def and_traits(structure: Structure) -> str:
    """What follows `given the state`: a trait that two tests read makes them err together."""
    return " and traits" if _named_traits(structure) else ""


def changes_of_best(changes: pd.DataFrame) -> pd.DataFrame:
    """A table of where the best strategy changes, under headings that say so."""
    return changes.rename(columns={"below": "best_below_it", "above": "best_above_it"})
