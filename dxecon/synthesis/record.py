"""What the result of every synthesis holds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from dxecon.errors import plural
from dxecon.files import File
from dxecon.synthesis.engines.priors.choice import no_priors
from dxecon.synthesis.engines.samplers.diagnostics import no_diagnostics
from dxecon.synthesis.estimates import thinned
from dxecon.synthesis.inputs import METHODS, Data, Options


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FitRecord:
    """A fit as printing, storage, the cache and the hand-over of evidence see it.

    `Fit` describes the fields, and adds the methods that call on those modules. Each field of a
    subclass needs its line in `dxecon/store/fits/schema.py`.
    """

    kind: ClassVar[str]  # names its figures and its part of a report

    studies: Data
    options: Options
    table: pd.DataFrame = field(default_factory=pd.DataFrame)  # a model may fill it in last
    sample: pd.DataFrame  # every draw made, which may be more than were asked for
    sampler: str | None = None
    priors: pd.DataFrame = field(default_factory=no_priors)
    diagnostics: pd.DataFrame = field(default_factory=no_diagnostics)
    notes: tuple[str, ...] = ()
    passed: bool = True
    chains: int = 0
    alternative: Self | None = None
    files: Mapping[str, File] = field(default_factory=dict)  # its studies, if from a file

    @property
    def model(self) -> str:
        """The model's name, as `synthesize` takes it."""
        return self.options.model

    @property
    def method(self) -> str:
        """How it was estimated: `bayes`, `ml`, `bootstrap` or `pql`."""
        return self.options.method

    @property
    def seed(self) -> int:
        """The seed of its random numbers."""
        return self.options.seed

    @property
    def description(self) -> str:
        """The model, the method and the number of studies, in one line."""
        studies = plural(len(self.studies), "study", "studies")
        return f"{self.title}, {METHODS[self.method]}, {studies}"

    @property
    def title(self) -> str:
        """The model's name in words."""
        return f"{self.model.replace('-', ' ').capitalize()} model"

    @property
    def accuracy_is_common(self) -> bool:
        """Whether the model gives every study the same accuracy."""
        return False

    @cached_property
    def draws(self) -> pd.DataFrame:
        """As many correlated draws as were asked for, one a row."""
        return self.thinned_sample()

    def thinned_sample(self) -> pd.DataFrame:
        """The rows of `sample` behind `draws`, evenly spaced if more had to be made."""
        rows = thinned(np.arange(len(self.sample)), self.options.draws)
        return self.sample.iloc[rows].reset_index(drop=True)

    def long_table(self) -> pd.DataFrame:
        """`table` with the columns test and quantity first, however many tests there are."""
        table = self.table.reset_index()
        if "test" not in table:
            table.insert(0, "test", self.studies.test)
        return table

    @property
    def covariates_in_words(self) -> str:
        """The values of any covariates at which its summaries hold."""
        regression = self.options.regression(self.studies)
        return regression.describe(self.options.covariate_values) if regression.terms else ""

    def caveats(self) -> tuple[str, ...]:
        """The notes on its studies and on itself, and any covariate at which it extrapolates."""
        outside = self.options.regression(self.studies).outside(self.options.covariate_values)
        return (*self.studies.notes, *self.notes, *outside)

    def remarks(self) -> list[str]:
        """A model's own lines under the printed table, such as each default that it took."""
        return []

    def at_covariates(self, at: Mapping[str, object]) -> Self:
        """The same estimates, with every summary at these values of any covariates."""
        return self
