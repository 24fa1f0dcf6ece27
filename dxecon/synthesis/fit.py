"""What the result of every synthesis has."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

import numpy as np
import pandas as pd

from dxecon.errors import plural
from dxecon.files import File
from dxecon.synthesis import printing
from dxecon.synthesis.data.regression import Regression
from dxecon.synthesis.engines.priors.choice import no_priors
from dxecon.synthesis.engines.samplers.diagnostics import FAILED as FAILED
from dxecon.synthesis.engines.samplers.diagnostics import no_diagnostics
from dxecon.synthesis.inputs import METHODS, Data, Options

if TYPE_CHECKING:
    from dxecon.graph.evidence import Evidence


D = TypeVar("D", bound=Data, covariant=True)
O = TypeVar("O", bound=Options, covariant=True)  # noqa: E741


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit(Generic[D, O]):
    """A fitted model, as `synthesize` and `load_fit` return it.

    `table` has the estimate (the posterior median, or the maximum likelihood estimate), its 95%
    interval and its Monte Carlo error, by quantity or, with several tests, by test and quantity.
    `draws` has one correlated draw a row, as `chains` equal consecutive chains. `notes` says what
    an analyst should know, and `passed` whether the fit met its diagnostics. With three studies or
    fewer, `alternative` is the fit under wider SD priors. Each model adds methods of its own.
    """

    # A subclass adds no field, so that one format stores them all: its own state goes in these.
    _parts: Mapping[str, pd.DataFrame]  # tables, whose index is stored only if it has a name
    _facts: Mapping[str, Any] = field(default_factory=dict)  # anything that JSON can hold
    _options: O
    _files: Mapping[str, File] = field(default_factory=dict)  # its studies, if from a file
    _kind: ClassVar[str]  # names its figures and its part of a report

    studies: D
    table: pd.DataFrame
    sampler: str | None = None
    priors: pd.DataFrame = field(default_factory=no_priors)
    diagnostics: pd.DataFrame = field(default_factory=no_diagnostics)
    notes: tuple[str, ...] = ()
    passed: bool = True
    chains: int = 0
    alternative: Any = None  # a fit of the same kind

    @property
    def model(self) -> str:
        return self._options.model

    @property
    def method(self) -> str:
        return self._options.method

    @property
    def seed(self) -> int:
        return self._options.seed

    @property
    def description(self) -> str:
        studies = plural(len(self.studies), "study", "studies")
        return f"{self._name}, {METHODS[self.method]}, {studies}"

    @property
    def _name(self) -> str:
        return f"{self.model.replace('-', ' ').capitalize()} model"

    @cached_property
    def draws(self) -> pd.DataFrame:
        """As many rows as were asked for, evenly spaced if more had to be made."""
        return self._thinned("draws")

    def _thinned(self, part: str) -> pd.DataFrame:
        made, size = self._parts[part], self._options.draws
        return made.iloc[np.arange(size) * len(made) // size].reset_index(drop=True)

    def _by_test(self) -> pd.DataFrame:
        """`table` with the columns test and quantity first, however many tests there are."""
        table = self.table.reset_index()
        if "test" not in table:
            table.insert(0, "test", self.studies.test)
        return table

    def _caveats(self) -> tuple[str, ...]:
        """The notes on its studies and on itself, and any covariate at which it extrapolates."""
        options: Any = self._options
        at = getattr(options, "at", None)
        outside = Regression(self.studies.table, options.covariate).outside(at) if at else []
        return (*self.studies.notes, *self.notes, *outside)

    def _remarks(self) -> list[str]:
        """A model's own lines under the printed table, such as each default that it took."""
        return []

    def evidence(
        self,
        target: str | Mapping[str, str] | None = None,
        *,
        at: Mapping[str, object] | None = None,
    ) -> "Evidence":
        """The draws as a decision model takes them: by default the `mean`, `at` any covariates."""
        from dxecon.synthesis.evidence.entries import make_evidence

        asked = {key: raw for key, raw in {"target": target, "at": at}.items() if raw is not None}
        # A doubtful fit exists in Python only if its maker allowed it.
        return make_evidence(fit=self, allow_failed_diagnostics=not self.passed, **asked)

    def save(self, path: str | PathLike[str], *, force: bool = False) -> None:
        """Write a netCDF file that `load_fit` reads.

        Parameters
        ----------
        path
            The file, in a folder that exists.
        force
            Replace whatever has this name. By default only a fit that was saved so is replaced.
        """
        from dxecon.synthesis.storage import save_fit

        save_fit(self, path, force=force)

    def __repr__(self) -> str:
        return printing.as_text(self)

    def _repr_html_(self) -> str:
        return printing.as_html(self)
