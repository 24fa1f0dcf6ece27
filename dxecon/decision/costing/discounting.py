"""The typed amounts that a discount rate does reach, in words that every report shares."""

from dxecon.decision.structure import Structure
from dxecon.formulas.formula import DISCOUNT_RATE


def has_annuity(structure: Structure) -> bool:
    """Whether some cost is an annuity that follows the discount rate."""
    return DISCOUNT_RATE in structure.used


def exceptions(structure: Structure, *, annuities: bool = True) -> list[str]:
    """They follow a sentence which says that typed amounts are discounted already."""
    sentences = []
    if structure.delays:
        sentences.append(
            "The exception is a missed person's later visit: its amounts, and those of the outcome "
            "in which it ends, are discounted from the time of that visit."
        )
    if annuities and has_annuity(structure):
        sentences.append("The rate for costs also sets each annuity that names no rate.")
    return sentences
