"""One column of a file of people: a marker, the true state or an identifier.

A note is stored with the fit, so it gives counts and never a cell's text. An error may quote one.
"""

import math
import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dxecon.errors import InputError, listed, nearest, plural
from dxecon.graph.streams import Array
from dxecon.synthesis.data.pattern_cells import BINARY, NEGATIVE, POSITIVE, meaning_of, plain
from dxecon.synthesis.models.markers.cohort import Marker
from dxecon.tables.cells import MISSING, is_number, written
from dxecon.tables.filters import meaning
from dxecon.tables.table import Numbers, Table

_CENSORED = re.compile(r"(<=?|>=?|\u2264|\u2265) ?(.+)")
_BELOW, _INCLUSIVE = ("<", "<=", "\u2264"), (">=", "\u2265")
# Numbers that statistical packages' users type for a missing value.
_CODES = (-9999, -999, -99, -9, 999, 9999, 99999)


def _distinct(table: Table, column: int) -> tuple[list[str], NDArray[np.intp]]:
    """Each text of a column once, and the position among them of each row's."""
    own = table.columns[column]
    if not isinstance(own, Numbers):
        codes, texts = pd.factorize(np.array(own, object))
        return list(texts), codes
    numbers, codes = np.unique(own.values, return_inverse=True)
    found = [written(number, own.mark) for number in numbers.tolist()]
    if own.odd:
        odd_codes, texts = pd.factorize(np.array([*own.odd.values()], object))
        codes[list(own.odd)] = len(found) + odd_codes
        found += list(texts)
    used = np.unique(codes)
    return [found[at] for at in used], np.searchsorted(used, codes)


def _is_missing(text: str) -> bool:
    return text.casefold() in MISSING or meaning_of(text) is None


def _first(table: Table, rows: NDArray[np.bool_]) -> str:
    return table.place(int(rows.argmax()))


def _sign_meanings(texts: Sequence[str]) -> list[str | None]:
    """`meaning_of` each text, where a dash is a negative only in a column that has a plus."""
    has_plus = "+" in texts
    return [
        None if _is_missing(text) and not (has_plus and meaning_of(text)) else meaning_of(text)
        for text in texts
    ]


def read_states(
    table: Table, column: int, diseased: Sequence[str], healthy: Sequence[str]
) -> Array:
    """1 for the diseased, 0 for the healthy, and NaN where the reference is missing."""
    name, (texts, codes) = table.header[column], _distinct(table, column)
    sizes = np.bincount(codes)
    meanings = _sign_meanings(texts)
    keys = [word if word is None or word in BINARY else meaning(word) for word in meanings]
    spelt = {keys[at]: texts[at] for at in np.argsort(sizes) if keys[at] is not None}
    if len(spelt) > 20:
        raise InputError(
            f"{table.source}: {name} has {len(spelt):,} different values, so it is not a true "
            "state. Name the column that says who is diseased as the `reference`."
        )
    for at, text in enumerate(texts):
        if keys[at] is not None and keys[at] not in BINARY:
            table.number(text, what=f"{_first(table, codes == at)}: {name}", or_text=True)
    holds = f"It holds {listed(map(repr, sorted(spelt.values())))}." if spelt else "It is blank."
    ill, well = ({_state_key(word) for word in words} for words in (diseased, healthy))
    for word in (word for word in healthy if _state_key(word) in ill):
        raise InputError(f"{word!r} is given as both `diseased` and `healthy`. Keep one.")
    if len(spelt) < 2:
        raise InputError(
            f"{table.source}: {name} shows {'one true state only' if spelt else 'no true state'}. "
            f"{holds} Accuracy needs both diseased and healthy people: check `reference` and "
            "`where`."
        )
    for word in (word for word in (*diseased, *healthy) if _state_key(word) not in spelt):
        raise InputError(
            f"{table.source}: nobody's {name} is {word!r}.{nearest(word, spelt.values())} {holds}"
        )
    if not ill and not well and not {POSITIVE, NEGATIVE} <= spelt.keys():
        raise InputError(
            f"{table.source}: say which value of {name} means disease, with `diseased` or "
            f"--diseased. {holds}"
        )
    if not ill and not well:
        ill, well = {POSITIVE}, {NEGATIVE}
    count = {key: sum(sizes[at] for at, own in enumerate(keys) if own == key) for key in spelt}
    others = sorted(spelt.keys() - ill - well, key=lambda key: (-count[key], str(key)))
    if others and not (ill and well):  # the commonest value that is left is the other state
        (well if ill else ill).add(others.pop(0))
    for key in others:
        rows = np.isin(codes, [at for at, own in enumerate(keys) if own == key])
        raise InputError(
            f"{_first(table, rows)}: {name} is {spelt[key]!r}, a third value "
            f"({plural(int(rows.sum()), 'row')}). {holds} Correct it, leave it blank if the state "
            "is unknown, or list each value under `diseased` or `healthy`."
        )
    if not (ill and well):
        raise InputError(
            f"{table.source}: every value of {name} is given as one true state. {holds} Leave at "
            "least one for the other."
        )
    return np.array([np.nan if key is None else float(key in ill) for key in keys])[codes]


