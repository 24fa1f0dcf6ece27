"""Which columns of a PSA made elsewhere hold which strategy's costs and QALYs."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from dxecon.errors import InputError, listed, nearest
from dxecon.tables import Table
from dxecon.tables.cells import squeezed

COST, QALYS = PARTS = ("cost", "qalys")
Results = dict[str, dict[str, int]]  # by part and strategy, the column

_KIND = r"(?:(?P<cost>costs?)|qalys?|effect(?:s|iveness)?)"
_TOTAL = r"(?:(?:total|discounted)[ _.]?)*"
_UNIT = r"(?: ?\((?:[£€$]|GBP|EUR|USD)\))?"
_OWN = re.compile(r"(?:(?P<cost>costs?)|qalys?|effects?) ?\. ?(?P<strategy>.+)", re.IGNORECASE)
_BARE = re.compile(rf"{_TOTAL}{_KIND}{_UNIT}", re.IGNORECASE)
_OTHERS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"{_TOTAL}{_KIND}{_UNIT}(?:[ _.:-]+|(?=[\d(\[]))(?P<strategy>.+?){_UNIT}",
        rf"(?P<strategy>.+?)[ _.:-]+{_TOTAL}{_KIND}{_UNIT}",
        r"(?:(?P<cost>c)|[eq])(?:[._]|(?=[\d\[]))(?P<strategy>.+)",  # BCEA's
    )
]
# What a spreadsheet works out from the results is neither a strategy nor an input.
_DERIVED = re.compile(
    r"(.*[\W_])?(incremental|incr?|delta|diff(erence)?|i?n[mh]b|inb|icer|net benefit|Δ)"
    r"([\W_\d].*)?",
    re.IGNORECASE,
)
_NEVER_AN_INPUT = re.compile(r"(.*[\W_])?(i?n[mh]b|inb|icer|net benefit)([\W_\d].*)?", re.I)
_OUTCOME = re.compile(
    r"(?<![a-z])(l[ey]g?s?|life|[dq]al[ey]s?|survival|deaths|events|cases|(un)?discounted|total)"
    r"(?![a-z])",
    re.IGNORECASE,
)
_WHOLE = re.compile(r"[.,]00?$")  # the end of a whole number that is shown with decimals
_DRAW = re.compile(
    r"(psa)?(sim(ulation)?|iter(ation)?|run|draw|sample|trial|index|rep(licate)?)"
    r"(no|num(ber)?|id|#)?|psa"
)
_COUNTER = re.compile(
    r"(psa)?[ _.]?(sim(ulation)?|iter(ation)?|run|draw|sample|trial|x|id|n)?"
    r"[ _.]?(no\.?|number|#)?",
    re.IGNORECASE,
)


def is_header(cells: Sequence[str]) -> bool:
    if any(map(_OWN.fullmatch, cells)) or sum(bool(_BARE.fullmatch(cell)) for cell in cells) > 3:
        return True
    return any(_pairs(_matches(cells, pattern)) for pattern in _OTHERS)


def part_named(heading: str) -> str:
    """The part that a heading such as `Total costs` or heemod's `.effect` names; or nothing."""
    match = _BARE.fullmatch(heading.removeprefix("."))
    return "" if not match else COST if match["cost"] else QALYS


def with_labels(table: Table) -> Table:
    """Headings that come twice are told apart by the merged labels above them."""
    above = table.above or [""] * len(table.header)
    header = []
    for name, label in zip(table.header, above, strict=True):
        repeated = table.header.count(name) > 1 or _DERIVED.fullmatch(label)
        kind, strategy = (name, label) if _BARE.fullmatch(name) else (label, name)
        match = _BARE.fullmatch(kind) if name and label and repeated else None
        if match and _DERIVED.fullmatch(strategy):
            name = f"{strategy} {kind}"
        elif match:
            name = f"{COST if match['cost'] else QALYS}.{strategy}"
        elif name and label and table.header.count(name) > 1:
            name = f"{name} ({label})"
        header.append(name)
    return replace(table, header=tuple(header))


