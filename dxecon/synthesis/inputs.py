"""What every model is fitted from: its options, and a user's table once checked."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, TypedDict

import numpy as np
import pandas as pd
from pydantic import Field

from dxecon.errors import InputError
from dxecon.graph.streams import stream
from dxecon.spec.records import Record, Text, Texts, Whole, described, offered
from dxecon.synthesis.data.regression import Regression

METHODS = {
    "bayes": "Bayesian",
    "ml": "maximum likelihood",
    "bootstrap": "parametric bootstrap",
    "pql": "penalised quasi-likelihood",
}
SAMPLERS = ("auto", "collapsed", "nuts")
MAX_DRAWS = 1_000_000


class Reading(TypedDict):
    exclude: Sequence[str]
    where: Mapping[str, object]
    columns: Mapping[str, str]


class Options(Record):
    """The options of every model. A subclass adds a model's own, and may change a default."""

    model: Text = described("The model to fit. By default bivariate.", "bivariate")
    method: Text = described("How to fit it. By default bayes.", "bayes")
    sampler: Text = described(
        "The sampler of a Bayesian fit.", "auto", json_schema_extra=offered(SAMPLERS)
    )
    test: Texts = described("Keep these tests, in this order.", [])
    exclude: Texts = described("Studies to leave out.", [])
    where: dict[str, object] = described(
        "Keep only the rows with these values, as in {setting: primary care}, or that "
        "pass a condition, as in {year: '>= 2010'}.",
        {},
    )
    columns: dict[str, Text] = described(
        "The file's heading or node for each name, as in {tp: Hits}.", {}
    )
    priors: dict[str, Text] = described("Priors by name, as in {sd: halfnormal(1)}.", {})
    draws: Annotated[Whole, Field(ge=1, le=MAX_DRAWS)] = 10_000
    seed: Annotated[Whole, Field(ge=0, le=2**63)] = 1

    @property
    def fit_seed(self) -> int:
        """The seed of a fit's own streams, whether `synthesize` or a model's run asks for it."""
        # The stream's name is part of what a seed means: another would move every result.
        return int(stream(self.seed, "review fit").integers(2**31))

    @property
    def reading(self) -> Reading:
        """The options that choose a table's rows and columns, as the readers take them."""
        return {"exclude": self.exclude, "where": self.where, "columns": self.columns}

    @property
    def covariate_values(self) -> Mapping[str, object]:
        """The option `at`, in a model that has it."""
        return getattr(self, "at", {})

    @property
    def may_be_cached(self) -> bool:
        """Whether the fit holds nothing that should stay out of the cache."""
        return True

    def regression(self, studies: "Data") -> Regression:
        """The regression on these studies' covariates. It has no terms in a model that has none."""
        return Regression(studies.table, getattr(self, "covariate", ()))

    def mark(self, key: str) -> str:
        """The words that follow an option's value in print, if that is its default."""
        return "" if self.given(key) else " (default)"


@dataclass(frozen=True, eq=False)
class Data:
    """A user's table, checked. `table` and `details` are all that a fit may rest on."""

    table: pd.DataFrame  # with a column `study`
    tests: tuple[str, ...] = ("",)
    source: str = ""
    excluded: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    details: Mapping[str, Any] = field(default_factory=dict)  # anything that JSON can hold
    # Why no new fit may be made of it. A run that stored its fit still opens.
    faults: tuple[str, ...] = ()
    personal: tuple[Path, ...] = ()  # its files, if their rows are people: no result embeds them

    def __len__(self) -> int:
        return self._count

    @cached_property
    def _count(self) -> int:
        return len(self.names)

    @property
    def names(self) -> list[str]:
        """Each study once, in the file's order."""
        return list(dict.fromkeys(self.table["study"].tolist()))

    @property
    def test(self) -> str:
        """The test's name, where there is one test and the file names it."""
        return self.tests[0] if len(self.tests) == 1 else ""


def stream_of(seed: int, kind: str, counts: bytes) -> np.random.Generator:
    """Named after the counts, so that fits of different data are independent under one seed."""
    return stream(seed, f"{kind} {hashlib.sha256(counts).hexdigest()}")


def check_draws(studies: Data, draws: int, *, each: int, most: int) -> None:
    """Refuse so many draws, of `each` numbers, that a fit would hold over `most`."""
    if draws * each > most:
        raise InputError(
            f"{studies.source}: {draws:,} draws of {each:,} values each are too many to hold in "
            f"memory. Ask for at most {most // each:,}."
        )
