"""Reading a calibration's targets, each of which declares its formula and figures as values."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from dxecon.errors import listed, nearest
from dxecon.graph.declare import Declarations, read_value
from dxecon.spec.families import members
from dxecon.spec.places import Place
from dxecon.spec.records import parse
from dxecon.spec.sections.calibration import (
    CALIBRATION,
    FIGURES,
    CalibrationSpec,
    TargetSpec,
)
from dxecon.spec.sections.pathways import Family
from dxecon.tables import Table, read_table
from dxecon.tables.cells import MISSING

MAX_TARGETS = 2_000
_NAMES = ("name", "target")  # either heads a table's first column
_COUNTS = ("events", "of")


@dataclass(frozen=True, eq=False)
class Target:
    """Something that was observed, as the names of its values."""

    name: str
    label: str
    family: str  # its name as it was written, as in "Cases at {age}"
    kind: str
    is_fitted: bool  # or else it is for validation
    formula: str  # as written
    value: str
    figures: Mapping[str, str]  # by key, such as `events`
    source: str
    place: Place

    @property
    def names(self) -> list[str]:
        """Its formula's, and its figures'."""
        return [self.value, *self.figures.values()]


def declare_targets(spec: CalibrationSpec, place: Place, values: Declarations) -> list[Target]:
    """Declare each target of a calibration, however it was written."""
    written = list(_written(spec, place))
    place.limit(MAX_TARGETS, (len(written), "targets"))
    targets: dict[str, Target] = {}
    for name, family, own, where in written:
        if name in targets:
            raise where.error(
                f"two targets are named {name!r}. Rename one or, under `for`, put a column in the "
                'name, as in "Cases at {age}".'
            )
        targets[name] = _declare(name, family, own, where, values)
    if not targets:
        raise place.error("there are no targets. Add what was observed.")
    return list(targets.values())


def _declare(
    name: str, family: str, spec: TargetSpec, place: Place, values: Declarations
) -> Target:
    names = {}
    for key in ("value", *filter(spec.given, FIGURES)):
        own = f"{CALIBRATION}.targets.{name}.{key}"
        value = read_value(getattr(spec, key), place / key, stream=own)
        if value.random:
            raise (place / key).error(
                "this cannot be a distribution. `value` is a formula of the model's values, and "
                "what was observed is a number."
            )
        # With no text it is not listed among the inputs: targets have a table of their own.
        names[key] = values.add(own, replace(value, text=""))
    return Target(
        name=name,
        label=spec.label or name,
        family=family,
        kind=spec.kind,
        is_fitted=spec.use == CALIBRATION,
        formula=" ".join(spec.value.split()),
        value=names.pop("value"),
        figures=names,
        source=spec.source,
        place=place,
    )


def _written(spec: CalibrationSpec, place: Place) -> Iterator[tuple[str, str, TargetSpec, Place]]:
    """Each target's name, that of its family, its keys and its place."""
    if not isinstance(spec.targets, dict):
        yield from _rows(spec.targets, place)
        return
    for title, entry in spec.targets.items():
        if not isinstance(entry, Family):
            yield title, title, entry, place / title
            continue
        for name, body in members(title, entry, place / title):
            where = place / title / name
            yield name, title, parse(TargetSpec, body, where), where


def _rows(source: object, place: Place) -> Iterator[tuple[str, str, TargetSpec, Place]]:
    """From a table whose columns are a target's keys. A blank cell leaves its key out."""
    file = place.table_source(source)
    with place.blame():
        table = read_table(file, header=lambda row: "value" in row)
        at = table.find(*_NAMES)
        names = table.cells(table.require(_NAMES[0]) if at is None else at)
        table.require("value")
        columns = {key: at for key in TargetSpec.names() if (at := table.find(key)) is not None}
    _check_headings(table, set(columns.values()), place)
    for row, name in enumerate(names):
        where = place / f"{name or 'no name'}, at {table.place(row)}"
        if not name:
            raise where.error("this target has no name. Give it one, or delete the row.")
        texts = {key: table.columns[at][row] for key, at in columns.items()}
        cells = {key: text for key, text in texts.items() if text.lower() not in MISSING}
        with where.blame():
            keys = {key: _cell(table, key, text) for key, text in cells.items()}
        yield name, name, parse(TargetSpec, keys, where), where


def _check_headings(table: Table, known: set[int], place: Place) -> None:
    """Other columns are the user's notes, unless one looks like a key that was mistyped."""
    missing = [key for key in TargetSpec.names() if table.find(key) is None]
    for at, heading in enumerate(table.header):
        if (
            at not in known
            and heading.lower() not in _NAMES
            and (hint := nearest(heading, missing))
        ):
            raise place.error(
                f"{table.source}: the column {heading!r} is not one of "
                f"{listed(TargetSpec.names())}.{hint} Correct it, or give it a name unlike those."
            )


def _cell(table: Table, key: str, text: str) -> float | str:
    if key == "use":
        return text.lower()
    if key not in FIGURES:
        return text
    read = table.count if key in _COUNTS else table.number
    if (number := read(text.removesuffix("%"), what=key)) is None:
        return text  # a formula
    return number / 100 if text.endswith("%") else number
