"""What the cells of a pattern file mean: 1 or 0, + or -, a named result, or not done."""

import difflib
import re
import unicodedata
from collections import Counter

from dxecon.errors import InputError
from dxecon.graph.result_order import named_order
from dxecon.tables import Table

POSITIVE, NEGATIVE = BINARY = ("positive", "negative")
MAX_RESULTS = 10

_DIGIT = re.compile(r"([01])([.,]0*)?(e[-+]?0+)?")
_MEANINGS: dict[str, str | None] = {
    **dict.fromkeys(["+", "+ve", "pos", POSITIVE, "yes", "y", "true", "present"], POSITIVE),
    **dict.fromkeys(["-", "-ve", "neg", NEGATIVE, "no", "n", "false", "absent"], NEGATIVE),
    **{"diseased": POSITIVE, "healthy": NEGATIVE, "\u2212": NEGATIVE, "\u2013": NEGATIVE},
    **dict.fromkeys(["", "na", "n/a", "nan", "null", "missing", "not done", "not tested"]),
    **dict.fromkeys(["not performed", "not reported", "not available"]),
}
_TWO_WAYS = {"nr": "not reported, or non-reactive", "nd": "not done, or not detected"}


def plain(text: str) -> str:
    """Without what cannot be seen or means nothing: case, control codes and a full stop."""
    text = unicodedata.normalize("NFKC", text).casefold()
    return "".join(filter(str.isprintable, text)).removesuffix(".")


def meaning_of(text: str) -> str | None:
    """`positive`, `negative` or a category in lower case; or None if the test was not done."""
    if digit := _DIGIT.fullmatch(word := plain(text)):
        return POSITIVE if digit[1] == "1" else NEGATIVE
    return _MEANINGS.get(word, word)


def read_results(
    table: Table, column: int, rows: list[int], *, is_reference: bool
) -> list[str | None]:
    """The `meaning_of` each of these rows' cells, refusing any that could be a slip."""
    table.check(column, rows)
    name, texts = table.header[column], [table.rows[row][column] for row in rows]
    meanings = {text: meaning_of(text) for text in dict.fromkeys(texts)}
    seen = Counter(filter(None, map(meanings.get, texts)))
    if len(seen) > MAX_RESULTS:  # so that a long column of names is not compared with itself
        seen.clear()
    not_a_test = "If this column is not a test, name those that are, with `test` or --test."
    for text, meaning in meanings.items():
        if meaning is None or meaning in BINARY:
            continue
        if is_reference:
            remedy = "the reference is 1 for the diseased, 0 for the healthy, or blank if not done."
        elif close := _slip(meaning, seen):
            remedy = f"that looks like a slip for {close!r}. Correct it."
        elif meaning.startswith("#") or not any(map(str.isalpha, meaning)):
            remedy = (
                "a result is 1 or 0, + or -, a word such as `high`, or blank if not done. A column "
                f"of numbers of people must be headed `count`. {not_a_test}"
            )
        elif any(_DIGIT.fullmatch(plain(other)) for other in meanings):
            remedy = (
                "other rows have 1 or 0. Correct it, or leave it blank if not done. If it is a "
                "third result, write the others as positive and negative."
            )
        elif ways := _TWO_WAYS.get(meaning.replace(".", "")):
            remedy = f"that could mean {ways}. Write `negative`, or leave it blank if not done."
        else:
            continue
        raise InputError(
            f"{table.place(rows[texts.index(text)])}: {name} is {text!r}, but {remedy}"
        )
    if len(found := set(meanings.values()) - {None}) > MAX_RESULTS:
        raise InputError(
            f"{table.source}: {name} has {len(found):,} different results, over the limit of "
            f"{MAX_RESULTS}. Group them. {not_a_test}"
        )
    return [meanings[text] for text in texts]


def labels_of(results: list[str | None]) -> tuple[str, ...]:
    """A test's possible results, from the most positive down where the names tell it."""
    found = sorted(set(filter(None, results)))
    if set(found) <= set(BINARY):
        return BINARY
    return tuple(found[at] for at in named_order(found) or range(len(found)))


def _slip(word: str, seen: Counter[str]) -> str | None:
    """The result that this word is nearly, but not quite."""
    if close := difflib.get_close_matches(word, BINARY, n=1, cutoff=0.85):
        return close[0]
    if named_order([word]):
        return None
    known = [other for other in seen if named_order([other])]
    return next(iter(difflib.get_close_matches(word, known, n=1, cutoff=0.8)), None)
