"""A numerical method in blocks of draws, which bound its memory and which workers can share."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Any, TypeVar, overload

import numpy as np

from dxecon.errors import InputError
from dxecon.graph.expressions.methods import Arguments
from dxecon.graph.expressions.nodes import DRAW, Expression, behind
from dxecon.graph.expressions.rows import Rows, faulty_draws
from dxecon.graph.streams import Array
from dxecon.packing import Packed
from dxecon.parallel import spread

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True, repr=False, kw_only=True)
class _SomeRows(Rows):
    """Some of a run's draws. `draws` counts them all, so streams and limits are the run's."""

    some: slice
    known: Mapping[Expression, Array] = field(compare=False)

    def __getitem__(self, node: Expression) -> Any:
        if (found := self.known.get(node)) is None:
            found = super().__getitem__(node)
        return _cut(found, self, self.some)

    def means(self) -> Rows:
        return Rows(self.draws, self.seed, samples=self.samples).means()


@overload
def in_blocks(
    method: Callable[[Arguments], T], values: Arguments, most: int
) -> list[tuple[int, T]]: ...


@overload
def in_blocks(
    method: Callable[[Arguments], T],
    values: Arguments,
    most: int,
    collect: Callable[[Iterable[tuple[int, T]]], R],
) -> R: ...


def in_blocks(
    method: Callable[[Arguments], Any],
    values: Arguments,
    most: int,
    collect: Callable[[Iterable[tuple[int, Any]]], Any] = list,
) -> Any:
    """The size of each block of at most `most` draws, and what the method gives for it.

    `collect` gets those as they are made. The blocks rest on the number of draws alone, and never
    on who works them out. Any note that the method leaves is lost.
    """
    rows = values.rows
    known, blocks = _divided(values, most)
    if blocks:
        packed = Packed(partial(_in_block, method, values.nodes, rows, list(known)))
        jobs = (partial(packed, b, [_cut(own, rows, b) for own in known.values()]) for b in blocks)
        sizes = (block.stop - block.start for block in blocks)
        # A fault is told of all the draws, below.
        with suppress(InputError), faulty_draws():
            return collect(zip(sizes, spread(jobs, len(blocks)), strict=True))
    return collect([(rows.draws, method(values))])


def in_turn(
    method: Callable[[Rows, slice], T],
    values: Arguments,
    most: int,
    large: Collection[Expression],
    collect: Callable[[Iterable[tuple[slice, T]]], R],
) -> R | None:
    """As `in_blocks`, but all here, and with no `large` node ever found for all the draws.

    It is None where the draws should go together: if they are few, or have a fault to be told.
    """
    rows = values.rows
    known, blocks = _divided(values, most, large)

    def of_block(some: slice) -> tuple[slice, T]:
        drawn = {node: _cut(own, rows, some) for node, own in known.items()}
        return some, method(_some_rows(rows, some, drawn), some)

    with suppress(InputError), faulty_draws():
        return collect(map(of_block, blocks)) if blocks else None
    return None


def resting_on(source: Expression, roots: Iterable[Expression]) -> set[Expression]:
    """A node, and all that rest on it among these and those behind them."""
    readers: dict[Expression, list[Expression]] = {}
    for node in behind(roots):
        for arg in node.args:
            readers.setdefault(arg, []).append(node)
    found, waiting = set(), [source]
    while waiting:
        found.add(node := waiting.pop())
        waiting += readers.pop(node, ())
    return found


def _divided(
    values: Arguments, most: int, large: Collection[Expression] = ()
) -> tuple[dict[Expression, Array], list[slice]]:
    """The inputs in all the draws, and the blocks; or no blocks, if one will do."""
    rows = values.rows
    is_long = rows.draws > most and not rows.at_means and not isinstance(rows, _SomeRows)
    known = _inputs(values.nodes.values(), rows, large) if is_long else {}
    if not any(_is_by_draw(own, rows) for own in known.values()):
        return known, []
    ends = np.linspace(0, rows.draws, -(-rows.draws // most) + 1, dtype=int).tolist()
    return known, [slice(*pair) for pair in pairwise(ends)]


def side_by_side(sizes: Sequence[int], parts: Sequence[Array]) -> Array:
    """The arrays of blocks of these sizes, as one. One row stands for all if it did so in each."""
    if all(part.shape[-1] == 1 and np.array_equal(part, parts[0]) for part in parts):
        return parts[0]
    shape = np.broadcast_shapes(*(part.shape[:-1] for part in parts))
    filled = [np.broadcast_to(part, (*shape, n)) for n, part in zip(sizes, parts, strict=True)]
    return np.concatenate(filled, axis=-1)


def _in_block(
    method: Callable[[Arguments], T],
    nodes: Mapping[str, Expression],
    rows: Rows,
    inputs: Sequence[Expression],
    some: slice,
    drawn: Sequence[Array],
) -> T:
    return method(Arguments(nodes, _some_rows(rows, some, dict(zip(inputs, drawn, strict=True)))))


def _some_rows(rows: Rows, some: slice, drawn: Mapping[Expression, Array]) -> Rows:
    # Copied, so that they lie in memory as a worker's do: a sum's last digits rest on that.
    known = {node: np.ascontiguousarray(own) for node, own in drawn.items()}
    return _SomeRows(rows.draws, rows.seed, samples=rows.samples, some=some, known=known)


def _inputs(
    roots: Iterable[Expression], rows: Rows, large: Collection[Expression]
) -> dict[Expression, Array]:
    """The nearest values behind these nodes that vary by no variable, such as `age`."""
    found, seen, waiting = {}, set(), list(roots)
    while waiting:
        if (node := waiting.pop()) in seen:
            continue
        seen.add(node)
        value = None
        if node.axes <= {DRAW} and node not in large:
            with suppress(InputError), faulty_draws():  # the method may never read it
                value = rows[node]
        if isinstance(value, np.ndarray):
            found[node] = value
        else:
            waiting += node.args
    return found


def _cut(value: Any, rows: Rows, some: slice) -> Any:
    return value[..., some] if _is_by_draw(value, rows) else value


def _is_by_draw(value: object, rows: Rows) -> bool:
    return isinstance(value, np.ndarray) and value.shape[-1:] == (rows.draws,)
