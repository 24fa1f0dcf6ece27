"""A cost at the prices of some year, and the same cost at the model's."""

from dataclasses import dataclass, replace

from dxecon.errors import InputError
from dxecon.graph.definitions import Scaled, scaled
from dxecon.graph.expressions.nodes import Expression
from dxecon.graph.expressions.rows import Values
from dxecon.graph.named_values import PRICE_INDEX, Value
from dxecon.tables.bands import first_year

BASE = f"{PRICE_INDEX}.base"  # the index in the model's own price year


@dataclass(frozen=True)
class Priced:
    """A value with a `price_year` as it is read. `adjusted` makes definitions of it."""

    unadjusted: Value
    year: str  # as written
    inputs: frozenset[str] = frozenset()

    def expression(self, scope: Values) -> Expression:
        raise AssertionError(self.year)


@dataclass(frozen=True, eq=False)
class Adjusted(Scaled):
    """Its amount, times the index of the model's year over that of its own."""

    year: str


def year_of(text: str) -> int:
    """A financial year goes by the year in which it starts."""
    if len(text := text.strip()) == 4 and text.isdecimal():
        return int(text)
    if (year := first_year(text)) is None:
        raise InputError(f"{text!r} is not a year. Write one such as 2017 or 2017/18.")
    return year


def index_name(year: str) -> str:
    return f"{PRICE_INDEX}.{year_of(year)}"


def adjusted(name: str, value: Value, priced: Priced) -> tuple[Value, str, Value]:
    """The value at the model's prices; and the name and the value of the amount as written."""
    own, amount = f"{name}.unadjusted", priced.unadjusted
    amount = replace(
        amount,
        label=value.label and f"{value.label}, at {priced.year} prices",
        source=value.source,
        confidential=value.confidential or amount.confidential,
        public=value.public,
        random=amount.random and own,
    )
    with (value.place / "price_year").blame():
        formula = scaled(own, BASE, index_name(priced.year)).formula
    definition = Adjusted(formula, own, priced.year)
    return replace(value, definition=definition, text=formula.text), own, amount
