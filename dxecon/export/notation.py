"""Terms as text. A language says how it writes each operation; the brackets are worked out here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from dxecon.export.cells.terms import Cell, Op, Term
from dxecon.formulas.operations import COMPARISONS

# How tightly each binds. A sign is loosest, since Excel reads -2^2 as 4 and R as -4.
SIGN, SUM, PRODUCT, POWER, WHOLE = range(5)
_BINDING = {"+": SUM, "-": SUM, "*": PRODUCT, "/": PRODUCT, "^": POWER}


@dataclass
class Notation:
    # By operation, in the form that `dxecon.formulas.operations` describes.
    templates: Mapping[str, str]
    cell: Callable[[Cell], str]
    special: Callable[[Op], str | None]  # for what a template cannot say
    comparisons: Mapping[str, str]
    space: str = ""

    def __call__(self, term: Term) -> str:
        return self._text(term)[0]

    def condition(self, term: Term) -> str:
        """As a test, a comparison need not be made a number first."""
        if not (isinstance(term, Op) and term.name in COMPARISONS):
            return self(term)
        sign = self.comparisons.get(term.name, term.name)
        return f"{self.space}{sign}{self.space}".join(map(self, term.args))

    def _text(self, term: Term) -> tuple[str, int]:
        if isinstance(term, Cell):
            return self.cell(term), WHOLE
        if not isinstance(term, Op):
            return number(float(term.value)), SIGN if term.value < 0 else WHOLE
        if (text := self.special(term)) is not None:
            return text, WHOLE
        if term.name in COMPARISONS:
            return self.templates["truth"].format(self.condition(term)), WHOLE
        if term.name == "negate":
            return f"-{self._bound(term.args[0], WHOLE)}", SIGN
        if (binding := _BINDING.get(term.name)) is not None:
            first, *others = term.args
            parts = [self._bound(first, binding + (binding == POWER))]
            parts += [self._bound(other, binding + 1) for other in others]
            space = self.space * (binding != POWER)
            return f"{space}{term.name}{space}".join(parts), binding
        found = [self._text(arg) for arg in term.args]
        plain = [text for text, _ in found]
        if term.name == "ifelse":
            plain[0] = self.condition(term.args[0])
        closed = [text if binding == WHOLE else f"({text})" for text, binding in found]
        every = f",{self.space}".join(plain)
        return self.templates[term.name].format(*plain, p=closed, all=every), WHOLE

    def _bound(self, term: Term, least: int) -> str:
        text, binding = self._text(term)
        return text if binding >= least else f"({text})"


def number(value: float) -> str:
    return repr(value).removesuffix(".0")
