"""The links between a chance and the scale on which studies differ, for arrays and for tensors."""

from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from dxecon import special

Values = Any  # a number, an array or a PyTensor tensor; the result is of the same kind
Rule = Callable[[Any, Values], Values]  # of a namespace of functions, and the values

_ON_ARRAYS = SimpleNamespace(
    exp=np.exp,
    log=np.log,
    log1p=np.log1p,
    log1mexp=lambda x: np.log(-np.expm1(x)),
    softplus=lambda x: np.maximum(x, 0) + np.log1p(np.exp(-abs(x))),
    log_ndtr=special.log_ndtr,
    ndtri=special.ndtri,
)


def _functions(values: Values) -> SimpleNamespace:
    if not hasattr(values, "owner"):
        return _ON_ARRAYS
    import pytensor.tensor as pt

    def log_ndtr(x: Values) -> Values:
        # erfc underflows beyond 37 SDs, where nothing is left of a posterior.
        return pt.log(pt.erfc(-pt.maximum(x, -37) / np.sqrt(2)) / 2)

    return SimpleNamespace(
        **{name: getattr(pt, name) for name in ("exp", "log", "log1p", "log1mexp", "softplus")},
        log_ndtr=log_ndtr,
        ndtri=lambda p: np.sqrt(2) * pt.erfinv(2 * p - 1),
    )


def softplus(x: Values) -> Values:
    """log(1 + exp x), without overflow."""
    return _functions(x).softplus(x)


@dataclass(frozen=True)
class Link:
    """x = g(p)."""

    name: str
    formula: str  # p in the language of model files, with {} for x
    _scale: Rule
    _log_chances: Rule
    _log_slope: Rule

    def scale(self, p: Values) -> Values:
        """g(p)."""
        return self._scale(_functions(p), p)

    def chance(self, x: Values) -> Values:
        """The p for which g(p) = x."""
        return _functions(x).exp(self.log_chances(x)[0])

    def log_chances(self, x: Values) -> tuple[Values, Values]:
        """log p and log(1 - p), each accurate where the other is near 0."""
        return self._log_chances(_functions(x), x)

    def log_slope(self, x: Values) -> Values:
        """log dp/dx, which turns a density of p into one of x."""
        return self._log_slope(_functions(x), x)


LINKS = {
    link.name: link
    for link in (
        Link(
            "logit",
            "expit({})",
            lambda f, p: f.log(p) - f.log1p(-p),
            lambda f, x: (-f.softplus(-x), -f.softplus(x)),
            lambda f, x: x - 2 * f.softplus(x),
        ),
        Link(
            "probit",
            "normal_cdf({})",
            lambda f, p: f.ndtri(p),
            lambda f, x: (f.log_ndtr(x), f.log_ndtr(-x)),
            lambda f, x: -(x**2 + np.log(2 * np.pi)) / 2,
        ),
        Link(
            "cloglog",
            "1 - exp(-exp({}))",
            lambda f, p: f.log(-f.log1p(-p)),
            lambda f, x: (f.log1mexp(-f.exp(x)), -f.exp(x)),
            lambda f, x: x - f.exp(x),
        ),
    )
}
