"""The links between a chance and the scale on which studies differ, for arrays and for tensors."""

from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from dxecon import special

# A number, an array or a PyTensor tensor, which has no types; a result is of the same kind.
Values = Any
Function = Callable[[Values], Values]


def _either(on_arrays: Function, on_tensors: Callable[[ModuleType, Values], Values]) -> Function:
    """One function for both, which imports PyTensor only when it meets a tensor."""

    def function(x: Values) -> Values:
        if not hasattr(x, "owner"):
            return on_arrays(x)
        import pytensor.tensor as pt

        return on_tensors(pt, x)

    return function


_exp = _either(np.exp, lambda pt, x: pt.exp(x))
_log = _either(np.log, lambda pt, x: pt.log(x))
_log1p = _either(np.log1p, lambda pt, x: pt.log1p(x))
_log1mexp = _either(lambda x: np.log(-np.expm1(x)), lambda pt, x: pt.log1mexp(x))
_ndtri = _either(special.ndtri, lambda pt, p: np.sqrt(2) * pt.erfinv(2 * p - 1))
# erfc underflows beyond 37 SDs, where nothing is left of a posterior.
_log_ndtr = _either(
    special.log_ndtr, lambda pt, x: pt.log(pt.erfc(-pt.maximum(x, -37) / np.sqrt(2)) / 2)
)
softplus = _either(
    lambda x: np.maximum(x, 0) + np.log1p(np.exp(-abs(x))), lambda pt, x: pt.softplus(x)
)


class Link(NamedTuple):
    """A link function x = g(p).

    Attributes
    ----------
    name
        As the option ``link`` spells it.
    formula
        p in the language of model files, with {} for x.
    scale
        From p to x.
    log_chances
        From x to log p and log(1 - p), each accurate where the other is near 0.
    log_slope
        From x to log dp/dx, which turns a density of p into one of x.
    """

    name: str
    formula: str
    scale: Function
    log_chances: Callable[[Values], tuple[Values, Values]]
    log_slope: Function

    def chance(self, x: Values) -> Values:
        """The p for which g(p) = x."""
        return _exp(self.log_chances(x)[0])


LINKS = {
    "logit": Link(
        "logit",
        "expit({})",
        lambda p: _log(p) - _log1p(-p),
        lambda x: (-softplus(-x), -softplus(x)),
        lambda x: x - 2 * softplus(x),
    ),
    "probit": Link(
        "probit",
        "normal_cdf({})",
        _ndtri,
        lambda x: (_log_ndtr(x), _log_ndtr(-x)),
        lambda x: -(x**2 + np.log(2 * np.pi)) / 2,
    ),
    "cloglog": Link(
        "cloglog",
        "1 - exp(-exp({}))",
        lambda p: _log(-_log1p(-p)),
        lambda x: (_log1mexp(-_exp(x)), -_exp(x)),
        lambda x: x - _exp(x),
    ),
}
