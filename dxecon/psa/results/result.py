"""What an analysis returns: a frozen table that prints well and knows how it was made."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from html import escape

import pandas as pd

from dxecon.display import Labels, as_text, formatted
from dxecon.effects import QALYS, Effect

MOST_PRINTED = 60


@dataclass(frozen=True)
class Context:
    """What a table or figure must know of its analysis to speak in the same terms as the rest."""

    strategies: tuple[str, ...]
    featured: tuple[str, ...]  # all of them or, among many, the frontier and its near rivals
    comparator: str
    wtp: tuple[float, ...]
    currency: str
    labels: Labels = field(default_factory=Labels)
    effect: Effect = QALYS
    leading: tuple[str, ...] = ()  # those that a table shows, if there are too many to show all
    is_ranked: bool = True  # if not, those two are just the first, as the best would be telling
    own_prevalence: float = math.nan  # the model's, for results at several prevalences
    # For a sweep of dependence, the strategies that have each pair of tests on one path.
    pairs: Mapping[tuple[str, str], Sequence[str]] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """What an analysis found. It prints as a rounded table, and `plot` draws it.

    Attributes
    ----------
    title
        Its heading.
    table
        The numbers at full precision, in the columns of the report's CSV file.
    notes
        What a reader should know.
    details
        Any further tables, by name. Each analysis lists its own.

    Examples
    --------
    >>> sweep = run.prevalence_sweep()
    >>> sweep.table.to_csv("prevalence.csv")
    >>> sweep.details["crossovers"]
    """

    title: str
    table: pd.DataFrame
    notes: tuple[str, ...] = ()
    details: dict[str, pd.DataFrame] = field(default_factory=dict)
    # The rest is for reports and figures: the manual does not promise it.
    kind: str = ""  # which figure draws it
    context: Context | None = None
    shown: tuple[str, ...] = ()  # the columns to print, if not all
    shown_strategies: tuple[str, ...] = ()  # whose rows to print, if not all; a note then says so

    def __post_init__(self) -> None:
        if not (effect := self.effect).is_qalys:
            object.__setattr__(self, "table", effect.named(self.table))
            object.__setattr__(self, "shown", tuple(map(effect.column_for, self.shown)))
            details = {name: effect.named(table) for name, table in self.details.items()}
            object.__setattr__(self, "details", details)

    @property
    def effect(self) -> Effect:
        """The measure of effect, after which the columns that would hold QALYs are named."""
        return self.context.effect if self.context else QALYS

    def printed_table(self) -> pd.DataFrame:
        """The rows and columns of `table` that are printed."""
        table = self.table[list(self.shown)] if self.shown else self.table
        if self.shown_strategies:
            return table[table["strategy"].isin(self.shown_strategies)]
        return table

    @property
    def _most_rows(self) -> int:
        return max(MOST_PRINTED, len(self.shown_strategies))

    def __repr__(self) -> str:
        table = as_text(self.effect.shown(self.printed_table()), self._most_rows, self.effect.words)
        return "\n".join([self.title, table, *self.notes])

    def _repr_html_(self) -> str:
        return self.as_html()

    def as_html(self) -> str:
        """The title, the printed table and the notes, as a notebook shows them."""
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.notes)
        cells = formatted(self.effect.shown(self.printed_table()), self.effect.words)
        table = cells.to_html(index=False, max_rows=self._most_rows)
        return f"<p><b>{escape(self.title)}</b></p>{table}{notes}"
