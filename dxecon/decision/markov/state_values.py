"""The chances of a state's moves and its rewards, read from the model's values and checked."""

from collections.abc import Collection, Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dxecon.decision.markov.chain import State
from dxecon.decision.markov.starts import Start
from dxecon.decision.markov.trace import Item
from dxecon.errors import listed
from dxecon.graph.definitions import SUM_REMEDY, SUM_TOLERANCE
from dxecon.graph.expressions.rows import ROUNDING, Values, in_draws
from dxecon.graph.streams import Array


class Reward(NamedTuple):
    item: Item
    on_move: int | None  # for a toll, its move's position
    amount: Array


def chances_of(state: State, scope: Values) -> dict[str, Array]:
    """The chance of each move in a cycle, by where it leads. Nothing is rescaled."""
    names = [move.chance for move in state.moves if move.chance]
    row = scope.remember(state.moves, names, lambda owner: _row(state, owner))
    return {move.to: chance for move, chance in zip(state.moves, row, strict=True)}


def _left_by(chances: Collection[Array]) -> Array:
    """The smallest arrays are taken off first, as a pass over those of many cycles is slow."""
    return reduce(np.subtract, sorted(chances, key=np.size), np.ones(1))


def _row(state: State, scope: Values) -> list[Array]:
    given = {move.to: scope[move.chance] for move in state.moves if move.chance}
    place, left = state.place / "to", _left_by(given.values())

    def fault(wrong: NDArray[np.bool_], values: Array) -> str:
        extent = in_draws(wrong)
        found = f"as far as {values[wrong][np.abs(values[wrong]).argmax()]:.6g}"
        return f"{extent} ({found if extent else found.replace('as far as', 'it is')})."

    least, least_left = {to: chance.min() for to, chance in given.items()}, left.min()
    may_exceed_one = min([least_left, *least.values()]) < 0
    for to, chance in given.items():
        if least[to] < -ROUNDING or (may_exceed_one and chance.max() > 1 + ROUNDING):
            wrong = (chance < -ROUNDING) | (chance > 1 + ROUNDING)
            raise (place / to).error(
                f"the probability of moving from {state.name} to {to} is outside 0 to 1"
                f"{fault(wrong, chance)} Draw it from a beta distribution, or apply any hazard "
                "ratio to a `rate`."
            )
    has_rest = len(given) < len(state.moves)
    if least_left < -SUM_TOLERANCE or (not has_rest and left.max() > SUM_TOLERANCE):
        wrong = left < -SUM_TOLERANCE if has_rest else np.abs(left) > SUM_TOLERANCE
        problem = "sum to more than 1, so `rest` is negative" if has_rest else "do not sum to 1"
        raise place.error(
            f"the probabilities of moving from {state.name} to {listed(given)} {problem}"
            f"{fault(wrong, left if has_rest else 1 - left)} "
            + (SUM_REMEDY if has_rest else "Correct them, or write `rest` for one of them.")
        )
    return [given.get(move.to, left) for move in state.moves]


def rewards_of(start: Start, state: State, scope: Values) -> Iterator[Reward]:
    written = [(state.name, None, state.cost, state.utility)]
    tolls = [(move.to, at, move.cost, move.qalys) for at, move in enumerate(state.moves)]
    for name, move, cost, qalys in (*written, *tolls):
        amounts = {Item("qalys", name): scope[qalys]} if qalys else {}
        for category, part in start.layout.categories[cost].items() if cost else ():
            amounts[Item("cost", name, category)] = scope[part]
        for item, amount in amounts.items():
            if amount.flat[0] or amount.any():  # the first number nearly always settles it
                yield Reward(item, move, amount)
    if state.alive:
        yield Reward(Item("life_years", state.name), None, np.ones(1))
