"""Reading one prior from its text, and checking that it suits its parameter."""

import math
import re
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from dxecon.errors import InputError
from dxecon.graph.distributions.recipes import Distribution, parse_distribution
from dxecon.graph.streams import Array
from dxecon.special import betaln, xlogy

CHANCE = (0.0, 1.0, "a chance lies from 0 to 1. Try beta(45, 5)")
RANGES = {
    "sd": (0.0, np.inf, "an SD cannot be negative. Try halfnormal(1) or uniform(0, 2)"),
    "correlation": (-1.0, 1.0, "a correlation lies from -1 to 1. Try uniform(-1, 1) or lkj(2)"),
    "dependence": (-1.0, 1.0, "the strength of dependence lies from -1 to 1. Try uniform(0, 1)"),
    **dict.fromkeys(("sensitivity", "specificity", "prevalence", "share"), CHANCE),
}


@dataclass(frozen=True)
class LKJ:
    """Density in proportion to det^(eta - 1), after Lewandowski et al. (2009).

    `logpdf` is for two effects, whose determinant is 1 - r^2.
    """

    eta: float
    family = "lkj"
    support = (-1.0, 1.0)

    def logpdf(self, x: Array) -> Array:
        """The log density of the one correlation of two effects."""
        return xlogy(self.eta - 1, (1 - x) * (1 + x)) - betaln(0.5, self.eta)


Prior = Distribution | LKJ


@lru_cache(maxsize=256)
def as_prior(text: str) -> Prior:
    """The distribution that a user wrote, such as `normal(0, 2)` or `lkj(2)`."""
    if not text.strip().startswith("lkj"):
        return parse_distribution(text)
    match = re.fullmatch(r"\s*lkj\s*\(\s*(?:eta\s*=\s*)?(\d+\.?\d*|\.\d+)\s*\)\s*", text)
    if not match or not 0 < float(match[1]) < math.inf:
        raise InputError(f"{text!r} needs one number above 0. Write one like lkj(2).")
    return LKJ(float(match[1]))


def as_matrix_prior(text: str, *, otherwise: str) -> LKJ:
    """The prior of a matrix of correlations. `otherwise` explains why any other is refused."""
    prior = as_prior(text)
    if isinstance(prior, LKJ):
        return prior
    if (prior.family, prior.support) == ("uniform", (-1, 1)):
        return LKJ(1.0)  # uniform correlations, kept where they make a correlation matrix
    raise InputError(f"The prior for correlation is {text!r}, but {otherwise}.")


def check_support(name: str, text: str, *, kind: str, if_unbounded: str) -> None:
    """Refuse a prior that cannot be read, or whose range does not suit its parameter.

    Parameters
    ----------
    name, text
        The parameter and its prior, as the user wrote them.
    kind
        A key of RANGES. Any other kind can be any number.
    if_unbounded
        The explanation, for such a kind, of why a bounded prior is refused.
    """
    try:
        prior = as_prior(text)
    except InputError as error:
        raise InputError(f"The prior for {name}: {error}") from None
    low, high = prior.support
    if kind in RANGES:
        least, most, meaning = RANGES[kind]
        suits = low >= least and high <= most
    else:
        suits, meaning = prior.family not in ("beta", "logitnormal", "lkj"), if_unbounded
    if not suits:
        raise InputError(
            f"The prior for {name}: {text!r} runs from {low:g} to {high:g}, but {meaning}."
        )


def normal_approximation(prior: Prior) -> tuple[float, float]:
    """The centre and precision of a normal distribution like the prior of a mean."""
    assert isinstance(prior, Distribution)
    low, centre, high = prior.quantile(np.array([0.16, 0.5, 0.84]))
    return float(centre), float(4 / (high - low) ** 2)
