"""QUADAS-2 ratings (Whiting et al. 2011, Ann Intern Med 155:529), as MetaDTA codes them."""

import re
from collections.abc import Sequence

from dxecon.tables import Table
from dxecon.tables.cells import MISSING

LOW, HIGH, UNCLEAR = "low", "high", "unclear"
KINDS = {"rob": "Risk of bias", "ac": "Applicability"}
DOMAINS = {
    "PS": "patient selection",
    "IT": "index test",
    "RS": "reference standard",
    "FT": "flow and timing",
}
COLUMNS = [f"{kind}_{domain}" for kind in KINDS for domain in DOMAINS][:-1]

_KIND = {"rob": "rob|riskofbias|bias", "ac": "ac|app|applicability(concerns?)?|concerns?"}
_DOMAIN = {"PS": "ps|(patient)?selection", "IT": "it|index(test)?"}
_DOMAIN |= {"RS": "rs|ref(erence)?(standard)?", "FT": "ft|flow((and)?timing)?"}
_RATINGS = {
    **dict.fromkeys(["1", "l", LOW, "+"], LOW),
    **dict.fromkeys(["2", "h", HIGH, "-"], HIGH),
    **dict.fromkeys(["3", "u", UNCLEAR, "?"], UNCLEAR),
}


def column_of(heading: str) -> str | None:
    """Which of COLUMNS a heading such as `rob_PS` or `Risk of bias: index test` is."""
    plain = re.sub("[^a-z]", "", heading.lower()).removeprefix("quadas")
    for column in COLUMNS:
        kind, domain = _KIND[column[:-3]], _DOMAIN[column[-2:]]
        if re.fullmatch(f"({kind})({domain})|({domain})({kind})", plain):
            return column
    return None


def rating(text: str) -> str:
    """`low`, `high` or `unclear`; or the text, if it is none of these."""
    word = re.sub(r"( risk( of bias)?| concerns?|[.,]0*)$", "", text.casefold())
    return _RATINGS.get(word, text)


def read_ratings(table: Table, rows: Sequence[int]) -> tuple[dict[str, list[str]], list[str]]:
    """By column, each of these rows' ratings, blank where there is none; and notes."""
    found: dict[str, list[str]] = {}
    for at, heading in enumerate(table.header):
        if (column := column_of(heading)) is None or column in found:
            continue
        texts = [rating(table.rows[row][at]) for row in rows]
        found[column] = ["" if text.casefold() in MISSING else text for text in texts]
        for row, text in zip(rows, found[column], strict=True):
            if text not in (LOW, HIGH, UNCLEAR, ""):
                # Under another coding, such as 0 to 2, the other ratings would be wrong too.
                return {}, [
                    f"{table.place(row)}: {heading} is {text!r}, but a QUADAS-2 rating is low, "
                    "high or unclear, or 1, 2 or 3 in that order. No ratings are shown."
                ]
    return {column: found[column] for column in COLUMNS if column in found}, []
