"""A fit as a paper's table, in text and in HTML."""

import math
import textwrap
from functools import partial
from html import escape

import pandas as pd

from dxecon.errors import listed
from dxecon.synthesis.record import FitRecord

FOOTER_ROWS = ("log_likelihood", "bic", "min_ess", "max_rhat")
WIDTH = 88


def as_text(fit: FitRecord) -> str:
    remarks = [textwrap.fill(line, WIDTH, subsequent_indent="  ") for line in _remarks(fit)]
    table = [line.rstrip() for line in _rounded(fit).to_string(col_space=9).splitlines()]
    return "\n".join([_title(fit), *table, *remarks])


def as_html(fit: FitRecord) -> str:
    remarks = "".join(f"<p>{escape(line)}</p>" for line in _remarks(fit))
    return f"<div><strong>{escape(_title(fit))}</strong>{_rounded(fit).to_html()}{remarks}</div>"


def _title(fit: FitRecord) -> str:
    return fit.description + (f" of {fit.studies.test}" if fit.studies.test else "")


def _rounded(fit: FitRecord) -> pd.DataFrame:
    table = fit.table[~fit.table.index.get_level_values("quantity").isin(FOOTER_ROWS)]
    table = table.rename_axis([None] * table.index.nlevels)
    estimates, intervals = [], []
    for estimate, lower, upper in table[["estimate", "lower", "upper"]].to_numpy().tolist():
        rounded = partial(_number, decimals=_decimals(lower, upper))
        estimates.append(rounded(estimate))
        intervals.append("" if math.isnan(lower) else f"  {rounded(lower)} to {rounded(upper)}")
    shown = pd.DataFrame({"estimate": estimates, "95% interval": intervals}, table.index)
    if table["mc_error"].notna().any():
        shown["MC error"] = [_number(error, decimals=4) for error in table["mc_error"]]
    return shown


def _decimals(lower: float, upper: float) -> int:
    """Three, or more where three would hide an interval, as of an effect for one person more."""
    width = upper - lower
    hidden = width < 0.001 or max(abs(lower), abs(upper)) < 0.01
    return max(3, 1 - math.floor(math.log10(width))) if hidden and width > 1e-9 else 3


def _number(value: float, decimals: int) -> str:
    if math.isnan(value):
        return ""
    if abs(value) >= 1e6:
        return f"{value:.2e}"
    return f"{value:z,.{decimals if abs(value) < 100 else 0}f}"


def _remarks(fit: FitRecord) -> list[str]:
    estimate = dict(fit.long_table()[["quantity", "estimate"]].to_numpy())
    lines = []
    if "min_ess" in estimate:
        priors = (
            f"{name} {prior}{' (default)' if default else ''}"
            for name, prior, default in fit.priors.itertuples(index=False)
        )
        lines = [
            f"Medians, by the {'NUTS' if fit.sampler == 'nuts' else fit.sampler} sampler with seed "
            f"{fit.seed}. Smallest effective size {estimate['min_ess']:,.0f}, largest R-hat "
            f"{estimate['max_rhat']:.3f}.",
            f"Priors: {'; '.join(priors)}.",
        ]
    elif "log_likelihood" in estimate:
        lines = [f"Log-likelihood {estimate['log_likelihood']:.3f}."]
    if excluded := fit.studies.excluded:
        lines.append(f"Left out: {listed(excluded, most=len(excluded))}.")
    return [*lines, *fit.remarks(), *(f"Note: {note}" for note in fit.notes)]
