"""The part of a report that compares the tests of one fit."""

import pandas as pd

from dxecon.display import percent
from dxecon.report.document import Document
from dxecon.report.figures.fits.comparison import default_baseline
from dxecon.report.sections.phrases import COMPARISON_LABELS
from dxecon.synthesis.models.network.comparison import (
    DIFFERENCES,
    RANKED,
    RATIOS,
    ComparativeFit,
    with_limits,
)


def leaders(fit: ComparativeFit) -> str:
    """Which tests are most likely to come first, as a sentence."""
    first = fit.ranks().query("rank == 1").set_index("test")
    chances = [first.loc[first["quantity"] == side, "probability"] for side in RANKED[:2]]
    se, sp = (f"{one.idxmax()} (probability {percent(one.max(), 2)})" for one in chances)
    return f"The test most likely to be the most sensitive is {se}, and the most specific {sp}."


def comparisons(document: Document, fit: ComparativeFit, name: str) -> None:
    table, baseline = fit.comparisons(), default_baseline(fit)
    document.csv(f"comparisons_{name}", table)
    document.figure(
        f"differences_{name}",
        f"Differences {f'from {baseline}' if baseline else 'between tests'}, with 95% intervals.",
        fit,
        "differences",
    )
    document.table(
        "Every pair of tests: medians and 95% intervals. An imperfect reference biases differences "
        f"less than ratios. Monte Carlo errors are in the CSV file. {_largest_error(table)}",
        _wide(table),
        folded=baseline is not None,
        data=table,
    )
    if len(fit.compared_tests) > 2:
        document.figure(f"league_{name}", "League table.", fit, "league")
    ranks = fit.ranks()
    document.csv(f"ranks_{name}", ranks)
    document.figure(
        f"ranks_{name}",
        "The probability of each rank. A rank ignores the size of a difference and the costs of "
        "errors, and a test with little evidence spreads over many ranks, the first included. The "
        f"largest Monte Carlo error is {100 * ranks['mc_error'].max():.1f} percentage points.",
        fit,
        "ranks",
    )


def _largest_error(table: pd.DataFrame) -> str:
    error = table.loc[table["quantity"].isin(DIFFERENCES), "mc_error"].max()
    return f"That of a difference is at most {error:.4f}."


def _wide(table: pd.DataFrame) -> pd.DataFrame:
    rows: dict[tuple[str, str], dict[str, str]] = {}
    for row in table.itertuples():
        cells = rows.setdefault((row.test, row.against), {"test": row.test, "against": row.against})
        limits = (row.estimate, row.lower, row.upper)
        cells[COMPARISON_LABELS[row.quantity]] = with_limits(*limits, ratio=row.quantity in RATIOS)
    return pd.DataFrame(list(rows.values()))
