"""The top of a smooth curve that is known on a grid, and how wide that top is."""

import numpy as np
from numpy.polynomial import polynomial

from dxecon.graph.streams import Array

NEIGHBOURS = 3  # grid points on each side through which a polynomial is drawn


def peak(positions: Array, values: Array) -> tuple[float, Array]:
    """The maximum of the first column between grid points, and every column there.

    A polynomial through the best grid point and its neighbours is good to about 1e-7.
    """
    top = int(np.nanargmax(values[:, 0]))
    if (local := _local(positions, values, top)) is None:
        return float(positions[top]), values[top]
    unit, coefficients = local
    low, high = (
        positions[np.clip([top - 1, top + 1], 0, len(positions) - 1)] - positions[top]
    ) / unit
    inside = _roots(np.asarray(polynomial.polyder(coefficients[:, 0]), float), low, high)
    step = max([0.0, *inside], key=lambda x: polynomial.polyval(x, coefficients[:, 0]))
    return float(positions[top] + step * unit), values[top] + polynomial.polyval(step, coefficients)


def plateau(
    positions: Array, values: Array, top: float, level: float, is_smooth: bool = True
) -> list[float]:
    """The ends of the unbroken stretch around the position `top` that stays above `level`."""
    ends = []
    for outwards in (np.flatnonzero(positions < top)[::-1], np.flatnonzero(positions > top)):
        inner = top
        for at in outwards:
            if not values[at] >= level:
                inner = _crossing(positions, values, int(at), inner, level) if is_smooth else inner
                break
            inner = float(positions[at])
        ends.append(inner)
    return ends


def _crossing(positions: Array, values: Array, outer: int, inner: float, level: float) -> float:
    if (local := _local(positions, values[:, None], outer)) is None:
        return inner  # beside an infeasible point, the last that is known to be good
    unit, shifted = local[0], polynomial.polyadd(local[1][:, 0], [values[outer] - level])
    end = (inner - positions[outer]) / unit
    roots = _roots(shifted, min(0, end), max(0, end))
    return float(positions[outer] + unit * max(roots, key=abs, default=end))


def _local(positions: Array, values: Array, at: int) -> tuple[float, Array] | None:
    """A unit of distance from the point `at`, and in it the polynomials of change from there."""
    start = max(0, min(at - NEIGHBOURS, len(positions) - 2 * NEIGHBOURS - 1))
    window = slice(start, start + 2 * NEIGHBOURS + 1)
    if np.isnan(values[window]).any() or not np.ptp(values[window, 0]):
        return None
    unit = float(np.diff(positions[window]).mean())
    powers = np.vander((positions[window] - positions[at]) / unit, increasing=True)
    return unit, np.linalg.solve(powers, values[window] - values[at])


def _roots(coefficients: Array, low: float, high: float) -> list[float]:
    roots = polynomial.polyroots(coefficients).astype(complex)
    return [root.real for root in roots if not root.imag and low < root.real < high]
