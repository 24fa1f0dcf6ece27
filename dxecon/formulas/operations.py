"""Every operation of a formula, with its meaning in numpy, in Excel and in R.

To give model files a new function, add one entry to `FUNCTIONS`.

In a template, {0} is the first argument as it stands, {p[0]} the same in brackets if it needs them,
and {all} every argument. What a template gives must need no brackets itself. Excel's may use only
functions that Excel 2016 has.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from dxecon import special
from dxecon.formulas.quantiles import beta_quantile, gamma_quantile

Array = NDArray[np.float64]

LARGEST = 1e60  # of any value, so that the square of a product of two is still finite
# Twelve steps of 1 / 12 may fall just short of 1 in floating point.
SLACK = 1e-9
CERTAIN = 1e150  # stands for an infinite rate, which leaves nobody to the others
_TERMS = 8  # of the continued fraction for a gamma's far tail


@dataclass(frozen=True)
class Operation:
    numpy: Callable[..., Array]
    excel: str = ""  # an operator has none: both languages write it between its arguments
    r: str = ""
    least: int = 1  # arguments
    most: int = 1


def _each(pairwise: Callable[[Array, Array], Array]) -> Callable[..., Array]:
    return lambda *terms: reduce(pairwise, terms)


def _comparison(holds: Callable[[Array, Array], NDArray[np.bool_]]) -> Operation:
    """True is 1, and a comparison with what is undefined is undefined."""
    return Operation(lambda a, b: np.where(np.isnan(a) | np.isnan(b), np.nan, holds(a, b)))


def _if_else(test: Array, yes: Array, no: Array) -> Array:
    return np.where(np.isnan(test), test, np.where(test, yes, no))


def _log_gamma_tail(x: Array, shape: Array, side: Array) -> Array:
    """The log of a standard gamma's chance of being above x or, where `side` is negative, below."""
    x, shape, side = np.broadcast_arrays(x, shape, side)
    # The smaller tail is the one that is known to full precision.
    is_low, tail = x < shape, np.empty(x.shape)
    tail[is_low] = special.gammainc(shape[is_low], x[is_low])
    tail[~is_low] = special.gammaincc(shape[~is_low], x[~is_low])
    found = np.where(is_low == (side < 0), np.log(np.maximum(tail, 1e-300)), np.log1p(-tail))
    if (is_far := (tail < 1e-290) & ~is_low & (side >= 0)).any():
        x, shape, fraction = x[is_far], shape[is_far], np.zeros(1)
        for k in range(_TERMS, 0, -1):
            fraction = k * (k - shape) / (x + 2 * k + 1 - shape - fraction)
        found[is_far] = shape * np.log(x) - x - special.gammaln(shape)
        found[is_far] -= np.log(x + 1 - shape - fraction)
    return found


def _log_gamma_tail_in_excel() -> str:
    """It has only the lower tail, so a small upper one is Legendre's continued fraction too."""
    below, fraction = "GAMMADIST({0},{1},1,TRUE)", ""
    for k in range(_TERMS, 0, -1):
        fraction = f"-{k}*({k}-{{p[1]}})/({{p[0]}}+{2 * k + 1}-{{p[1]}}{fraction})"
    far = f"{{p[1]}}*LN({{0}})-{{p[0]}}-GAMMALN({{1}})-LN({{p[0]}}+1-{{p[1]}}{fraction})"
    return f"IF({{p[2]}}<0,LN(MAX({below},1E-300)),IF({below}<0.999999,LN(1-{below}),{far}))"


# Those that a model file can use.
FUNCTIONS = {
    "exp": Operation(np.exp, "EXP({0})", "exp({0})"),
    "log": Operation(np.log, "LN({0})", "log({0})"),
    "sqrt": Operation(np.sqrt, "SQRT({0})", "sqrt({0})"),
    "logit": Operation(special.logit, "LN({p[0]}/(1-{p[0]}))", "qlogis({0})"),
    "expit": Operation(special.expit, "(1/(1+EXP(MIN(-{p[0]},700))))", "plogis({0})"),
    "normal_cdf": Operation(special.ndtr, "NORMSDIST({0})", "pnorm({0})"),
    "abs": Operation(np.abs, "ABS({0})", "abs({0})"),
    "floor": Operation(lambda x: np.floor(x + SLACK), "INT({0}+1E-9)", "floor({0} + 1e-9)"),
    "min": Operation(_each(np.minimum), "MIN({all})", "pmin({all})", least=2, most=100),
    "max": Operation(_each(np.maximum), "MAX({all})", "pmax({all})", least=2, most=100),
    "ifelse": Operation(_if_else, "IF({all})", "if_else({all})", least=3, most=3),
    "probability": Operation(
        lambda rate, years: -np.expm1(-rate * years),
        "(1-EXP(-{p[0]}*{p[1]}))",
        "(-expm1(-{p[0]} * {p[1]}))",
        least=2,
        most=2,
    ),
}
COMPARISONS = {
    "<": _comparison(np.less),
    "<=": _comparison(np.less_equal),
    ">": _comparison(np.greater),
    ">=": _comparison(np.greater_equal),
    "==": _comparison(np.equal),
    "!=": _comparison(np.not_equal),
}
OPERATIONS = {
    **FUNCTIONS,
    **COMPARISONS,
    "+": Operation(_each(np.add)),
    "-": Operation(np.subtract),
    "*": Operation(_each(np.multiply)),
    "/": Operation(np.divide),
    "^": Operation(np.power),
    "negate": Operation(np.negative),
    # The rest are for dxecon's own formulas, of distributions, survival curves and cohorts.
    "chance": Operation(lambda hazard: -np.expm1(-hazard), "(1-EXP(-{p[0]}))", "(-expm1(-{p[0]}))"),
    "capped": Operation(lambda rate: np.minimum(rate, CERTAIN)),  # an export leaves this out
    "round_down": Operation(np.floor, "INT({0})", "floor({0})"),
    "log1p": Operation(np.log1p, "LN(1+{p[0]})", "log1p({0})"),
    "exprel": Operation(  # (exp(x) - 1) / x
        special.exprel,
        "IF(ABS({0})<1E-5,1+{p[0]}/2,(EXP({0})-1)/{p[0]})",
        "if_else({p[0]} == 0, 1, expm1({0}) / {p[0]})",
    ),
    "log_normal_cdf": Operation(
        special.log_ndtr, "LN(MAX(NORMSDIST({0}),1E-300))", "pnorm({0}, log.p = TRUE)"
    ),
    "log_gamma_tail": Operation(
        _log_gamma_tail,
        _log_gamma_tail_in_excel(),
        "if_else({p[2]} < 0, pmax(pgamma({0}, {1}, log.p = TRUE), log(1e-300)), "
        "pgamma({0}, {1}, lower.tail = FALSE, log.p = TRUE))",
    ),
    "normal_quantile": Operation(special.ndtri, "NORMSINV({0})", "qnorm({0})"),
    "beta_quantile": Operation(beta_quantile, "BETAINV({all})", "qbeta({all})"),
    "gamma_quantile": Operation(gamma_quantile, "GAMMAINV({all},1)", "qgamma({all})"),
}
