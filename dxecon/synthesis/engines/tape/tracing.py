"""From a PyTensor graph to a tape.

Whatever rests on the data alone is worked out here, by PyTensor. All else is an array of cells.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.compile.builders import OpFromGraph
from pytensor.graph.basic import Apply, Constant
from pytensor.graph.op import Op
from pytensor.graph.traversal import toposort
from pytensor.raise_op import CheckAndRaise

from dxecon.synthesis.engines.tape import Tensor
from dxecon.synthesis.engines.tape.recording import Recorder
from dxecon.synthesis.engines.tape.replay import Indices, Step, Tape

# Operations that only move numbers about move the cells instead. This many inputs are numbers.
MOVES: dict[str, int | None] = {
    **dict.fromkeys(["DimShuffle", "Reshape", "SpecifyShape", "Alloc", "Split"], 1),
    **dict.fromkeys(["Subtensor", "AdvancedSubtensor", "AdvancedSubtensor1"], 1),
    **dict.fromkeys(["JoinDims", "SplitDims"], 1),
    "IncSubtensor": 2,
    "MakeVector": None,
}


class Kernel(Op):  # type: ignore[misc]
    """A term of the density whose loops and gradient are written out for numba.

    It takes vectors of arguments, numbers and integers, the last two from the data alone. Its
    function gets pointers to those, to zeros for its results, and to the four sizes. It writes
    the slope in each argument, then `extras` further values to keep, and last the log density.
    The operation gives all but the slopes.
    """

    __props__ = ("function", "extras")

    def __init__(self, function: Callable[..., None], extras: int = 0) -> None:
        self.function, self.extras = function, extras

    def make_node(self, *given: Tensor) -> Apply:
        """PyTensor's node for one call, whose result has a known length."""
        return Apply(self, [*map(pt.as_tensor, given)], [pt.vector(shape=(self.extras + 1,))])

    def perform(self, *context: Any) -> None:
        """Refuse to run outside a tape."""
        raise NotImplementedError("A kernel runs only on a tape.")


@dataclass(frozen=True)
class _Varying:
    cells: Indices


def trace(
    outputs: Sequence[Tensor], shapes: Mapping[Tensor, tuple[int, ...]], data: Mapping[Tensor, Any]
) -> tuple[Tape, list[tuple[int, ...]]]:
    """The tape and each output's shape. The point is the variables of `shapes`, end to end."""
    sizes = [int(np.prod(shape)) for shape in shapes.values()]
    recorder = Recorder(sum(sizes))
    parts = zip(shapes.items(), np.split(recorder.point, np.cumsum(sizes)[:-1]), strict=True)
    known = {variable: _Varying(part.reshape(shape)) for (variable, shape), part in parts}
    cells = [_cells(recorder, one) for one in _evaluate(recorder, outputs, {**data, **known})]
    tape = recorder.tape(np.concatenate([one.ravel() for one in cells]))
    return tape, [one.shape for one in cells]


def _cells(recorder: Recorder, value: Any) -> Indices:
    return value.cells if isinstance(value, _Varying) else recorder.constant(value)


def _evaluate(recorder: Recorder, outputs: Sequence[Tensor], known: dict[Tensor, Any]) -> list[Any]:
    def value(variable: Tensor) -> Any:
        return variable.data if isinstance(variable, Constant) else known[variable]

    for node in toposort(outputs, blockers=list(known)):
        inputs = [value(variable) for variable in node.inputs]
        known.update(zip(node.outputs, _apply(recorder, node, inputs), strict=True))
    return [value(variable) for variable in outputs]


