"""Reading and checking any prior; and the priors of the bivariate model and its extensions."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from dxecon.errors import InputError, listed, nearest
from dxecon.graph.distributions.recipes import Distribution, parse_distribution
from dxecon.special import betaln, xlogy
from dxecon.synthesis.engines.design import BIVARIATE, Design
from dxecon.synthesis.engines.quadrature.likelihood import Array

# Those of NICE DSU Technical Support Document 25, in the order of the parameters.
DEFAULTS = {
    "mean_sensitivity": "logistic(0, 1)",
    "mean_specificity": "logistic(0, 1)",
    "sd_sensitivity": "uniform(0, 5)",
    "sd_specificity": "uniform(0, 5)",
    "correlation": "uniform(-1, 1)",
}
FEW_STUDIES = 3
FEW_STUDIES_SD = "halfnormal(1)"
EFFECT = "normal(0, 5)"  # of a category, or of one SD of a numeric covariate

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
        return xlogy(self.eta - 1, (1 - x) * (1 + x)) - betaln(0.5, self.eta)


Prior = Distribution | LKJ


def _defaults(design: Design) -> dict[str, str]:
    defaults = DEFAULTS | {name: EFFECT for name in design.priors if name not in DEFAULTS}
    return defaults | ({"correlation": "lkj(1)"} if design.effects > 2 else {})


def check_priors(given: Mapping[str, str], design: Design) -> None:
    defaults = _defaults(design)
    names = dict.fromkeys([*(name.partition("_")[0] for name in defaults), *defaults])
    for name, text in given.items():
        if name not in names:
            raise InputError(
                f"There is no prior named {name!r}.{nearest(name, names)} "
                f"The priors are {listed(names)}."
            )
        kind = name.partition("_")[0]
        what = (
            "a mean is on the logit scale" if kind == "mean" else "an effect is a change in a logit"
        )
        advice = f"{what}, where any number is possible. Try normal(0, 2)"
        check_support(name, text, kind=kind, if_unbounded=advice)
        if name == "correlation" and design.effects > 2:
            _of_matrix(text)


def _of_matrix(text: str) -> LKJ:
    prior = as_prior(text)
    if isinstance(prior, LKJ):
        return prior
    if prior.family == "uniform" and prior.support == (-1, 1):
        return LKJ(1.0)  # which is flat over all correlation matrices
    raise InputError(
        f"The prior for correlation: {text!r} is for one correlation, but this model has a matrix "
        "of them. Try lkj(1), which is flat, or lkj(2), which leans towards 0."
    )


def prior_table(given: Mapping[str, str], *, few_studies: bool, design: Design) -> pd.DataFrame:
    """Each kind of parameter's prior. One given for a side alone wins over one for both sides."""
    rows = []
    for name, default in _defaults(design).items():
        kind = name.partition("_")[0]
        chosen = given.get(name, given.get(kind))
        if few_studies and kind == "sd":
            default = FEW_STUDIES_SD
        rows.append((name, default if chosen is None else chosen.strip(), chosen is None))
    return pd.DataFrame(rows, columns=["parameter", "prior", "default"])


def no_priors() -> pd.DataFrame:
    return prior_table({}, few_studies=False, design=BIVARIATE).iloc[:0]


def prior_texts(table: pd.DataFrame, design: Design) -> list[str]:
    """The prior of each coefficient and each SD, and last that of the correlations."""
    texts = dict(zip(table["parameter"], table["prior"], strict=True))
    sds = ("sd_sensitivity", "sd_specificity") * (design.effects // 2)
    return [texts[name] for name in (*design.priors, *sds, "correlation")]


def parse_priors(table: pd.DataFrame, design: Design) -> list[Prior]:
    """The same as distributions."""
    *texts, correlation = prior_texts(table, design)
    joint = _of_matrix(correlation) if design.effects > 2 else as_prior(correlation)
    return [*map(as_prior, texts), joint]


@lru_cache(maxsize=256)
def as_prior(text: str) -> Prior:
    if not text.strip().startswith("lkj"):
        return parse_distribution(text)
    match = re.fullmatch(r"\s*lkj\s*\(\s*(?:eta\s*=\s*)?(\d+\.?\d*|\.\d+)\s*\)\s*", text)
    if not match or not 0 < float(match[1]) < math.inf:
        raise InputError(f"{text!r} needs one number above 0. Write one like lkj(2).")
    return LKJ(float(match[1]))


def check_support(name: str, text: str, *, kind: str, if_unbounded: str) -> None:
    """Refuse a prior that cannot be read, or whose range does not suit this kind of parameter.

    `if_unbounded` is the explanation for a kind that is not in RANGES, and so can be any number.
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
