"""Numbers that a guideline could name."""

import itertools
import math


def roundest(low: float, high: float) -> float:
    """The number in this interval with the fewest digits, a last 5 counting for half a digit."""
    if low == high:
        return low
    power = math.ceil(math.log10(max(abs(low), abs(high))))
    steps = (digit * 10.0**at for at in itertools.count(power, -1) for digit in (1, 0.5))
    rounded = (float(f"{round((low + high) / 2 / step) * step:.14g}") for step in steps)
    return next(point for point in rounded if low <= point <= high)
