"""A network fit in a report: its studies, estimates, comparisons and checks."""

import pandas as pd

from dxecon.display import number
from dxecon.errors import FitError, plural
from dxecon.report.document import Document
from dxecon.report.figures.fits.network import UNUSUAL
from dxecon.report.sections.fits.comparison import comparisons, leaders
from dxecon.report.sections.fits.entry import FitReport
from dxecon.report.sections.phrases import ACCURACY_LABELS, COMPARISON_LABELS, left_out
from dxecon.report.sections.quantities import in_words
from dxecon.synthesis.estimates import SIDES
from dxecon.synthesis.models.network.comparison import with_limits
from dxecon.synthesis.models.network.result import NetworkFit
from dxecon.synthesis.models.network.splitting import splittable
from dxecon.synthesis.models.network.structure import STRUCTURES

MOST_SPLIT = 6  # pairs, as each takes a further fit


def summary(fit: NetworkFit) -> str:
    studies = fit.studies
    compared = (studies.table["study"].value_counts() > 1).sum()
    return (
        f"{fit.description} of {len(studies.tests)} tests; {compared} compared tests directly. "
        f"{leaders(fit)}{left_out(fit)}"
    )


def estimates(document: Document, fit: NetworkFit, name: str, prevalences: list[float]) -> None:
    shared, table = fit.network(), fit.table
    document.figure(
        f"network_{name}",
        "The network. A line joins tests that were compared in the same study. Numbers, widths and "
        "areas show how many studies.",
        fit,
        "network",
    )
    rows = pd.DataFrame({"test": shared.index, "studies": shared.to_numpy().diagonal()})
    for key, title in ACCURACY_LABELS.items():
        rows[title] = [with_limits(*table.loc[test, key].iloc[:3]) for test in shared.index]
    error = table.loc[table.index.isin(SIDES, level="quantity"), "mc_error"].max()
    document.table(
        "Posterior medians and 95% intervals. The summary is that of the median study, and its "
        f"Monte Carlo error is at most {error:.4f}.",
        rows,
        data=table.reset_index(),
    )
    document.figure(f"accuracy_{name}", "Each test's accuracy.", fit, "accuracy")
    comparisons(document, fit, name)
    spread = table.reset_index()
    shape = fit.studies.details["structure"]
    document.table(
        f"Spread on the {fit.options.link} scale. Contrasts and arms are of tests within a study. "
        f"The structure is {shape}: {STRUCTURES[shape]}.",
        in_words(spread[spread["quantity"].str.match("sd_|correlation")]),
        data=spread,
    )
    document.csv(f"studies_{name}", fit.study_table())
    document.table("The studies, with exact 95% intervals.", fit.study_table(), folded=True)


def checks(document: Document, fit: NetworkFit, name: str) -> None:
    table, overall = fit.predictive_checks(), fit.table.loc[""]
    unusual = table[table["p_value"] < UNUSUAL].sort_values("p_value")

    def with_error(key: str, digits: int) -> str:
        estimate, error = overall.loc[key, ["estimate", "mc_error"]]
        return f"{number(estimate, digits)} (MC error {number(error, 1)})"

    document.csv(f"predictive_checks_{name}", table)
    document.text(
        f"The mean residual deviance is {with_error('residual_deviance', 4)} for {len(table):,} "
        "counts; in a model that fits, the two are close. The posterior predictive p-value of the "
        f"deviance is {with_error('predictive_p_value', 2)}, where a value near 0 means a poor "
        f"fit. The DIC is {with_error('dic', 4)}; among fits of the same counts, lower is better."
    )
    document.figure(
        f"checks_{name}",
        f"Each study against what the fit predicts for a new one. Unusual counts: {len(unusual)}, "
        f"where about {UNUSUAL * len(table):.0f} would be by chance.",
        fit,
        "checks",
    )
    document.table("The unusual counts.", unusual.drop(columns="deviance"), folded=True)
    if fit.options.form in ("indirect", "arm"):
        _consistency(document, fit, name)


def _consistency(document: Document, fit: NetworkFit, name: str) -> None:
    pairs = splittable(fit.studies)
    if not pairs:
        document.text("No pair of tests has both direct and indirect evidence to compare.")
        return
    try:
        table = fit.consistency(pairs[:MOST_SPLIT])
    except FitError as error:
        document.text(f"Direct and indirect evidence could not be compared. {error}", style="alert")
        return
    document.csv(f"consistency_{name}", table)
    rows: dict[tuple[str, ...], dict[str, object]] = {}
    for row in table.itertuples():
        about = {
            "comparison": f"{row.test} - {row.against}"
            + ("" if row.passed else " (failed diagnostics)"),
            "quantity": COMPARISON_LABELS[row.quantity],
            "direct_studies": row.direct_studies,
            "indirect_through": row.indirect_through,
            "P-value (MC error)": f"{row.p_value:.3f} ({row.p_value_mc_error:.3f})",
        }
        cells = rows.setdefault((row.test, row.against, row.quantity), about)
        cells[row.source] = with_limits(row.estimate, row.lower, row.upper)
    rest = plural(max(len(pairs) - MOST_SPLIT, 0), "pair")
    document.table(
        "Direct beside indirect evidence, each comparison split in turn. A small p-value means "
        "that they disagree; a large one, with few studies, does not show that they agree."
        + (
            f" For the {rest} compared less often, call fit.consistency() in Python."
            if len(pairs) > MOST_SPLIT
            else ""
        ),
        pd.DataFrame(list(rows.values())),
        data=table,
    )
    if table["passed"].any():
        caption = "Direct, indirect and network estimates, with 95% intervals."
        document.figure(
            f"consistency_{name}", caption, fit, "consistency", pairs=pairs[:MOST_SPLIT]
        )


FITS = {"network": FitReport(summary, estimates, checks)}
