"""Writing a tape, an array of cells at a time, with no step that is repeated or not needed."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from dxecon.graph.streams import Array
from dxecon.synthesis.engines.tape.replay import Indices, Step, Tape, kernel_address


class Recorder:
    """Its methods take and give arrays of the numbers of cells, and broadcast as numpy does."""

    def __init__(self, coordinates: int) -> None:
        self._size = 0
        self._blocks: list[tuple[Indices, Indices, Indices, Indices]] = []  # cells, steps, a and b
        self._constants: dict[float, int] = {}
        self._known: dict[tuple[Step, bytes, bytes], Indices] = {}
        self._kernel = np.zeros(0, np.int64), np.zeros(0), np.zeros(0, np.int64)
        self.point = self._given(coordinates)
        self.zero, self.one = self.constant(0), self.constant(1)

    def constant(self, values: ArrayLike) -> Indices:
        """The cells that hold these numbers. Equal numbers share one."""
        numbers = np.asarray(values, float)
        flat = numbers.ravel().tolist()
        new = [number for number in dict.fromkeys(flat) if number not in self._constants]
        self._constants.update(zip(new, self._given(len(new)).tolist(), strict=True))
        return np.array([self._constants[one] for one in flat], np.int64).reshape(numbers.shape)

    def step(self, step: Step, left: Indices, right: Indices | None = None) -> Indices:
        """The cells of one operation on each pair of operands."""
        a, b = np.broadcast_arrays(left, self.zero if right is None else right)
        cells, zero, one = np.full(a.shape, -1, np.int64), self.zero, self.one
        # Masks and triangular matrices are mostly zeros and ones, which need no step.
        plain = {
            Step.ADD: [(a == zero, b), (b == zero, a)],
            Step.SUB: [(b == zero, a)],
            Step.MUL: [(a == one, b), (b == one, a), ((a == zero) | (b == zero), zero)],
            Step.WHEN: [(b == one, a), ((a == zero) | (b == zero), zero)],
        }
        for where, same in plain.get(step, []):
            cells = np.where(where, same, cells)
        needed = cells < 0
        cells[needed] = self._append(step, a[needed], b[needed])
        return cells

    def total(self, cells: Indices, axes: tuple[int, ...]) -> Indices:
        """The cells of the sums over these axes, added in pairs."""
        terms = np.moveaxis(cells, axes, range(len(axes)))
        count, shape = int(np.prod(terms.shape[: len(axes)])), terms.shape[len(axes) :]
        terms = np.concatenate([terms.reshape(count, *shape), np.full((1, *shape), self.zero)])
        while half := len(terms) // 2:
            pairs = self.step(Step.ADD, terms[:half], terms[half : 2 * half])
            terms = np.concatenate([pairs, terms[2 * half :]])
        return terms[0, ...]

    def call(
        self,
        kernel: Callable[..., None],
        arguments: Indices,
        numbers: Array,
        integers: Indices,
        results: int,
    ) -> Indices:
        """The results of a tape's one kernel. Only the last of them has a gradient."""
        key = Step.CALL, arguments.tobytes(), b""
        if key not in self._known:
            assert not len(self._kernel[0]), "a tape has room for one kernel"
            left = np.concatenate([arguments, np.full(results, self.zero)])
            before = np.concatenate([[self.zero], self._size + np.arange(len(left) - 1)])
            steps = np.repeat([Step.ARGUMENT, Step.CALL], [len(left) - 1, 1])
            self._known[key] = self._block(steps, left, before)[len(arguments) :]
            call = [len(arguments), len(numbers), len(integers), len(left), kernel_address(kernel)]
            self._kernel = np.array(call), np.array(numbers, float), np.array(integers, np.int64)
        return self._known[key]

    def tape(self, outputs: Indices) -> Tape:
        """The cells on which the outputs rest, numbered afresh."""
        live = np.zeros(self._size, bool)
        live[self.point] = live[outputs] = live[self.zero] = True
        for cells, steps, a, b in reversed(self._blocks):
            used = live[cells] | (steps >= Step.ARGUMENT)
            live[cells] = used
            live[a[used]] = live[b[used]] = True
        _, steps, a, b = (np.concatenate(part)[live] for part in zip(*self._blocks, strict=True))
        values, number = np.zeros(self._size), np.cumsum(live) - 1
        values[list(self._constants.values())] = list(self._constants)
        return Tape(steps, number[a], number[b], number[outputs], values[live], *self._kernel)

    def _given(self, count: int) -> Indices:
        """Cells that are their own operands, so that the gradient goes no further."""
        own = self._size + np.arange(count)
        return self._block(np.full(count, Step.GIVEN), own, own)

    def _append(self, step: Step, a: Indices, b: Indices) -> Indices:
        key = step, a.tobytes(), b.tobytes()
        if key not in self._known:
            self._known[key] = self._block(np.full(len(a), step), a, b)
        return self._known[key]

    def _block(self, steps: Indices, a: Indices, b: Indices) -> Indices:
        cells = self._size + np.arange(len(steps))
        self._blocks.append((cells, steps.astype(np.int64), a, b))
        self._size += len(cells)
        return cells
