"""The n and k of a repeated screen: n rounds, and positive if at least k of them are."""

from collections.abc import Mapping
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from dxecon.errors import warn
from dxecon.graph.expressions.rows import ROUNDING
from dxecon.graph.streams import Array
from dxecon.spec.places import Origin, Place
from dxecon.spec.records import Number, Record, Whole, parse

_Share = Annotated[Number, Field(ge=0, le=1)]


class _Screen(Record):
    sensitivity: _Share
    specificity: _Share
    max_fnf: _Share
    max_fpf: _Share
    max_rounds: Annotated[Whole, Field(ge=1, le=500)]


class _Correlation(Record):
    diseased: _Share
    healthy: _Share


def repeated_screen(
    *,
    sensitivity: float,
    specificity: float,
    max_fnf: float,
    max_fpf: float,
    correlation: float | Mapping[str, float] = 0,
    max_rounds: int = 30,
) -> pd.DataFrame:
    """Find each screen of "at least k positives in n rounds" that meets two error rates.

    Parameters
    ----------
    sensitivity, specificity
        Of one round.
    max_fnf
        The greatest share of the diseased that may be missed.
    max_fpf
        The greatest share of the healthy that may be called positive.
    correlation
        Phi, from 0 to 1, between any two rounds in one person; or
        ``{"diseased": ..., "healthy": ...}``. The count of positives is then beta-binomial.
    max_rounds
        The largest n to try.

    Returns
    -------
    pandas.DataFrame
        The columns ``n``, ``k``, ``fnf`` and ``fpf``, with the fewest rounds first. If no screen
        will do, it is empty, and you are warned.

    Examples
    --------
    >>> repeated_screen(sensitivity=0.7, specificity=0.8, max_fnf=0.05, max_fpf=0.05)
    """
    place = Place(Origin("repeated_screen"))
    given = (sensitivity, specificity, max_fnf, max_fpf, max_rounds)
    screen = parse(_Screen, dict(zip(_Screen.model_fields, given, strict=True)), place)
    if not isinstance(correlation, Mapping):
        correlation = dict.fromkeys(_Correlation.model_fields, correlation)
    phi = parse(_Correlation, correlation, place / "correlation")
    rows = []
    diseased = healthy = np.ones(1)
    for n in range(1, screen.max_rounds + 1):
        diseased = _one_more_round(diseased, screen.sensitivity, phi.diseased)
        healthy = _one_more_round(healthy, 1 - screen.specificity, phi.healthy)
        rows += [(n, k, diseased[:k].sum(), healthy[k:].sum()) for k in range(1, n + 1)]
    table = pd.DataFrame(rows, columns=["n", "k", "fnf", "fpf"])
    limits = np.array([screen.max_fnf, screen.max_fpf]) * (1 + ROUNDING)
    meets = (table[["fnf", "fpf"]] <= limits).all(axis="columns")
    if not meets.any():
        warn(
            f"No screen of up to {screen.max_rounds} rounds meets both error rates. Allow more "
            "rounds or more errors; correlated rounds may never get there."
        )
    return table[meets].reset_index(drop=True)


def _one_more_round(chances: Array, p: float, phi: float) -> Array:
    """The chances of 0 to n + 1 positives, from those of 0 to n.

    Polya's urn, which gives the beta-binomial: after j positives in n rounds, the next is positive
    with chance (p (1 - phi) + j phi) / (1 - phi + n phi). At phi = 0 that is the binomial.
    """
    n = len(chances) - 1
    positive = (p * (1 - phi) + np.arange(n + 1) * phi) / (1 - phi + n * phi) if n else p
    return np.r_[chances * (1 - positive), 0] + np.r_[0, chances * positive]
