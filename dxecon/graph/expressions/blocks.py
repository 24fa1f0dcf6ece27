"""A numerical method in blocks of draws, which bound its memory and which workers can share."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from dxecon.errors import InputError
from dxecon.graph.expressions.methods import Arguments
from dxecon.graph.expressions.nodes import DRAW, Expression
from dxecon.graph.expressions.rows import Rows, faulty_draws
from dxecon.graph.streams import Array
from dxecon.packing import Packed
from dxecon.parallel import spread

T = TypeVar("T")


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


def in_blocks(
    method: Callable[[Arguments], T], values: Arguments, most: int
) -> list[tuple[int, T]]:
    """The size of each block of at most `most` draws, and what the method gives for it.

    The blocks rest on the number of draws alone, and never on who works them out. Any note that
    the method leaves is lost.
    """
    rows = values.rows
    is_long = rows.draws > most and not rows.at_means and not isinstance(rows, _SomeRows)
    known = _inputs(values.nodes.values(), rows) if is_long else {}
    if any(_is_by_draw(own, rows) for own in known.values()):
        ends = np.linspace(0, rows.draws, -(-rows.draws // most) + 1, dtype=int).tolist()
        blocks = [slice(*pair) for pair in pairwise(ends)]
        packed = Packed(partial(_in_block, method, values.nodes, rows, list(known)))
        jobs = (partial(packed, b, [_cut(own, rows, b) for own in known.values()]) for b in blocks)
        # A fault is told of all the draws, below.
        with suppress(InputError), faulty_draws():
            return list(zip(np.diff(ends).tolist(), spread(jobs, len(blocks)), strict=True))
    return [(rows.draws, method(values))]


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
    # Copied, so that they lie in memory as a worker's do: a sum's last digits rest on that.
    known = dict(zip(inputs, map(np.ascontiguousarray, drawn), strict=True))
    own = _SomeRows(rows.draws, rows.seed, samples=rows.samples, some=some, known=known)
    return method(Arguments(nodes, own))


def _inputs(roots: Iterable[Expression], rows: Rows) -> dict[Expression, Array]:
    """The nearest values behind these nodes that vary by no variable, such as `age`."""
    found, seen, waiting = {}, set(), list(roots)
    while waiting:
        if (node := waiting.pop()) in seen:
            continue
        seen.add(node)
        value = None
        if node.axes <= {DRAW}:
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