def _matches(cells: Sequence[str], pattern: re.Pattern[str]) -> list[tuple[str, str, int]]:
    """The part, strategy and position of each heading that is spelt this way."""
    found = ((pattern.fullmatch(cell), at) for at, cell in enumerate(cells))
    return [
        (COST if match["cost"] else QALYS, _strategy(match), at)
        for match, at in found
        if match and (_is_exact(match) or not _is_secondary(match[0]))
    ]


def _is_secondary(heading: str) -> bool:
    return bool(_DERIVED.fullmatch(heading)) or "undiscounted" in heading.lower()


def _is_exact(match: re.Match[str]) -> bool:
    """What follows a dot is a strategy's name, just as it stands."""
    return match.re is _OWN or match[0][: match.start("strategy")].lower() in ("c.", "e.")


def _strategy(match: re.Match[str]) -> str:
    return match["strategy"] if _is_exact(match) else titled(match["strategy"])


def _pairs(matches: list[tuple[str, str, int]]) -> set[str]:
    costs, qalys = ({name for own, name, _ in matches if own == part} for part in PARTS)
    return costs & qalys


def titled(name: str) -> str:
    name = name[1:-1] if name[0] + name[-1] in ("()", "[]") else name
    return f"Strategy {name}" if name.isdecimal() else name


def results_of(table: Table) -> tuple[Results, list[int]]:
    """The columns of a table that has both parts, or none; and any costs that have no QALYs."""
    matches, spare = _matches(table.header, _OWN), []
    if not _pairs(matches):
        spellings = (_matches(table.header, pattern) for pattern in _OTHERS)
        if paired := _pairs(other := max(spellings, key=lambda own: len(_pairs(own)))):
            # `cost_of_scan` is an input; but QALYs with no cost are more likely a slip.
            spare = [at for part, name, at in other if part == COST and name not in paired]
            matches = [own for own in other if own[-1] not in spare]
    found: Results = {part: {} for part in PARTS}
    for part, strategy, at in matches:
        if (first := found[part].setdefault(strategy, at)) != at:
            raise InputError(
                f"{table.source}: columns {first + 1} and {at + 1} both hold the {part} of "
                f"{strategy!r}. Keep one, or give the strategies different names."
            )
    return found, spare


def check_pairs(table: Table, columns: Results) -> None:
    if not any(columns.values()):
        raise InputError(
            f"{table.source}: no column is named cost.<strategy> or qalys.<strategy>, such as "
            f"'cost.Usual care'. The columns are {listed(filter(None, table.header))}. "
            f"{_remedy(table)}"
        )
    for part, other in (PARTS, PARTS[::-1]):
        for name in columns[part]:
            if name not in columns[other]:
                spare = [found for found in columns[other] if found not in columns[part]]
                raise InputError(
                    f"{table.source}: the strategy {name!r} has a column of {part}, but there is "
                    f"no column '{other}.{name}'.{nearest(name, spare)} Each strategy needs both."
                )


def _remedy(table: Table) -> str:
    """For a table in which no results were found, going by what its columns could be."""
    names = [name for name in table.header if name]
    for at, name in enumerate(table.header):
        if name and not table.has_numbers(at) and 1 < len(set(table.cells(at))) < len(table):
            return f'If each row is of one strategy, say so, as in `--column "strategy={name}"`.'
    if twins := [name for name in names if names.count(name) > 1]:
        return f"{twins[0]!r} heads several, so head each in that way."
    if len(data_columns(table)) < 2 or part_alone(table):
        return "Name the files of costs and of effects together."
    return (
        "Name the files of costs and effects too, or say which column is which, as in "
        '`--column "cost.Usual care=HEADING"`; or, if each row is of one strategy, '
        "`--column strategy=HEADING`."
    )


def part_alone(table: Table) -> str:
    """The part that every column of a table is named for, as in SAVI's `costs1`; or nothing."""
    columns = data_columns(table)
    for pattern in (_OWN, *_OTHERS[:2]):
        parts = [part for part, _, _ in _matches(table.header, pattern)]
        if len(parts) == len(columns) and len(set(parts)) == 1:
            return parts[0]
    return ""