def _state_key(word: str) -> object:
    own = meaning_of(word)
    return own if own in BINARY else meaning(plain(word))


def read_identifiers(table: Table, column: int) -> NDArray[np.object_]:
    """Each row's identifier, or "" for none. Nobody may be listed twice."""
    cells = table.cells(column)
    names = pd.Series(
        ["" if c.casefold() in MISSING else c.casefold() for c in cells], dtype=object
    )
    for row in np.flatnonzero(names.duplicated() & (names != "")).tolist():
        first = table.row_numbers[int((names == names[row]).to_numpy().argmax())]
        raise InputError(
            f"{table.place(row)}: {table.header[column]} {cells[row]!r} is also in row {first}. "
            "Give each person one row, with a column for each repeated measurement."
        )
    return names.to_numpy()


def read_marker(
    table: Table, column: int, name: str, levels: tuple[str, ...], missing: Sequence[str]
) -> tuple[Marker, list[str]]:
    """The marker, and any notes on it."""
    own = table.columns[column]
    codes = {meaning(text) for text in missing}
    may_be_words = levels or not table.has_numbers(column)
    if may_be_words and (words := _read_words(table, column, name, levels, codes)):
        return words, []
    if isinstance(own, Numbers):
        values, odd = own.values.copy(), dict(own.odd)
        odd |= {row: own[row] for row in np.flatnonzero(np.isinf(values)).tolist()}
    else:
        values, odd = _plain_numbers(table, own)
    rows_of: dict[str, list[int]] = {}
    for row in sorted(odd):
        rows_of.setdefault(odd[row], []).append(row)
    signs = np.full(len(table), "", object)
    for text, rows in rows_of.items():
        if not (_is_missing(text) or meaning(text) in codes):
            signs[rows], values[rows] = _cell(table, rows[0], name, text)
    values[np.isin(values, [code for code in codes if isinstance(code, float)])] = np.nan
    if not missing:
        _refuse_codes(table, name, np.where(signs == "", values, np.nan))
    marker, notes = _with_censoring(name, values, signs)
    if any(text.endswith("%") for text in rows_of):
        notes.append(f"{name} is in per cent, and so are its cut-offs: 6.5% is read as 6.5.")
    return marker, notes


def _plain_numbers(table: Table, cells: Sequence[str]) -> tuple[Array, dict[int, str]]:
    """The numbers that need no interpretation, and the other cells by row."""
    values = [math.nan] * len(cells)
    if table.stored or table.decimal_mark == ".":
        for row, text in enumerate(cells):
            with suppress(ValueError):
                values[row] = math.nan if "_" in text else float(text)
    found = np.array(values)
    return found, {row: cells[row] for row in np.flatnonzero(~np.isfinite(found)).tolist()}


