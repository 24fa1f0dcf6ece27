"""The result of a synthesis, as users hold it."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path

from dxecon.graph.evidence import Evidence
from dxecon.synthesis import printing
from dxecon.synthesis.evidence.entries import make_evidence
from dxecon.synthesis.record import FitRecord
from dxecon.synthesis.storage import save_fit


class Fit(FitRecord):
    """A fitted model, as `synthesize` and `load_fit` return it.

    It is frozen, and prints as a rounded table. Each model adds methods of its own.

    Attributes
    ----------
    table : pandas.DataFrame
        The `estimate` (the posterior median, or the maximum likelihood estimate), its `lower` and
        `upper` 95% limits and its `mc_error`, by quantity or, with several tests, by test and
        quantity.
    draws : pandas.DataFrame
        One correlated draw a row.
    chains : int
        How many equal consecutive chains `draws` holds; 0 if it is not from Markov chains.
    priors : pandas.DataFrame
        Each parameter's prior, and whether that is the default. Empty unless the fit is Bayesian.
    diagnostics : pandas.DataFrame
        R-hat and the effective sample sizes of each quantity that was judged.
    notes : tuple of str
        What an analyst should know. Each was also raised as a `DxeconWarning`.
    passed : bool
        Whether the fit met its diagnostics. If not, the first note says why.
    alternative : Fit or None
        With three studies or fewer, the same fit under wider priors for the SDs.
    model, method, description : str
        What was fitted, and how.
    sampler : str or None
        The sampler that made a Bayesian fit's draws.
    seed : int
        The seed of its random numbers.
    studies : Data
        The checked table. `studies.names` lists the studies.
    """

    def evidence(
        self,
        target: str | Mapping[str, str] | None = None,
        *,
        at: Mapping[str, object] | None = None,
    ) -> Evidence:
        """Hand the draws to a decision model.

        Parameters
        ----------
        target
            What the decision is about: `mean` (the default), the summary point; `predictive`, one
            new setting in each draw; `population`, the average over settings; or
            ``{"study": NAME}``, that study's shrunken estimate.
        at
            Values of the fit's covariates, such as ``{"age": 60}``. Default: those of the fit.

        Returns
        -------
        Evidence
            An entry for a `Model`'s `evidence`. A run can use at most as many draws as the fit has.

        Examples
        --------
        >>> evidence = {"review": fit.evidence("predictive")}
        """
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
        save_fit(self, Path(path), force=force)

    def __repr__(self) -> str:
        return printing.as_text(self)

    def _repr_html_(self) -> str:
        return printing.as_html(self)
