"""Running a tape. It is all in one file because numba's cache watches no other.

Each cell of a tape holds one number: a coordinate of the point, a constant, or the result of a
step on two earlier cells. A tape reaches compiled code as one block of memory, made by `packed`.
"""

import math
from collections.abc import Callable
from enum import IntEnum, auto
from functools import cache
from typing import Any, NamedTuple, TypeVar

import numba
import numpy as np
from llvmlite import ir
from numba import carray, types
from numba.extending import intrinsic, register_jitable
from numpy.typing import NDArray

from dxecon.graph.streams import Array

F = TypeVar("F")
Indices = NDArray[np.int64]
jitable: Callable[[F], F] = register_jitable(error_model="numpy", forceinline=True)

_FLOATS, _INTEGERS = types.CPointer(types.float64), types.CPointer(types.int64)
NOT_FINITE = 4  # nutpie takes a positive status as a divergence


class Step(IntEnum):
    """What a cell makes of its operands a and b. Most read only a."""

    GIVEN = auto()  # a coordinate or a constant
    ADD = auto()
    SUB = auto()
    MUL = auto()
    TRUEDIV = auto()
    POW = auto()
    SQRT = auto()
    ABS = auto()
    EXP = auto()
    LOG = auto()
    LOG1P = auto()
    LOG1MEXP = auto()
    SOFTPLUS = auto()
    SIGMOID = auto()
    SINH = auto()
    COSH = auto()
    TANH = auto()
    ARCSINH = auto()
    ERFC = auto()
    LT = auto()
    EQ = auto()
    WHEN = auto()  # a where b is true, and else 0, even if a is not a number
    # A kernel has a cell for each argument and each result, of which the last is the CALL.
    # Each has the one before as its b, so the gradient flows from the CALL to every argument.
    ARGUMENT = auto()
    CALL = auto()


class Tape(NamedTuple):
    """The point fills the first cells."""

    steps: Indices
    left: Indices  # each cell's a
    right: Indices  # and its b
    outputs: Indices  # the cell of the log density, then those of the values to keep
    values: Array  # only the constants matter
    call: Indices  # any kernel's sizes of arguments, numbers, integers and results; its address
    numbers: Array
    integers: Indices


STEPS, LEFT, RIGHT, OUTPUTS, VALUES, CALL, NUMBERS, INTEGERS, BY_LEFT, BY_RIGHT, PULLS = range(11)


def packed(tape: Tape) -> Indices:
    """Where each part starts, the parts, and room to work. Each chain needs its own."""
    parts = [part.view(np.int64) for part in (*tape, *np.zeros((3, len(tape.steps))))]
    return np.concatenate([np.cumsum([len(parts) + 1, *map(len, parts)]), *parts])


@cache
def kernel_address(function: Callable[..., None]) -> int:
    """Compile a function of pointers to its arguments, numbers, integers, results and sizes."""
    signature = types.void(_FLOATS, _FLOATS, _INTEGERS, _FLOATS, _INTEGERS)
    _KERNELS.append(numba.cfunc(signature, cache=True, error_model="numpy")(function))
    return int(_KERNELS[-1].address)


_KERNELS: list[Any] = []  # an address is good only while its owner lives


