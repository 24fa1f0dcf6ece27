"""What an analysis returns: a frozen table that prints well and knows how it was made."""

from dataclasses import dataclass, field
from html import escape

import pandas as pd

from dxecon.display import Labels, as_text, formatted


@dataclass(frozen=True)
class Context:
    """What a table or figure must know of its analysis to speak in the same terms as the rest."""

    strategies: tuple[str, ...]
    featured: tuple[str, ...]  # all of them or, among many, the frontier and its near rivals
    comparator: str
    wtp: tuple[float, ...]
    currency: str
    labels: Labels = field(default_factory=Labels)


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """`table` holds the numbers at full precision, and `plot(result)` draws them.

    `details` holds any further tables by name, and `notes` what a reader should know.
    """

    title: str
    table: pd.DataFrame
    notes: tuple[str, ...] = ()
    details: dict[str, pd.DataFrame] = field(default_factory=dict)
    _kind: str = ""  # which figure draws it
    _context: Context | None = None
    _shown: tuple[str, ...] = ()  # the columns to print, if not all

    def _brief(self) -> pd.DataFrame:
        return self.table[list(self._shown)] if self._shown else self.table

    def __repr__(self) -> str:
        return "\n".join([self.title, as_text(self._brief()), *self.notes])

    def _repr_html_(self) -> str:
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.notes)
        table = formatted(self._brief()).to_html(index=False, max_rows=60)
        return f"<p><b>{escape(self.title)}</b></p>{table}{notes}"
