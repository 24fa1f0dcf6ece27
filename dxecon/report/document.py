"""A report as a list of blocks, and the files that go with it."""

import base64
import logging
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, compress, count
from typing import Any, Self

import pandas as pd

from dxecon.display import Labels, formatted, is_numeric
from dxecon.effects import QALYS, Effect
from dxecon.report import wide_tables
from dxecon.report.earlier_figures import EarlierFigures
from dxecon.report.output import csv_writer, file_stem
from dxecon.report.plotting import sketch
from dxecon.report.rendering import render_drawing
from dxecon.report.templating import templates_of
from dxecon.store.files.atomic_write import Content

logger = logging.getLogger(__name__)

MOST_ROWS = 2_000
_NAMES = ("Name", "Label", "Where", "Remark", "Step", "Kind", "Input")  # columns never marked


class Confidential(str):
    """Text that a report marks, in the way that NICE's papers do: highlighted and underlined."""

    confidential = True


class Method(str):
    """Sentences that read the same whatever the results are, so can tell nothing confidential."""


@dataclass
class Document:
    title: str
    subtitle: str = ""
    blocks: list[dict[str, Any]] = field(default_factory=list)
    files: dict[str, Content] = field(default_factory=dict)  # by path within the output folder
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)  # of the CSV files, by name
    labels: Labels = field(default_factory=Labels)  # shown in tables for the model's names
    effect: Effect = QALYS  # after which the columns that would hold QALYs are named
    earlier: EarlierFigures | None = None  # of the folder that it is for
    added_at: dict[str, int] = field(default_factory=dict)  # how many blocks precede each table

    def with_labels(self, labels: Labels) -> Self:
        """The same document, for adding a part whose names are not the model's."""
        view = copy(self)
        view.labels, view.effect = labels, QALYS
        return view

    def section(self, title: str) -> None:
        logger.info("Writing the report: %s", title[0].lower() + title[1:])
        self._add("section", text=title)

    def heading(self, title: str) -> None:
        self._add("heading", text=title)

    def text(self, *sentences: str, style: str = "") -> None:
        """A paragraph. `style` is `lead` for the answer, or `alert` for what must not be missed."""
        if parts := list(filter(None, sentences)):
            self._add("text", text=" ".join(parts), parts=parts, style=style)

    def method(self, method: str, *findings: str) -> None:
        """A paragraph that says how an analysis is made, and then anything that it found."""
        self.text(Method(method), *findings)

    def bullets(self, items: Iterable[str]) -> None:
        if listed := list(items):
            self._add("bullets", points=listed)

    def table(
        self,
        caption: str,
        table: pd.DataFrame,
        *,
        folded: bool = False,
        marked: Iterable[bool] = (),
        data: pd.DataFrame | None = None,
    ) -> None:
        """A table, under which the page names a CSV file that holds it.

        `marked` says of each row whether its values are confidential. Its names never are.
        Where `table` has been rounded or reworded, `data` is what that file must hold.
        """
        if table.empty:
            return
        shown = self.labels.applied(self.effect.shown(table.head(MOST_ROWS)))
        cells = formatted(shown, self.effect.words)
        cells = cells.loc[:, (cells != "").any()]
        if len(table) > MOST_ROWS:
            caption += f" The first {MOST_ROWS:,} of {len(table):,} rows; no CSV file is cut short."
        rows = cells.to_numpy().tolist()
        for row in compress(rows, marked):
            for at, name in enumerate(cells.columns):
                row[at] = row[at] if name in _NAMES or not row[at] else Confidential(row[at])
        self._add(
            "table",
            caption=caption,
            columns=[(name, is_numeric(cells[name])) for name in cells.columns],
            rows=rows,
            folded=folded or len(table) > 45,
            data=self.effect.named(table if data is None else data),
        )

    def figure(
        self, name: str, caption: str, result: object, kind: str | None = None, **options: Any
    ) -> None:
        self.drawing(name, caption, *sketch(result, kind, **options))
        self.blocks[-1]["shows"] = repr(options.get("strategy"))

    def drawing(
        self, name: str, caption: str, draw: Callable[..., None], size: tuple[float, float]
    ) -> None:
        """A figure of any function of the axes, such as one that sets results side by side."""
        name = _free_name(name, lambda own: f"figures/{own}.png" in self.files)
        render = partial(render_drawing, draw, size)
        png, svg = self.earlier.rendered(name, [draw, size], render) if self.earlier else render()
        self.files |= {f"figures/{name}.png": png, f"figures/{name}.svg": svg}
        self._add("figure", caption=caption, name=name, svg=base64.b64encode(svg).decode())

    def csv(self, name: str, table: pd.DataFrame) -> None:
        name = _free_name(name, lambda own: own in self.tables)
        self.tables[name], self.added_at[name] = self.effect.named(table), len(self.blocks)

    def html(self) -> bytes:
        return self._page(self._tables_with_paths())

    def _page(self, tables: Iterable[tuple[dict[str, Any], str]]) -> bytes:
        page = templates_of("dxecon.report").get_template("report.html")
        csv_of = {block["number"]: path for block, path in tables}
        return page.render(document=self, csv_of=csv_of, layout=wide_tables).encode()

    def outputs(self) -> dict[str, Content]:
        """The page and every file that goes with it, by path within the output folder."""
        tables = list(self._tables_with_paths())
        shown = {path: csv_writer(block["data"]) for block, path in tables}
        named = {f"tables/{name}.csv": csv_writer(table) for name, table in self.tables.items()}
        return shown | named | self.files | {"report.html": self._page(tables)}

    def _tables_with_paths(self) -> Iterator[tuple[dict[str, Any], str]]:
        """Each table with a CSV file that holds it: a named one, or else one of its own."""
        for at, block in enumerate(self.blocks):
            if block["kind"] == "table":
                name = self._nearest_holder(block["data"], at) or f"table_{block['number']}"
                yield block, f"tables/{name}.csv"

    def _nearest_holder(self, table: pd.DataFrame, at: int) -> str | None:
        nearest_first = sorted(self.tables, key=lambda name: abs(self.added_at[name] - at - 0.5))
        return next((name for name in nearest_first if _holds(self.tables[name], table)), None)

    def _add(self, kind: str, **content: Any) -> None:
        number = 1 + sum(block["kind"] == kind for block in self.blocks)
        self.blocks.append({"kind": kind, "number": number, **content})


def _free_name(name: str, is_taken: Callable[[str], bool]) -> str:
    plain = file_stem(name)[:50]
    names = chain([plain], (f"{plain}_{number}" for number in count(2)))
    return next(own for own in names if not is_taken(own))


def _holds(whole: pd.DataFrame, part: pd.DataFrame) -> bool:
    """Whether `whole` has each column of `part` and, in those, each of its rows."""
    if not set(part.columns) <= set(whole.columns):
        return False
    wanted, held = (
        pd.util.hash_pandas_object(table[part.columns], index=False) for table in (part, whole)
    )
    return bool(wanted.isin(held).all())