def _apply(recorder: Recorder, node: Any, inputs: list[Any]) -> list[Any]:
    op, name = node.op, type(node.op).__name__
    if isinstance(op, CheckAndRaise):  # priors were checked when they were read
        return inputs[:1]
    if isinstance(op, OpFromGraph):
        inner = dict(zip(op.inner_inputs, inputs, strict=True))
        return _evaluate(recorder, op.inner_outputs, inner)
    if not any(isinstance(one, _Varying) for one in inputs):
        return _perform(node, inputs)
    if name in ("Shape", "Shape_i"):
        return _perform(node, [inputs[0].cells])
    if isinstance(op, Kernel):
        arguments, reals, integers = inputs
        results = recorder.call(op.function, arguments.cells, reals, integers, op.extras + 1)
        return [_Varying(results)]
    if name == "Join" or (name in MOVES and getattr(op, "set_instead_of_inc", True)):
        # PyTensor 2 gives a join its axis as a first input.
        start = int(name == "Join" and node.inputs[0].ndim == 0)
        numbers = slice(start, MOVES.get(name))
        inputs[numbers] = [_cells(recorder, one).astype(float) for one in inputs[numbers]]
        return [_Varying(np.asarray(one).astype(np.int64)) for one in _perform(node, inputs)]
    cells = [_cells(recorder, one) for one in inputs]
    if name == "Elemwise":
        return [_Varying(_elementwise(recorder, type(op.scalar_op).__name__, cells))]
    if name == "Sum":
        axes = range(cells[0].ndim) if op.axis is None else op.axis
        return [_Varying(recorder.total(cells[0], tuple(axes)))]
    if type(getattr(op, "core_op", op)).__name__ == "Dot":
        products = recorder.step(Step.MUL, cells[0][..., None], cells[1][..., None, :, :])
        return [_Varying(recorder.total(products, (-2,)))]
    raise NotImplementedError(f"A tape has no rule for {op}.")


def _perform(node: Any, inputs: list[Any]) -> list[Any]:
    results: list[list[Any]] = [[None] for _ in node.outputs]
    with np.errstate(all="ignore"):  # a branch that is not taken may hold anything
        node.op.perform(node, inputs, results)
    return [result[0] for result in results]


def _elementwise(recorder: Recorder, name: str, cells: list[Indices]) -> Indices:
    """PyTensor's scalar operation of this name. True is 1 and false is 0."""
    zero, one = recorder.zero, recorder.one
    add, minus, times, below, equal, when = (
        partial(recorder.step, step)
        for step in (Step.ADD, Step.SUB, Step.MUL, Step.LT, Step.EQ, Step.WHEN)
    )

    def switch(test: Indices, yes: Indices, no: Indices) -> Indices:
        opposite = np.where(test == one, zero, minus(one, test))
        return add(when(yes, test), when(no, opposite))

    def power(a: Indices, b: Indices) -> Indices:
        if (b == recorder.constant(2)).all():
            return times(a, a)
        if (b == recorder.constant(0.5)).all():
            return recorder.step(Step.SQRT, a)
        return recorder.step(Step.POW, a, b)

    rules: dict[str, Callable[..., Indices]] = {
        "Add": lambda *terms: reduce(add, terms),
        "Mul": lambda *factors: reduce(times, factors),
        "Neg": lambda a: minus(zero, a),
        "Sqr": lambda a: times(a, a),
        "Reciprocal": lambda a: recorder.step(Step.TRUEDIV, one, a),
        "Pow": power,
        "Cast": lambda a: a,
        "Identity": lambda a: a,
        "Second": lambda _, b: b,
        "GT": lambda a, b: below(b, a),
        "LE": lambda a, b: add(below(a, b), equal(a, b)),
        "GE": lambda a, b: add(below(b, a), equal(a, b)),
        "NEQ": lambda a, b: minus(one, equal(a, b)),
        "IsNan": lambda a: minus(one, equal(a, a)),
        "IsInf": lambda a: equal(recorder.step(Step.ABS, a), recorder.constant(np.inf)),
        "Invert": lambda a: minus(one, a),
        "AND": times,
        "OR": lambda a, b: below(zero, add(a, b)),
        "Switch": switch,
        "Maximum": lambda a, b: switch(below(a, b), b, a),
        "Minimum": lambda a, b: switch(below(b, a), b, a),
    }
    if name not in rules and name.upper() not in Step.__members__:
        raise NotImplementedError(f"A tape has no rule for {name}.")
    rule = rules.get(name) or partial(recorder.step, Step[name.upper()])
    return np.asarray(rule(*np.broadcast_arrays(*cells)))