def _call_address(typing: Any, address: Any, pointers: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        pointer = context.get_value_type(types.voidptr)
        kind = ir.FunctionType(ir.VoidType(), [pointer] * len(pointers))
        each = (builder.extract_value(given[1], at) for at in range(len(pointers)))
        function = builder.inttoptr(given[0], kind.as_pointer())
        builder.call(function, [builder.inttoptr(one, pointer) for one in each])
        return context.get_dummy_value()

    return types.void(address, pointers), generate


_call = intrinsic(_call_address)


@jitable
def _whole(block: Any, part: int) -> Any:
    """Unsigned, as numba checks a signed index for counting from the end."""
    return carray(block, block[part + 1])[block[part] :].view(np.uint64)


@jitable
def _real(block: Any, part: int) -> Any:
    return _whole(block, part).view(np.float64)


@jitable
def _take(step: int | np.int64, a: float, b: float) -> tuple[float, float, float]:
    """The result, and its slopes in a and b."""
    if step == Step.ADD:
        return a + b, 1.0, 1.0
    if step == Step.MUL:
        return a * b, b, a
    if step == Step.SUB:
        return a - b, 1.0, -1.0
    if step == Step.TRUEDIV:
        return a / b, 1 / b, -a / b / b
    if step == Step.POW:
        return a**b, b * a ** (b - 1), a**b * np.log(a)
    if step == Step.SQRT:
        return np.sqrt(a), 0.5 / np.sqrt(a), 0.0
    if step == Step.ABS:
        return abs(a), math.copysign(1.0, a), 0.0
    if step == Step.EXP:
        return np.exp(a), np.exp(a), 0.0
    if step == Step.LOG:
        return np.log(a), 1 / a, 0.0
    if step == Step.LOG1P:
        return np.log1p(a), 1 / (1 + a), 0.0
    if step == Step.LOG1MEXP:
        whole, rest = np.exp(a), -np.expm1(a)
        return np.log(rest) if whole > 0.5 else np.log1p(-whole), -whole / rest, 0.0
    if step == Step.SOFTPLUS or step == Step.SIGMOID:
        small = np.exp(-abs(a))
        chance = (1.0 if a > 0 else small) / (1 + small)
        if step == Step.SIGMOID:
            return chance, small / (1 + small) ** 2, 0.0
        return max(a, 0.0) + np.log1p(small), chance, 0.0
    if step == Step.SINH:
        sinh = np.sinh(a)
        return sinh, np.sqrt(1 + sinh * sinh), 0.0
    if step == Step.COSH:
        sinh = np.sinh(a)
        return np.sqrt(1 + sinh * sinh), sinh, 0.0
    if step == Step.TANH:
        tanh = np.tanh(a)
        return tanh, 1 - tanh * tanh, 0.0
    if step == Step.ARCSINH:
        return np.arcsinh(a), 1 / np.sqrt(1 + a * a), 0.0
    if step == Step.ERFC:
        return math.erfc(a), -2 / np.sqrt(np.pi) * np.exp(-a * a), 0.0
    if step == Step.LT:
        return 1.0 * (a < b), 0.0, 0.0
    if step == Step.EQ:
        return 1.0 * (a == b), 0.0, 0.0
    if step == Step.WHEN:
        return (a, 1.0, 0.0) if b else (0.0, 0.0, 0.0)
    return a, 0.0, 1.0  # a kernel's cells


@jitable
def _call_kernel(block: Any, end: int) -> None:
    """The kernel writes each argument's slope in its place, and its other results after them."""
    call, values, slopes = _whole(block, CALL), _real(block, VALUES), _real(block, BY_LEFT)
    start = end - np.int64(call[3])
    pointers = (
        values[start:].ctypes.data,
        _real(block, NUMBERS).ctypes.data,
        _whole(block, INTEGERS).ctypes.data,
        slopes[start:].ctypes.data,
        call.ctypes.data,
    )
    _call(call[4], pointers)
    for cell in range(start + np.int64(call[0]), end):
        values[cell], slopes[cell] = slopes[cell], 0.0


@jitable
def _forwards(block: Any, point: Any, size: int) -> None:
    steps, left, right = _whole(block, STEPS), _whole(block, LEFT), _whole(block, RIGHT)
    values, by_left, by_right = _real(block, VALUES), _real(block, BY_LEFT), _real(block, BY_RIGHT)
    for cell in range(size):
        values[cell] = point[cell]
    for cell in range(size, len(steps)):
        step = np.int64(steps[cell])
        if step != Step.GIVEN:
            found = _take(step, values[left[cell]], values[right[cell]])
            values[cell], by_left[cell], by_right[cell] = found
            if step == Step.CALL:
                _call_kernel(block, cell + 1)


@jitable
def _density(size: int, point: Any, gradient: Any, height: Any, block: Any) -> int:
    _forwards(block, point, size)
    left, right, last = _whole(block, LEFT), _whole(block, RIGHT), _whole(block, OUTPUTS)[0]
    by_left, by_right, pulls = _real(block, BY_LEFT), _real(block, BY_RIGHT), _real(block, PULLS)
    pulls[last] = 1.0
    for cell in range(np.int64(last), size - 1, -1):
        pull = pulls[cell]
        if pull != 0:  # a branch that was not taken may have no slope
            pulls[left[cell]] += pull * by_left[cell]
            if by_right[cell] != 0:
                pulls[right[cell]] += pull * by_right[cell]
            pulls[cell] = 0.0
    total = height[0] = _real(block, VALUES)[last]
    for cell in range(size):
        gradient[cell], pulls[cell] = pulls[cell], 0.0
        total += gradient[cell]
    return 0 if np.isfinite(total) else NOT_FINITE


@jitable
def _kept(size: int, width: int, point: Any, kept: Any, block: Any) -> int:
    _forwards(block, point, size)
    values, outputs = _real(block, VALUES), _whole(block, OUTPUTS)
    for at in range(width):
        kept[at] = values[outputs[at + 1]]
    return 0


# The two functions that nutpie calls, with the block as their data.
_compiled = {"cache": True, "error_model": "numpy"}
_SIZE = types.int64
density = numba.cfunc(_SIZE(_SIZE, _FLOATS, _FLOATS, _FLOATS, _INTEGERS), **_compiled)(_density)
kept = numba.cfunc(_SIZE(_SIZE, _SIZE, _FLOATS, _FLOATS, _INTEGERS), **_compiled)(_kept)


def _each_row(rows: int, size: int, width: int, points: Any, results: Any, block: Any) -> None:
    """With no `width`, each result is a gradient and then the log density."""
    for row in range(rows):
        point = carray(points, (rows, size))[row]
        result = carray(results, (rows, width or size + 1))[row]
        if width:
            _kept(size, width, point, result, block)
        elif _density(size, point, result, result[size:], block):
            result[size] = -np.inf


@cache
def _each_row_compiled() -> Any:
    signature = types.void(_SIZE, _SIZE, _SIZE, _FLOATS, _FLOATS, _INTEGERS)
    return numba.cfunc(signature, **_compiled)(_each_row)


def replayed(block: Indices, points: Array, width: int = 0) -> Array:
    """For each row of points, its `width` values to keep, or else its gradient and log density."""
    points = np.ascontiguousarray(points, float)
    results = np.empty((len(points), width or points.shape[-1] + 1))
    function = _each_row_compiled().ctypes
    arrays = zip((points, results, block), function.argtypes[3:], strict=True)
    function(*points.shape, width, *(array.ctypes.data_as(kind) for array, kind in arrays))
    return results
