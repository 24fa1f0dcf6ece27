"""What costs are set against: QALYs, life years, a count of events, or nothing; and its words.

Inside the package the effect is always called `qalys`. Only what a user reads has these words.
"""

import re
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from dxecon.display import money, sentence_case

_IN_A_COLUMN = re.compile(r"(?<![^_])qalys(?![^_])")
_NEEDS_AN_EFFECT = re.compile(r"(\w+_)?(effect|icer|nhb|wtp)(_\w+)?")


@dataclass(frozen=True)
class Effect:
    """The measure of effect of an analysis."""

    kind: Literal["qalys", "life_years", "count", "none"] = "qalys"
    plural: str = "QALYs"
    singular: str = "QALY"
    is_avoided: bool = False  # each event counts as -1, so that more is always better

    @property
    def is_qalys(self) -> bool:
        return self.kind == "qalys"

    @property
    def is_none(self) -> bool:
        """Whether the analysis is a cost comparison."""
        return self.kind == "none"

    @property
    def column(self) -> str:
        """Its name in the columns of tables."""
        return "qalys" if self.is_qalys else "effect"

    @property
    def heading(self) -> str:
        return sentence_case(self.plural)

    @property
    def measures(self) -> dict[str, str]:
        """The word for each total of a cohort."""
        return {"cost": "cost", "qalys": self.plural, "life_years": "life years"}

    @property
    def gained(self) -> str:
        """To follow "for each"."""
        return f"extra {self.singular}" if self.kind == "count" else f"{self.singular} gained"

    @property
    def lost(self) -> str:
        return f"{self.singular} {'forgone' if self.kind == 'count' else 'lost'}"

    def beside(self, costs: str = "costs") -> str:
        """Such as "costs and QALYs"; in a cost comparison, just the word for costs."""
        return costs if self.is_none else f"{costs} and {self.plural}"

    def at(self, wtp: float, currency: str) -> str:
        """The terms of a choice, such as "at £20,000 per QALY"."""
        return "on cost alone" if self.is_none else f"at {money(wtp, currency)} per {self.singular}"

    def opening(self, wtp: float, currency: str) -> str:
        """The same, at the start of a sentence."""
        return sentence_case(self.at(wtp, currency))

    def column_for(self, name: str) -> str:
        """What a column such as `incremental_qalys` is called."""
        return _IN_A_COLUMN.sub(self.column, name) if name.isidentifier() else name

    def named(self, table: pd.DataFrame) -> pd.DataFrame:
        """The table with its columns so called."""
        if self.is_qalys:
            return table
        return table.rename(columns=lambda name: self.column_for(str(name)))

    def shown(self, table: pd.DataFrame) -> pd.DataFrame:
        """The same for a reader, who has no use for ratios or thresholds in a cost comparison."""
        table = self.named(table)
        if not self.is_none:
            return table
        table = table.replace({"status": {"frontier": "cheapest", "dominated": "dearer"}})
        return table.drop(columns=[c for c in table.columns if _NEEDS_AN_EFFECT.fullmatch(c)])

    @property
    def words(self) -> dict[str, str]:
        """For the headings of those columns."""
        return {} if self.is_qalys else {"effect": self.plural}


QALYS = Effect()
LIFE_YEARS = Effect("life_years", "life years", "life year")
NO_EFFECT = Effect("none", "effects", "unit of effect")
