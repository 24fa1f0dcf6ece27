"""What one cell's text means: a number, a date, a spreadsheet's error, or none of these."""

import math
import re
import unicodedata

UNCALCULATED = "#UNCALCULATED!"  # stands for a formula whose value the workbook does not hold
MISSING = {"", "na", "n/a", "nan", "nr", "n.r.", "not reported", "-", "\u2013", ".", "?"}

# A number under each decimal mark, with or without separators of thousands.
_NUMBER = {
    decimal: re.compile(
        rf"[+-]?(?:(?:[1-9][0-9]{{0,2}}(?:[{group} '\u2019][0-9]{{3}})+|[0-9]+)"
        rf"(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][+-]?[0-9]+)?"
    )
    for decimal, group in (".,", ",.")
}
_PLAIN = str.maketrans(
    {"\u2212": "-", "\u00a0": " ", "\u202f": " ", "£": "", "€": "", "$": ""}
    | {chr(ord(plain) + 0xFEE0): plain for plain in "0123456789.,-"}  # their full-width forms
)
_UNSEEN: dict[int, str] = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u2060\ufeff"), "")
# No saved run or Word report can hold these, and a number that has one is damaged.
_UNSEEN |= dict.fromkeys([*range(9), *range(14, 28), 0xFFFE, 0xFFFF], "\ufffd")
_ERROR = re.compile(
    r"#[¡¿]?[^\W\d][\w/]*[!?]|#(N/A|NV|N/D|N/B|GETTING_DATA)|#{2,}|Err:5\d\d", re.IGNORECASE
)
_MONTH = (
    "(jan|[fF][eé][bv]|m[aä]r|mrz|a[pvb]r|ma[iy]|jui?[nl]|aug|ao[uû]|sep|o[ck]t|nov|d[eéi][cz])"
    r"[^\W\d]*\.?"
)
_DATE = re.compile(
    rf"(\d{{1,4}}([-/.])\d\d?\2\d{{1,4}}|\d\d?[-. /]+{_MONTH}([-. /]+\d+)?|{_MONTH}[-. /]+\d+)"
    r"([ T]\d\d?:\d\d.*)?|\d\d?:\d\d(:[\d.]+)?",
    re.IGNORECASE,
)
_END = r"[-\u2212]?[£€$]?(?:[0-9][0-9.,]*|\.[0-9]+)%?"
_SPAN = re.compile(rf"({_END}) ?(-|\u2013|\u2014|to|±|\+/?-) ?({_END})")


def clean(text: str) -> str:
    """Without stray spaces, unseen characters, or the apostrophe that keeps `=x` from running."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", text.translate(_UNSEEN))
    text = " ".join(text.split())
    return text[1:] if text.startswith(("'=", "'+", "'-", "'@")) else text


def squeezed(name: str) -> str:
    """A heading without what varies in the typing of it: case, spaces and joining marks."""
    return re.sub(r"[\s_.]+|(?<=\w)-(?=\w)", "", unicodedata.normalize("NFKC", name).casefold())


def parse(text: str, decimal: str) -> float | None:
    text = text.translate(_PLAIN).strip()
    if text.startswith("(") and text.endswith(")"):  # a negative, as accountants write it
        text = "-" + text[1:-1].strip()
    if not _NUMBER[decimal].fullmatch(text):
        return None
    digits = re.sub(rf"[^-+0-9eE{decimal}]", "", text)
    number = float(digits.replace(decimal, "."))
    return number if math.isfinite(number) else None


def is_number(text: str) -> bool:
    return any(parse(text.removesuffix("%"), mark) is not None for mark in ".,")


def is_word(text: str) -> bool:
    return any(map(str.isalpha, text)) and not is_number(text)


def only_mark(text: str) -> str | None:
    """The decimal mark of a number that can be read with only one."""
    if "." not in text and "," not in text:
        return None
    marks = [mark for mark in ".," if parse(text.removesuffix("%"), mark) is not None]
    return marks[0] if len(marks) == 1 else None


def written(number: float, mark: str = ".") -> str:
    return "" if math.isnan(number) else repr(number).removesuffix(".0").replace(".", mark)


def as_error(text: str) -> str:
    """If a spreadsheet failed to compute this cell, the rest of a sentence that says so."""
    if text == UNCALCULATED:
        return (
            "is a formula with no stored value. Open the workbook in Excel or LibreOffice, "
            "recalculate it and save it."
        )
    if _ERROR.fullmatch(text):
        return f"is {text!r}, a spreadsheet's error. Mend the cell, or type its value in."
    return ""


def is_span(text: str) -> bool:
    """Whether it is a range, as 400-600 and 500 +- 50 are. 1 - 0.3 falls, so is a subtraction."""
    if not (found := _SPAN.fullmatch(text)):
        return False
    ends = ([parse(end.removesuffix("%"), mark) for end in found.group(1, 3)] for mark in ".,")
    low, high = next((own for own in ends if None not in own), (None, None))
    return low is not None and high is not None and (found[2] != "-" or low < high)


def as_date(text: str) -> str:
    """If this cell is a date, the rest of a sentence that says so."""
    if not _DATE.fullmatch(text):
        return ""
    return (
        f"is {text!r}, a date or time. Excel turns numbers such as 3.6 or 1/2 into dates: format "
        "the cell as a number, and type it again."
    )