def _cell(table: Table, row: int, name: str, text: str) -> tuple[str, float]:
    """Any sign of censoring, and the number."""
    match = _CENSORED.fullmatch(text)
    sign, rest = match.groups() if match else ("", text)
    what = f"{table.place(row)}: {name}"
    if (number := table.number(rest.removesuffix("%"), what=what)) is None:
        raise InputError(
            f"{what} is {text!r}, but a marker is a number with no unit. Write a value beyond a "
            "limit of detection as <10 or >400. Leave a missing one blank, or list its code "
            "under `missing`."
        )
    return sign, number


def _refuse_codes(table: Table, name: str, values: Array) -> None:
    """A number such as -99 or 999 that is far from every other is no measurement."""
    others = values[~np.isnan(values) & ~np.isin(values, _CODES)]
    for code in _CODES if others.size else ():
        is_apart = others.min() >= 0 if code < 0 else others.max() < code / 3
        if is_apart and (values == code).any():
            raise InputError(
                f"{_first(table, values == code)}: {name} is {code}, which looks like a code for "
                f"a missing value. If it is, give `--missing={code}` (in a model file, `missing: "
                f"{code}`). If it was measured, give `--missing none`."
            )


def _with_censoring(
    name: str, values: Array, signs: NDArray[np.object_]
) -> tuple[Marker, list[str]]:
    """Each censored value goes just beyond every limit and measured value at its end."""
    censored = (signs != "") & ~np.isnan(values)
    if not censored.any():
        return Marker(name, values[None]), []
    low = censored & np.isin(signs, _BELOW)
    high, measured = censored & ~low, values[~censored]
    limits = np.where(np.isin(signs, _INCLUSIVE), np.nextafter(values, -np.inf), values)
    lowest, highest = limits[low].max(initial=-np.inf), limits[high].min(initial=np.inf)
    least, most = np.nanmin(values), np.nanmax(values)
    placed = np.select([low, high], [least - _nudge(least), most + _nudge(most)], values)
    ends = [
        f"{side} a limit in {plural(int(rows.sum()), 'person', 'people')}, ranked {rank}"
        for rows, side, rank in ((low, "below", "lowest"), (high, "above", "highest"))
        if rows.any()
    ]
    note = f"{name} is censored {', and '.join(ends)}."
    if inside := int(((measured < lowest) | (measured > np.nextafter(highest, np.inf))).sum()):
        note += f" That is an assumption, given {plural(inside, 'measured value')} beyond a limit."
    return Marker(name, placed[None], lowest=lowest, highest=highest), [note]


def _nudge(value: float) -> float:
    """Large enough to outlast a formula's rounding, and too small to move a score."""
    return 1e-9 * (abs(value) or 1)


def _read_words(
    table: Table, column: int, name: str, levels: tuple[str, ...], missing: set[str | float]
) -> Marker | None:
    """Ordered words, or None if there are only censored numbers and blanks."""
    texts, codes = _distinct(table, column)
    meanings = _sign_meanings(texts)
    if not levels and set(meanings) - {None} and set(meanings) <= {None, *BINARY}:
        values = np.array(
            [np.nan if word is None else word == POSITIVE for word in meanings], float
        )
        return Marker(name, values[codes][None])
    ranks = {meaning(level): at + 1.0 for at, level in enumerate(levels)}
    words = [text for text in texts if not (_is_missing(text) or meaning(text) in missing)]
    if not levels and all(is_number(text.lstrip("<>=\u2264\u2265 ")) for text in words):
        return None
    for text in (text for text in words if meaning(text) not in ranks):
        what = f"{_first(table, codes == texts.index(text))}: {name}"
        table.number(text, what=what)  # for a date, or a spreadsheet's error
        if levels:
            raise InputError(
                f"{what} is {text!r}, which is not in its `order`: {listed(levels, most=30)}."
                f"{nearest(text, levels)} Correct it, or add it to the order."
            )
        raise InputError(
            f"{what} is {text!r}, but a marker is a number, or a word whose order is given. List "
            f'its words from the lowest to the highest, as in `--order "{name}=low,middle,high"` '
            f"(in a model file, `order: {{{name}: [low, middle, high]}}`). It holds "
            f"{listed(sorted(words), most=6)}."
        )
    values = np.array([ranks.get(meaning(text), np.nan) for text in texts])
    return Marker(name, values[codes][None], levels=levels)
