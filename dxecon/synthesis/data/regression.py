"""Covariates as columns of a design matrix, and the values at which a fit predicts."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dxecon.errors import InputError, listed, nearest, warn
from dxecon.graph.streams import Array
from dxecon.tables.filters import meaning

Point = Mapping[str, float | str]  # a number or a category for each covariate


class Term(NamedTuple):
    """A number less its mean, over its SD; or one category against the first."""

    covariate: str
    category: str | None = None
    centre: float = 0.0
    scale: float = 1.0

    @property
    def name(self) -> str:
        return self.covariate if self.category is None else f"{self.covariate}={self.category}"

    def value(self, given: ArrayLike) -> Array:
        if self.category is None:
            return (np.asarray(given) - self.centre) / self.scale
        return np.asarray(np.asarray(given) == self.category, float)


class Regression:
    """Categories are in alphabetical order, so the order of the rows changes nothing."""

    def __init__(self, table: pd.DataFrame, covariates: Sequence[str]) -> None:
        self._table = table
        self.terms: list[Term] = []
        self._categories: dict[str, list[str]] = {}
        self._default: dict[str, float | str] = {}
        for name in covariates:
            if pd.api.types.is_numeric_dtype(column := table[name]):
                self._default[name] = centre = float(column.mean())
                self.terms.append(Term(name, None, centre, float(column.std())))
            else:
                first, *others = self._categories[name] = sorted(set(column), key=str.casefold)
                self._default[name] = first
                self.terms += [Term(name, category) for category in others]

    def vector(self, point: Point) -> Array:
        return np.array([1, *(term.value(point[term.covariate]) for term in self.terms)], float)

    def matrix(self) -> Array:
        """The same for each row of the table, as (term, row)."""
        values = (term.value(self._table[term.covariate].to_numpy()) for term in self.terms)
        return np.array([np.ones(len(self._table)), *values], float)

    def categories(self) -> list[tuple[str, str]]:
        return [(name, one) for name, known in self._categories.items() for one in known]

    def first(self, covariate: str) -> str:
        return self._categories[covariate][0]

    def point(
        self, at: Mapping[str, object], *, warn_outside: bool = False, others: Point | None = None
    ) -> Point:
        """The values asked for. One left out is as in `others`, or its mean or first category."""
        for note in self.outside(at) if warn_outside else ():
            warn(note)
        return {**(others or self._default), **self._asked(at)}

    def outside(self, at: Mapping[str, object]) -> list[str]:
        """A sentence for each value that lies beyond those of the studies."""
        notes = []
        for name, value in self._asked(at).items():
            column = self._table[name]
            if isinstance(value, float) and not column.min() <= value <= column.max():
                notes.append(
                    f"{name} = {value:g} is outside the studies' range, {column.min():g} to "
                    f"{column.max():g}, so the accuracy there is extrapolated."
                )
        return notes

    def describe(self, at: Mapping[str, object]) -> str:
        asked = self._asked(at)
        return listed(
            f"{name} = {value if isinstance(value, str) else format(value, '.6g')}"
            + (
                f" ({'the first category' if name in self._categories else 'the mean'}, by default)"
                if name not in asked
                else ""
            )
            for name, value in (self._default | asked).items()
        )

    def _asked(self, at: Mapping[str, object]) -> dict[str, float | str]:
        names = {name.casefold(): name for name in self._default}
        asked: dict[str, float | str] = {}
        for key, value in at.items():
            if (name := names.get(str(key).strip().casefold())) is None:
                known = listed(self._default)
                raise InputError(
                    f"`at` gives a value for {key!r}, which is not a covariate of this fit."
                    f"{nearest(str(key), self._default)} Name it in `covariate` too, or leave it "
                    f"out.{f' The covariates are {known}.' if names else ''}"
                )
            if name in asked:
                raise InputError(f"`at` gives {name} twice. Give one value.")
            read = self._category if name in self._categories else self._number
            asked[name] = read(name, str(value).strip())
        return asked

    def _category(self, name: str, text: str) -> str:
        known = self._categories[name]
        for category in known:
            if meaning(category) == meaning(text):
                return category
        raise InputError(
            f"`at`: no study has {name} {text!r}.{nearest(text, known)} Choose "
            f"{listed(known, 'or')}."
        )

    def _number(self, name: str, text: str) -> float:
        try:
            number = float(text.removesuffix("%"))
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise InputError(
                f"`at`: {name} is {text!r}, but this covariate is a number. Give one value, such "
                f"as {self._default[name]:.3g}."
            )
        return number
