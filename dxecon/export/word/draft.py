"""One section's blocks on their way to Word."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from dxecon.display import Labels, is_numeric
from dxecon.effects import QALYS, Effect
from dxecon.export.redaction import MASK
from dxecon.report.document import Document

Block = dict[str, Any]
_WORDS = ("Status", "As written", "Section")  # columns of text, whatever their cells look like


class Draft(Document):
    """It draws a figure only when the Word file asks for it."""

    def __init__(self, labels: Labels | None = None, effect: Effect = QALYS) -> None:
        super().__init__(title="", labels=labels or Labels(), effect=effect)

    def drawing(
        self, name: str, caption: str, draw: Callable[..., None], size: tuple[float, float]
    ) -> None:
        self._add("figure", caption=caption, name=name, draw=draw, size=size, shows="")

    def table(self, caption: str, table: pd.DataFrame, **options: Any) -> None:
        super().table(caption, table, **options)
        if table.empty:
            return
        block = self.blocks[-1]
        for at, (name, _) in enumerate(block["columns"]):  # a mask may stand for a number
            cells = pd.Series([row[at].replace(MASK, "") for row in block["rows"]])
            block["columns"][at] = name, is_numeric(cells) and name not in _WORDS

    def owed(self, what: str) -> None:
        """A gap that only the report's author can fill."""
        self.text(f"[To complete: {what}]", style="owed")

    def withheld(self, what: str) -> None:
        self.text(f"{MASK} {what}", style="withheld")
