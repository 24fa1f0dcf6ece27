"""Tables as people read them. Numbers are rounded here and nowhere else."""

import math
import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

_WORDS = {
    "qalys": "QALYs",
    "icer": "ICER",
    "nmb": "NMB",
    "nhb": "NHB",
    "evpi": "EVPI",
    "evppi": "EVPPI",
    "evsi": "EVSI",
    "wtp": "WTP",
    "ppv": "PPV",
    "npv": "NPV",
    "lr": "LR",
    "sd": "SD",
    "mc": "MC",
    "ess": "ESS",
    "rhat": "R-hat",
    "cooks": "Cook's",
    **{cell: cell.upper() for cell in ("tp", "fp", "fn", "tn")},
}
_SIGNS = {"GBP": "£", "USD": "$", "EUR": "€"}
_SHARES = re.compile(
    r"(probability\w*|sensitivity|specificity|ppv|npv|share_of_evpi|alive_at_the_end)(_lower|_upper)?"
)
# Columns whose rows differ in kind or in size, so that each is rounded by itself.
_MIXED = re.compile(
    r"estimate|mean|lower|low|high|(second_)?value|prevalence|icer"
    r"|median|observed|modelled|prior|posterior"
    r"|.*(point|acceptable_(from|to)|switch_(below|above)|tried_(from|to))"
)
_AS_GIVEN = ("wtp", "rank", "tp", "fp", "fn", "tn")
# Columns that hold names from the model, for which a reader is shown labels.
_NAMING = ("test", "first", "second", "input", "second_input", "parameters")

Words = Mapping[str, str] | None  # how a heading spells some of the words in a column's name


class Labels(dict[str, str]):
    """What to show for each name of a model. A name that has no label stands for itself."""

    def __missing__(self, name: str) -> str:
        owner, bracket, remark = str(name).partition(" (")  # as in "review (synthesis)"
        return f"{self[owner]}{bracket}{remark}" if owner in self else name

    def applied(self, table: pd.DataFrame) -> pd.DataFrame:
        """The table with labels in each column that holds the names of tests or values."""
        texts = table.select_dtypes(exclude="number").columns.intersection(list(_NAMING))
        return table.assign(**{name: table[name].map(self, na_action="ignore") for name in texts})


def number(value: float, digits: int = 4) -> str:
    """About this many significant digits, with a power of ten only if it must."""
    if math.isnan(value):
        return ""
    if value == 0 or math.isinf(value):
        return "0" if value == 0 else "-∞" if value < 0 else "∞"
    if not 1e-7 <= abs(value) < 1e15:
        return f"{value:.{digits - 1}e}"
    text = f"{value:,.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def money(value: float, currency: str) -> str:
    size = abs(value)
    amount = number(size, 3) if size < 0.1 or size >= 1_000 or size % 1 == 0 else f"{size:.2f}"
    minus = "-" if value < 0 else ""
    if len(currency) > 3 and currency.islower():  # a word, such as "euros", and not a code
        return f"{minus}{amount} {currency}"
    sign = _SIGNS.get(currency, currency if len(currency) < 2 else f"{currency} ")
    return f"{minus}{sign}{amount}"


def percent(share: float, digits: int = 3) -> str:
    """A share that is not quite none or all never reads as if it were."""
    text = number(100 * share, digits)
    if text == "100" and share < 1:
        return "over 99.9%" if digits > 2 else "over 99%"
    return f"{text}%"


def sentence_case(text: str) -> str:
    """With a capital first letter, and the rest as it is."""
    return text[:1].upper() + text[1:]


def heading(column: str, words: Words = None) -> str:
    if not re.fullmatch(r"[a-z0-9_]+", column):  # a user's own name
        return column
    if column == "on_frontier":  # of the CEAC: not that of the incremental table
        return "Best"
    known = {**_WORDS, **(words or {})}
    text = " ".join(known.get(word, word) for word in column.split("_"))
    if "standard" not in text:  # any other error is Monte Carlo error
        text = re.sub(r"\b(?<!MC )error$", "MC error", text.removesuffix(" MC error"))
    return sentence_case(text)


def formatted(table: pd.DataFrame, words: Words = None) -> pd.DataFrame:
    """The table as text under readable headings, each pair of limits joined to its estimate."""
    columns: dict[str, list[str]] = {}
    for name in table.columns:
        stem = re.sub(r"_?(lower|upper)$", "", name)
        limits = [f"{stem}_{end}".lstrip("_") for end in ("lower", "upper")]
        if not set(limits) <= set(table.columns):
            columns[heading(name, words)] = _cells(table[name], name)
        elif name not in limits:
            estimates, *ends = together(table[[name, *limits]], name)
            cells = [
                f"{estimate} ({low} to {high})" if low != high and low and high else estimate
                for estimate, low, high in zip(estimates, *ends, strict=True)
            ]
            columns[heading(name, words) + ("" if cells == estimates else " (95% interval)")] = (
                cells
            )
        elif name == "lower":
            lows, highs = together(table[limits], name)
            columns["95% interval"] = [
                f"{low} to {high}" if low != high else ""
                for low, high in zip(lows, highs, strict=True)
            ]
    return pd.DataFrame(columns, dtype=object)


def together(table: pd.DataFrame, name: str) -> list[list[str]]:
    """Each column as text, all rounded alike."""
    cells = _cells(pd.Series(table.to_numpy(float).T.ravel()), name)
    return [cells[at * len(table) : (at + 1) * len(table)] for at in range(table.shape[1])]


def _cells(column: pd.Series, name: str) -> list[str]:
    if pd.api.types.is_bool_dtype(column):
        return ["yes" if cell else "no" for cell in column]
    if not pd.api.types.is_numeric_dtype(column):
        return ["" if pd.isna(cell) else str(cell) for cell in column]
    values = column.to_numpy(float)
    if name in _AS_GIVEN or pd.api.types.is_integer_dtype(column):
        return [number(value, 10) for value in values]
    if name.endswith("error"):
        return [number(value, 2) for value in values]
    if _MIXED.fullmatch(name):
        return [number(value) for value in values]
    finite = values[np.isfinite(values)]
    decimals = 3 if _SHARES.fullmatch(name) else _decimals(finite)
    return [f"{value:z,.{decimals}f}" if np.isfinite(value) else number(value) for value in values]


def _decimals(values: np.ndarray) -> int:
    """Enough for four digits of the differences within a column."""
    size = np.abs(values).max(initial=0)
    spread = np.ptp(values) if len(values) and np.ptp(values) > 1e-9 * size else size
    if spread == 0:
        return 0
    decimals = min(8, max(0, 3 - math.floor(math.log10(spread))))
    return 2 if decimals == 1 else decimals


def as_text(table: pd.DataFrame, most: int = 60, words: Words = None) -> str:
    """Text to the left, numbers to the right, and a rule under the headings."""
    shown = formatted(table.head(most), words)
    columns = []
    for name in shown.columns:
        cells = [name, *shown[name]]
        width = max(map(len, cells))
        align = str.rjust if is_numeric(shown[name]) else str.ljust
        columns.append([align(cell, width) for cell in (name, "-" * width, *cells[1:])])
    lines = ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]
    if len(table) > most:
        lines.append(f"... and {len(table) - most:,} more rows")
    return "\n".join(lines)


def is_numeric(cells: pd.Series) -> bool:
    return all(re.fullmatch(r"([-0-9∞(][-+0-9.,e∞()% to]*)?", cell) for cell in cells)
