"""What the columns of a study table hold, going by their usual names; and wide tables made long."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from dxecon.errors import InputError, nearest
from dxecon.tables import Table
from dxecon.tables.cells import MISSING, squeezed

CELLS = ["tp", "fp", "fn", "tn"]
TOTALS = ["diseased", "healthy", "total"]
_OF = "(?:n|no|num|number|total)?(?:of)?"
_SPELLINGS = {
    "tp": rf"{_OF}(tp|truepos(itive)?|true\+(ve)?)s?",
    "fp": rf"{_OF}(fp|falsepos(itive)?|false\+(ve)?)s?",
    "fn": rf"{_OF}(fn|falseneg(ative)?|false(-|-?ve))s?",
    "tn": rf"{_OF}(tn|trueneg(ative)?|true(-|-?ve))s?",
    "diseased": rf"{_OF}(diseased|dis|cases|withdisease|d\+|tp\+fn)(n|total)?|ndisease",
    "healthy": rf"{_OF}(healthy|no[nt]dis(eased)?|controls|noncases|withoutdisease|d-|fp\+tn"
    r"|tn\+fp)(n|total)?|n?nodisease",
    "total": "n|total|totaln|ntotal|samplesize",
    "cutoff": "cutoff(value)?|cutpoint|threshold",
    "test": "test|indextest|testname",
}
# The first of these that a file has names its studies.
_NAMES = (
    *("study", "studyid", "studyname", "studynames", "studylabel", "studlab", "slab", "studies"),
    *("authoryear", "author", "authors", "firstauthor", "trial", "name", "names", "citation"),
    *("paper", "id"),
)
_REMARK = re.compile(r"\s*[(\[]\s*(n|no\.?|count|number|[tf][pn]|[a-d]|)\s*[)\]]|\*+$|, n$", re.I)
_ANY_REMARK = re.compile(r"\s*[(\[\uff08].*")
_NUMBERED = re.compile(r"(.*?)[ _.]*(\d+)")
_JOINED = re.compile(r"([tf][pn])[ _.:-]+(.+)|(.+?)[ _.:-]+([tf][pn])", re.IGNORECASE)
MAPPING = "name its heading, as in `--column {0}=HEADING` (in a model file, `columns`)"


@lru_cache(maxsize=4096)  # a search for the header asks of each cell many times
def role_of(heading: str) -> str | None:
    """A cut-off may have its unit in brackets, but `TP (%)` is not a count."""
    plain, bare = squeezed(_REMARK.sub("", heading)), squeezed(_ANY_REMARK.sub("", heading))
    for role, spellings in _SPELLINGS.items():
        if re.fullmatch(spellings, bare if role == "cutoff" else plain):
            return role
    return None


def _part_of(heading: str) -> tuple[str, str] | None:
    """The role and the group of a heading such as `tp2`, `C_001` or `MRI TP`."""
    heading = _REMARK.sub("", heading)
    if match := _NUMBERED.fullmatch(heading):
        role = "cutoff" if match[1].lower() == "c" else role_of(match[1])
        if role:
            return role, match[2]
    if (match := _JOINED.fullmatch(heading)) and "%" not in heading:
        return (match[1] or match[4]).lower(), match[2] or match[3]
    return None


def is_header(cells: Sequence[str]) -> bool:
    """Whether a row names at least two of tp, fp, fn and tn."""
    roles = {role_of(cell) or (_part_of(cell) or [None])[0] for cell in cells}
    return len(roles & {*CELLS}) >= 2


def find(table: Table, role: str) -> int | None:
    """The column of this very name or else the one of any other usual name."""
    if (at := table.find(role)) is not None:
        return at
    if role in table.lacks:
        return None
    found = [at for at, name in enumerate(table.header) if role_of(name) == role]
    if len(found) > 1:
        raise InputError(f"{table.twins(found)} Or {MAPPING.format(role)}.")
    return found[0] if found else None


def asked_for(table: Table, name: str) -> int:
    """The column that an option names: by its heading, by its new name, or by what it holds."""
    at = table.asked_for(name)
    if at is None and squeezed(name) == "study":
        at = name_column(table)
    if at is None and squeezed(name) in _SPELLINGS:
        at = find(table, squeezed(name))
    return table.require(name) if at is None else at


def name_column(table: Table) -> int | None:
    """The column that names the studies, if any does."""
    if "study" in table.lacks:
        return None
    if (at := table.find("study")) is not None:
        return at
    headings = [re.sub(r"\W|and(?=year)", "", squeezed(_REMARK.sub("", h))) for h in table.header]
    for name in (*_NAMES, "studyyear"):
        if name in headings:
            return headings.index(name)
    # R writes its row names under no heading.
    return next(
        (at for at, name in enumerate(headings[:2]) if not name and any(table.cells(at))), None
    )


def count_columns(table: Table) -> dict[str, int]:
    """The four cells, and any totals that stand for missing ones or can check them."""
    found = {cell: at for cell in CELLS if (at := find(table, cell)) is not None}
    if len(found) == len(CELLS):
        named = {role_of(name): at for at, name in enumerate(table.header)}
        return found | {total: named[total] for total in TOTALS[:2] if total in named}
    found |= {total: at for total in TOTALS if (at := find(table, total)) is not None}
    ones, zeros = table.find("n1"), table.find("n0")
    if ones is not None and zeros is not None:
        found = {"diseased": ones, "healthy": zeros} | found
    sides = [
        len(found.keys() & side) for side in (("tp", "fn", "diseased"), ("fp", "tn", "healthy"))
    ]
    unknown = sum(max(0, 2 - known) for known in sides)
    has_cells = found.keys() & {"tp", "fn"} and found.keys() & {"fp", "tn"}
    if unknown > ("total" in found) or not has_cells:
        cell = next(cell for cell in CELLS if cell not in found and sides[cell in ("fp", "tn")] < 2)
        others = [name for at, name in enumerate(table.header) if at not in found.values()]
        raise InputError(
            f"{table.source}: there is no column {cell!r}.{nearest(cell, others)} The columns are "
            f"{', '.join(filter(None, table.header[:30]))}. A study needs tp, fp, fn and tn, or "
            "the totals `diseased` and `healthy` in place of two. If a column has another name, "
            f"{MAPPING.format(cell)}."
        )
    return found


def lengthened(table: Table, *, keep_test: bool) -> Table:
    """A row for each test or cut-off of each study, from a table that has them side by side."""
    roles = list(map(role_of, table.header))
    parts = list(map(_part_of, table.header))
    if roles.count("tp") > 1 and len(set(table.above)) > 1:  # under merged names of tests
        parts = [
            (role, label) if role in CELLS else None
            for role, label in zip(roles, table.above, strict=True)
        ]
    elif "tp" in roles:
        return table
    groups: dict[str, dict[str, int]] = defaultdict(dict)
    for at, part in enumerate(parts):
        if part and (first := groups[part[1]].setdefault(part[0], at)) != at:
            raise table.twins([first, at])
    groups = {label: group for label, group in groups.items() if group.keys() & CELLS}
    if not groups:
        return table
    if by_cutoff := any("cutoff" in group for group in groups.values()):
        table = _with_totals(table, keep_test)
        groups = {k: {r: at for r, at in own.items() if r != "total"} for k, own in groups.items()}
    own_roles = _same_roles(table, groups)
    named = "test" not in own_roles and not by_cutoff and len(groups) > 1
    added = [*own_roles, "test"] if named else own_roles
    pair = [table.find("index"), table.find("comparator")]  # metadta's other names for two tests
    rows, numbers = [], []
    for number, cells in zip(table.row_numbers, table.rows, strict=True):
        filled = [
            (position, label, group)
            for position, (label, group) in enumerate(groups.items())
            if any(cells[at].casefold() not in MISSING for r, at in group.items() if r != "test")
        ]
        # A study with no counts at all stays, to be refused by name.
        for position, label, group in filled or [(0, *next(iter(groups.items())))]:
            test = f"test {label}" if label.isdecimal() else label
            if len(groups) == 2 and None not in pair:
                test = cells[pair[position] or 0]
            rows.append((*cells, *(cells[group[r]] if r in group else test for r in added)))
            numbers.append(number)
    header = [f"{name} (as found)" if role_of(name) in added else name for name in table.header]
    columns = tuple(zip(*rows, strict=True)) or ((),) * (len(header) + len(added))
    former = {at: old for at, old in enumerate(table.header) if old != header[at]}
    former |= table.former
    return replace(
        table, header=(*header, *added), columns=columns, row_numbers=numbers, former=former
    )


def _same_roles(table: Table, groups: dict[str, dict[str, int]]) -> list[str]:
    roles = {role: at for group in groups.values() for role, at in group.items()}
    for label, group in groups.items():
        for role in roles.keys() - group.keys():
            raise InputError(
                f"{table.source}: there is a column {table.header[roles[role]]!r}, but none like "
                f"it for {label!r}. Give each test or cut-off the same columns."
            )
    return list(roles)


def _with_totals(table: Table, keep_test: bool) -> Table:
    """TSD 25 has the healthy in N1 and the diseased in N2. Its `Test` describes the analyser."""
    if None in (table.find("N1"), table.find("N2")) or find(table, "healthy") is not None:
        return table
    unnamed = {} if keep_test else {"test": "none"}
    return table.renamed({"healthy": "N1", "diseased": "N2", **unnamed})