def strategies_of(table: Table) -> dict[str, int]:
    """Those of a table that holds one part: its headings, less any word for that part."""
    columns = data_columns(table)
    names = [titled(table.header[at]) for at in columns]
    for pattern in (*_OTHERS[::-1], _OWN):
        matches = [pattern.fullmatch(table.header[at]) for at in columns]
        if all(matches):
            names = [_strategy(match) for match in matches if match]
    for at, name in zip(columns, names, strict=True):
        if (first := columns[names.index(name)]) != at:
            raise table.twins([first, at])
    return dict(zip(names, columns, strict=True))


def _is_own_layout(table: Table) -> bool:
    return bool(_pairs(_matches(table.header, _OWN))) and len(set(table.above)) < 2


def derived(table: Table) -> list[int]:
    """A spreadsheet's net benefits and increments. Beside `cost.A`, `inc_cost` may be an input."""
    pattern = _NEVER_AN_INPUT if _is_own_layout(table) else _DERIVED
    result = re.compile(r"cost|qaly|effect|n[mh]b|inb|icer|benefit", re.IGNORECASE)
    return [
        at for at, own in enumerate(table.header) if pattern.fullmatch(own) and result.search(own)
    ]


def outputs(table: Table, results: Results, others: Collection[int]) -> list[list[int]]:
    """Each set of the `others` in which one heading comes once for each strategy.

    An input may be named for a strategy too, as `p_cure_Scan` is. So the name must stand in
    brackets, or be joined as it is to the costs, or else the heading must name an outcome.
    """
    sets: dict[tuple[str, str], dict[str, int]] = defaultdict(dict)
    for strategy, cost in results[COST].items():
        joints = {_joint(*around) for around in _around(table.header[cost], strategy)} - {""}
        for at in others:
            for before, after in _around(table.header[at], strategy):
                joint = _joint(before, after)
                is_spelt_so = joint in joints or not {"(", "["}.isdisjoint(joint)
                is_named = strategy.casefold() in table.header[at].casefold()  # not by its number
                # In a run's own draws, `Scan.deaths` is an input of the test called Scan.
                is_outcome = _OUTCOME.search(f"{before} {after}") and not after.startswith(".")
                if (is_spelt_so and is_named) or is_outcome:
                    sets[before, after][strategy] = at
    return [list(own.values()) for own in sets.values() if len(own) == len(results[COST]) > 1]


def _around(heading: str, strategy: str) -> list[tuple[str, str]]:
    """What stands before and after a strategy's name in a heading, wherever it is a whole word."""
    pattern = rf"(?<![^\W_]){re.escape(strategy)}(?![^\W_])"
    if number := re.fullmatch(r"Strategy (\d+)", strategy):
        pattern += rf"|(?<!\d){number[1]}(?!\d)"
    found = re.finditer(pattern, heading, re.IGNORECASE)
    return [(heading[: own.start()].casefold(), heading[own.end() :].casefold()) for own in found]


def _joint(before: str, after: str) -> str:
    """The marks that join a strategy's name to the rest of a heading, with a * for the name."""
    left, right = re.split(r"[^\W_]", before)[-1], re.split(r"[^\W_]", after)[0]
    return f"{left}*{right}" if left or right else ""


def output_notes(table: Table, names: Sequence[str]) -> list[str]:
    if not names:
        return []
    return [
        f"{table.source}: what comes once for each strategy is an output, and is not read as an "
        f"input: {listed(map(repr, names))}."
    ]


def draw_column(table: Table) -> int | None:
    """The column of a long table that says which draw a row is of."""
    found = [at for at, name in enumerate(table.header) if _DRAW.fullmatch(squeezed(name))]
    return next((at for at in (table.find("draw"), *found) if at is not None), None)


def counter_of(table: Table) -> int | None:
    """The column that only numbers the draws, if there is one."""
    for at, heading in enumerate(table.header):
        is_named = _DRAW.fullmatch(squeezed(heading))
        if (is_named or (at < 2 and _COUNTER.fullmatch(heading))) and len(table) > 1:
            cells = [_WHOLE.sub("", text) for text in table.cells(at)]
            if all(map(str.isdecimal, cells)) and len(set(cells)) == len(cells):
                # The numbers may have gaps, as after thinning, if the heading says what they are.
                return at if is_named or np.ptp(np.array(cells, float)) < len(cells) else None
    return None


def data_columns(table: Table) -> list[int]:
    counter = counter_of(table)
    return [at for at, heading in enumerate(table.header) if heading and at != counter]
