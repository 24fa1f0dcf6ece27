"""A setting that formulas read, such as the discount rate."""

from dataclasses import dataclass

import numpy as np

from dxecon.graph.expressions.nodes import Expression, Kind
from dxecon.graph.expressions.rows import Rows, Values
from dxecon.graph.streams import Array

DISCOUNT_COSTS = "discount.costs"


@dataclass(frozen=True)
class SettingValue(Kind):
    """Its definition and its node. No analysis varies it, but an export has it as an input."""

    name: str  # of that input
    number: float
    note: str = ""
    inputs: frozenset[str] = frozenset()

    def expression(self, scope: Values) -> Expression:
        return self.of()

    def compute(self, rows: Rows, *args: Expression) -> Array:
        return np.array([self.number])
