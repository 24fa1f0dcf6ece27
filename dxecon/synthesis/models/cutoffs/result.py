"""The result of the model of Jones et al."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial

import numpy as np
import pandas as pd

from dxecon.errors import InputError
from dxecon.graph.streams import Array, stream
from dxecon.special import expit
from dxecon.synthesis.data.studies import Studies
from dxecon.synthesis.engines.maximum_likelihood.intervals import LOGIT
from dxecon.synthesis.fit import Fit
from dxecon.synthesis.inputs import Options
from dxecon.synthesis.models.cutoffs.bayes import draw_study_effects
from dxecon.synthesis.models.cutoffs.intervals import Columns, CutoffUncertainty, columns_of
from dxecon.synthesis.models.cutoffs.likelihood import EFFECTS, box_cox
from dxecon.synthesis.models.cutoffs.one_test import (
    CutoffOptions,
    at_covariates,
    model_of,
    regression_of,
)
from dxecon.synthesis.models.cutoffs.reading import cutoff_range, shown_cutoffs
from dxecon.synthesis.models.cutoffs.structures import POWER, CutoffModel

SIDES = {"sensitivity": "diseased", "specificity": "healthy"}
ACCURACIES = (*SIDES, *(f"predictive_{side}" for side in SIDES))
CURVE_POINTS = 61
ENDS = ("", "_lower", "_upper")

Points = float | Sequence[float] | Array


def rises_with_location(side: str, positive: str) -> bool:
    return (side == "sensitivity") == (positive == "above")


def logit_accuracy(name: str, cutoff: float, positive: str, columns: Columns) -> Array:
    """One of ACCURACIES: logit P(marker > c) = (location - g(c)) / scale, or minus that."""
    side = name.removeprefix("predictive_")
    kind = "mean" if side == name else "predictive"
    location, log_scale = (columns[f"{kind}_{e}_{SIDES[side]}"] for e in ("location", "log_scale"))
    logit = (location - box_cox(np.log(cutoff), columns.get(POWER, 0))) * np.exp(-log_scale)
    return logit if rises_with_location(side, positive) else -logit


def accuracy_interval(
    known: CutoffUncertainty, name: str, cutoff: float, positive: str
) -> list[float]:
    summary = partial(logit_accuracy, name.removeprefix("predictive_"), cutoff, positive)
    if name in SIDES:
        return known.interval(summary, LOGIT)
    return known.prediction(partial(logit_accuracy, name, cutoff, positive), summary, LOGIT)


def known_from(
    parts: Mapping[str, pd.DataFrame], read: Callable[[pd.DataFrame], Columns]
) -> CutoffUncertainty:
    return CutoffUncertainty(
        read(parts["sample"]), read(parts["maximum"]) if "maximum" in parts else None
    )


def as_points(given: Points, name: str, low: float, high: float, wanted: str) -> Array:
    """Numbers that lie strictly between two limits."""
    try:
        points = np.asarray(given, float).ravel()
    except (TypeError, ValueError):
        raise InputError(f"{name} is {given!r}, but must be a number or a list of them.") from None
    for point in points[~((points > low) & (points < high))]:
        raise InputError(f"{name} is {point:g}, but must be {wanted}.")
    return points


def options_line(options: Options, keys: Sequence[str]) -> str:
    choices = (f"{k} {getattr(options, k)}{' (default)' * (not options.given(k))}" for k in keys)
    return f"Options: {'; '.join(choices)}."


class CutoffFit(Fit[Studies, CutoffOptions]):
    """The accuracy of one marker at every cut-off."""

    _kind = "cutoffs"

    @property
    def _name(self) -> str:
        return "Cut-off model"

    @cached_property
    def _known(self) -> CutoffUncertainty:
        return known_from(
            self._parts, partial(at_covariates, studies=self.studies, options=self._options)
        )

    @cached_property
    def _model(self) -> CutoffModel:
        return model_of(self.studies, self._options)

    @property
    def _cutoffs(self) -> dict[str, float]:
        return shown_cutoffs(self.studies.table, self._options.cutoff)

    @cached_property
    def draws(self) -> pd.DataFrame:
        sample, positive = self._thinned("sample"), self._options.positive
        columns = at_covariates(sample, self.studies, self._options)
        accuracies = {
            f"{name}@{label}": expit(logit_accuracy(name, cutoff, positive, columns))
            for label, cutoff in self._cutoffs.items()
            for name in ACCURACIES
        }
        return pd.DataFrame(accuracies | columns_of(sample))

    def curve(self, cutoff: Points | None = None) -> pd.DataFrame:
        """Summary and predictive accuracy with 95% limits, by default over the observed range."""
        if cutoff is None:
            cutoff = np.geomspace(*cutoff_range(self.studies.table), CURVE_POINTS)
        points = as_points(cutoff, "cutoff", 0, np.inf, "above 0")
        table = pd.DataFrame({"cutoff": points})
        for name in ACCURACIES:
            rows = [accuracy_interval(self._known, name, c, self._options.positive) for c in points]
            table[[name + end for end in ENDS]] = np.reshape(rows, (-1, 4))[:, :3]
        return table

    def study_draws(self, study: str) -> pd.DataFrame:
        """One study's shrunken locations and log scales, a row for each row of `draws`."""
        position, rng = self.studies.position(study), stream(self.seed, f"study {study}")
        effects = draw_study_effects(self._model, position, self._thinned("sample"), rng)
        return pd.DataFrame(effects.T, columns=list(EFFECTS))

    def study_table(self) -> pd.DataFrame:
        """The counts and observed accuracy at each cut-off, with exact 95% limits."""
        return self.studies.observed()

    def _remarks(self) -> list[str]:
        options = self._options
        lines = [options_line(options, ["scale", "structure", "positive"])]
        if options.covariate:
            at = regression_of(self.studies, options).describe(options.at)
            lines.append(
                f"Accuracy is at {at}. A coefficient moves a location for each unit of a number, "
                "or from the first category; the mean locations are at the mean and that category."
            )
        if self.method == "ml" and self._model.varying:
            lines.append("The study effects are integrated out by Laplace's approximation.")
        if not options.cutoff:
            lines.append("The cut-offs shown are those most reported. Choose any with `cutoff`.")
        return lines
