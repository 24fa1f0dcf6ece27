"""A published life table as the yearly probability of death by age, for one sex or a mix."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dxecon.errors import InputError, listed, nearest
from dxecon.files import File
from dxecon.graph.streams import Array
from dxecon.spec.places import Place
from dxecon.spec.sections.lookups import LifeTableLookup, SexMix
from dxecon.special import expit, logit
from dxecon.tables import Table, read_table
from dxecon.tables.cells import squeezed
from dxecon.tables.workbook import Workbook, is_workbook

MALE, FEMALE, MIXED = "male", "female", "mixed"
PROBABILITIES, RATES = "probabilities", "rates"
_SEXES = {
    MALE: "males?|men",
    FEMALE: "females?|women",
    MIXED: "total|both|persons?|all|combined",
}
_HOLDS = {PROBABILITIES: r"n?q ?x?|probabilit(y|ies)|prob", RATES: r"n?m ?x|rates?"}
_OTHER = r"[ldetap] ?x|expectancy|deaths|population|exposures?"
_AGE = re.compile(r"(exact)?age(x|years|inyears)?|x")
_OPEN_ENDED = re.compile(r"(?<=\d) ?(\+|(and|or|&) (over|older))$")


class _Series(NamedTuple):
    column: int
    sex: str  # or nothing, if the file does not say
    holds: str
    rows: list[int]


def read_life_table(spec: LifeTableLookup, place: Place) -> tuple[Array, Array, str]:
    """The ages, the probability of dying within a year at each, and how that was arrived at."""
    sex, period, holds = spec.sex, spec.period, spec.holds
    mix = sex if isinstance(sex, SexMix) else None
    chosen = MIXED if mix else "" if sex is None else _sex_of(str(sex)) or str(sex)
    for key, given, known in (("sex", chosen, _SEXES), ("holds", holds, _HOLDS)):
        if given:
            (place / key).choose(given, known, "choice")
    source = (place / "life_table").table_source(spec.life_table)
    with place.blame():
        if isinstance(source, File) and is_workbook(source) and not source.sheet:
            source, period = _sheet_of(source, period)
        table = read_table(source, header=_is_header)
        rows, period = _rows_of(table, period)
        series, holds = _holding(table, _series(table, rows), holds)
        about = f"Yearly probability of death in {table.source}"
        if period:
            about += f", {period}"
        if holds == RATES:
            about += ", as 1 - exp(-rate)"
        by_sex = _by_sex(table, series)
        if chosen == MIXED and (mix or MIXED not in by_sex) and by_sex.keys() >= {MALE, FEMALE}:
            ages, dying, how = _mixed(table, by_sex, holds, mix)
            return ages, dying, f"{about}: {how}"
        chosen = _one_sex(table, by_sex, chosen, mix)
        who = {"": "", MIXED: ": both sexes, as published"}.get(chosen, f": {chosen}s")
        return *_probabilities(table, by_sex[chosen], holds), about + who


def _is_age(heading: str) -> bool:
    return bool(_AGE.fullmatch(re.sub(r"\W", "", squeezed(heading))))


def _which(patterns: Mapping[str, str], text: str) -> str:
    """The one key whose pattern is a word of the text, or nothing."""
    words = re.sub(r"[\W_]+", " ", text.lower())
    found = [key for key, pattern in patterns.items() if re.search(rf"\b({pattern})\b", words)]
    return found[0] if len(found) == 1 else ""


def _sex_of(text: str) -> str:
    short = {"m": MALE, "f": FEMALE, MIXED: MIXED}
    return short.get(text.lower()) or _which(_SEXES, text)


def _is_header(cells: Sequence[str]) -> bool:
    figures = any(_which(_HOLDS, cell) or _which(_SEXES, cell) for cell in cells)
    return figures and any(map(_is_age, cells))


def _sheet_of(file: File, period: str) -> tuple[File, str]:
    """The ONS gives each period a sheet. Returns the period too, if it is still to be found."""
    book = Workbook(file)
    if named := [name for name in book.names if period and _same_period(name, period)]:
        return replace(file, sheet=named[0]), ""
    if len(found := book.candidates(_is_header)) > 1:
        asked = f"there is no sheet {period!r}.{nearest(period, found)} " if period else ""
        raise InputError(
            f"{file.path}: {asked}{'The' if asked else 'the'} life tables are {listed(found)}. "
            f"Choose one, as in `period: {found[0]}`."
        )
    return file, period


def _same_period(one: str, other: str) -> bool:
    """2017-19 is 2017 to 2019."""
    first, second = ([year[-2:] for year in re.findall(r"\d+", text)] for text in (one, other))
    if first:
        return first == second and re.findall(r"\d+", one)[0] == re.findall(r"\d+", other)[0]
    return squeezed(one) == squeezed(other)


def _rows_of(table: Table, period: str) -> tuple[list[int], str]:
    if not len(table):
        raise InputError(f"{table.source}: there are no rows under the header.")
    if (at := table.find("year", "years", "period")) is None:
        if period and not _same_period(table.source.rpartition("#")[2], period):
            raise InputError(
                f"{table.source}: no sheet and no column `year` holds the period {period!r}. Leave "
                "`period` out."
            )
        return list(range(len(table))), ""
    table.check(at)
    periods = list(dict.fromkeys(cells := table.cells(at)))
    found = [own for own in periods if not period or _same_period(own, period)]
    if len(found) != 1:
        shown = listed(own or "blank" for own in periods)
        raise InputError(
            f"{table.source}: {table.header[at]} is {shown}. Choose one, as in "
            f"`period: {periods[-1]}`."
        )
    return [row for row, cell in enumerate(cells) if cell == found[0]], found[0]


def _series(table: Table, rows: list[int]) -> list[_Series]:
    """Each run of figures. Its sex may be in its heading, in a label above, or in a column."""
    found, sex_at = [], table.find("sex", "gender")
    groups: dict[str, list[int]] = {}
    for row in rows:
        text = "" if sex_at is None else table.columns[sex_at][row]
        if sex_at is not None and not _sex_of(text):
            raise InputError(f"{table.place(row)}: the sex is {text!r}. Write male or female.")
        groups.setdefault(_sex_of(text), []).append(row)
    for at, heading in enumerate(table.header):
        holds, sex = _which(_HOLDS, heading), _which(_SEXES, heading)
        if holds or (sex and not _which({"other": _OTHER}, heading)):
            label = table.above[at] if table.above else ""
            sex = sex or _which({own: _SEXES[own] for own in (MALE, FEMALE)}, label)
            found += [_Series(at, own or sex, holds, rows) for own, rows in groups.items()]
    if not found or not any(map(_is_age, table.header)):
        raise InputError(
            f"{table.source}: a life table has `age` and `qx`, `mx`, or `male` and `female`, but "
            f"the columns are {listed(filter(None, table.header))}. Rename them, or use `file`, "
            "`key` and `value`."
        )
    return found


def _holding(table: Table, series: list[_Series], holds: str) -> tuple[list[_Series], str]:
    kinds = {own.holds for own in series}
    if not (holds := holds or next((kind for kind in _HOLDS if kind in kinds), "")):
        raise InputError(
            f"{table.source}: no heading says whether the figures are probabilities of dying in "
            "the year (qx) or rates for each year lived (mx), which differ at old ages. Add "
            f"`holds: {PROBABILITIES}` or `holds: {RATES}`."
        )
    if not (kept := [own for own in series if own.holds == (holds if holds in kinds else "")]):
        raise InputError(
            f"{table.source}: going by its heading, {table.header[series[0].column]!r} holds "
            f"{series[0].holds}, not {holds}. Correct the heading, or leave `holds` out."
        )
    return kept, holds


def _by_sex(table: Table, series: list[_Series]) -> dict[str, _Series]:
    found: dict[str, _Series] = {}
    for own in series:
        if (first := found.setdefault(own.sex, own)) is not own:
            raise InputError(
                f"{table.twins([first.column, own.column])} If they are of different sexes, write "
                "Males and Females in the row above."
            )
    return found


def _one_sex(table: Table, by_sex: Mapping[str, _Series], asked: str, mix: SexMix | None) -> str:
    if not asked and len(by_sex) > 1:
        raise InputError(
            f"{table.source}: there is a table for each sex. Add `sex: male`, `sex: female`, "
            "`sex: mixed`, or a mix such as `sex: {male: 0.45, at_age: 60}`."
        )
    if asked and (mix or asked not in by_sex):
        held = listed(filter(None, by_sex)) if any(by_sex) else ""
        has = f"its figures are {held} alone" if held else "it does not say which sex it is of"
        raise InputError(f"{table.source}: {has}. Leave `sex` out, or use a table of both sexes.")
    return asked or next(iter(by_sex))


def _probabilities(table: Table, series: _Series, holds: str) -> tuple[Array, Array]:
    ages_at = [at for at, heading in enumerate(table.header) if _is_age(heading)]
    age_at = max((at for at in ages_at if at < series.column), default=ages_at[0])
    own = replace(
        table,
        header=(table.header[age_at], table.header[series.column]),
        columns=(
            [_OPEN_ENDED.sub("", table.columns[age_at][row]) for row in series.rows],
            [table.columns[series.column][row] for row in series.rows],
        ),
        row_numbers=[table.row_numbers[row] for row in series.rows],
        usual_mark=table.decimal_mark,
    )
    ages, figures = own.numbers(0), own.numbers(1)
    order = np.argsort(ages, kind="stable")
    for at in np.flatnonzero(np.diff(ages[order]) != 1).tolist():
        raise InputError(
            f"{own.place(order[at + 1])}: age {ages[order[at + 1]]:g} follows "
            f"{ages[order[at]]:g}, but a life table needs one row for each year of age. For bands "
            "of age, use `file`, `key` and `value`."
        )
    # No human death rate comes near 10 a year, while figures per 1,000 pass it by old age.
    for row in np.flatnonzero((figures < 0) | (figures > (10 if holds == RATES else 1))).tolist():
        raise InputError(
            f"{own.place(row)}: {own.header[1]} is {figures[row]:g}, which cannot be among yearly "
            f"{holds} of death. Give figures per person, not per 1,000 or 100,000."
        )
    return ages[order], (-np.expm1(-figures) if holds == RATES else figures)[order]


def _mixed(
    table: Table, by_sex: Mapping[str, _Series], holds: str, mix: SexMix | None
) -> tuple[Array, Array, str]:
    """q(x) = w(x) q_male(x) + (1 - w(x)) q_female(x), where w is the male share of those alive.

    Each year the odds of being male change by (1 - q_male) / (1 - q_female). So a cohort under
    q has as many survivors as its men and women would have, followed apart.
    """
    (ages, male), (others, female) = (
        _probabilities(table, by_sex[s], holds) for s in (MALE, FEMALE)
    )
    if not np.array_equal(ages, others):
        raise InputError(f"{table.source}: the sexes have different ages. Give each the same rows.")
    share, at_age = (mix.male, mix.at_age) if mix else (0.5, ages[0])
    if not ages[0] <= at_age < ages[-1] + 1:
        raise InputError(
            f"{table.source}: `at_age` is {at_age:g}, but the ages run from {ages[0]:g} to "
            f"{ages[-1]:g}. Give the cohort's starting age."
        )
    # Past an age at which all die the shares no longer matter, so long as they are numbers.
    steps = np.subtract(*np.log(np.maximum([1 - male, 1 - female], np.finfo(float).tiny)))
    drift = np.concatenate([[0], steps.cumsum()])
    weights = expit(
        logit(share) + drift[:-1] - np.interp(at_age - ages[0], range(len(drift)), drift)
    )
    how = f"{100 * share:g}% male at age {at_age:g}{'' if mix else ' (default)'}"
    dying = weights * male + (1 - weights) * female
    return ages, dying, f"{how}, with the sexes weighted by their survivors at each age"
