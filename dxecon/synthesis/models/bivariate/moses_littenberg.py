"""The regression of Moses, Shapiro and Littenberg (1993), Stat Med 12:1293: for teaching only."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from dxecon.errors import FitError, InputError, warn
from dxecon.special import expit, logit
from dxecon.synthesis.data.studies import CELLS, Studies, read_studies
from dxecon.synthesis.models.bivariate.result import curve_points
from dxecon.synthesis.models.study_fit import Points
from dxecon.tables import Source


@dataclass(frozen=True, repr=False)
class MosesLittenberg:
    """The line D = intercept + slope S, for D = logit Se - logit fpf, S = logit Se + logit fpf."""

    intercept: float
    slope: float
    fpf_range: tuple[float, float]

    def curve(self, fpf: Points | None = None) -> pd.DataFrame:
        """Give the ROC curve of the line.

        logit Se = (intercept + (1 + slope) logit fpf) / (1 - slope).

        Parameters
        ----------
        fpf
            False positive fractions, from 0 to 1. Default: points over the range of the studies.

        Returns
        -------
        pandas.DataFrame
            The columns `fpf` and `sensitivity`.
        """
        points = curve_points(self.fpf_range, fpf)
        logits = (self.intercept + (1 + self.slope) * logit(points)) / (1 - self.slope)
        return pd.DataFrame({"fpf": points, "sensitivity": expit(logits)})

    def __repr__(self) -> str:
        return (
            "Moses-Littenberg regression (superseded; for teaching)\n"
            f"intercept {self.intercept:z8.3f}\n"
            f"slope     {self.slope:z8.3f}\n"
            "It adds 0.5 to every cell and ignores the spread between studies, so it has no valid\n"
            "intervals. For a decision, use the bivariate model."
        )


def moses_littenberg(studies: Source | Studies, *, test: str | None = None) -> MosesLittenberg:
    """Fit the superseded regression of Moses, Shapiro and Littenberg, for teaching.

    D = logit Se - logit fpf is regressed on S = logit Se + logit fpf by unweighted least
    squares, with 0.5 added to every cell of every study (1993, Stat Med 12:1293).

    Parameters
    ----------
    studies
        A file or DataFrame with the columns `study`, `tp`, `fp`, `fn` and `tn`.
    test
        Which test, where the table has several.

    Returns
    -------
    MosesLittenberg
        The `intercept` and `slope`, and their `curve()`. It has no valid intervals.

    Examples
    --------
    >>> moses_littenberg("studies.csv").curve([0.1, 0.2])
    """
    checked = studies if isinstance(studies, Studies) else read_studies(studies, test=test)
    complete = (checked.counts.total > 0).all(axis=0).ravel()
    if complete.sum() < 2:
        raise InputError(
            f"{checked.source}: a line needs two studies with both diseased and healthy people, "
            f"and there are {complete.sum()}. Use the bivariate model."
        )
    if not complete.all():
        warn("The Moses-Littenberg line leaves out studies with no diseased or no healthy people.")
    tp, fp, fn, tn = checked.table.loc[complete, CELLS].to_numpy().T + 0.5
    logit_se, logit_fpf = np.log(tp / fn), np.log(fp / tn)
    if min(np.ptp(logit_se + logit_fpf), np.ptp(logit_se), np.ptp(logit_fpf)) < 1e-9:
        raise FitError(
            f"{checked.source}: sensitivity, specificity or S is the same in every study, so the "
            "Moses-Littenberg line gives no curve. Use the bivariate model."
        )
    slope, intercept = np.polyfit(logit_se + logit_fpf, logit_se - logit_fpf, deg=1)
    if abs(slope) > 1:
        warn(f"The Moses-Littenberg slope is {slope:.2f}, so its curve falls as fpf rises.")
    return MosesLittenberg(float(intercept), float(slope), checked.fpf_range)
