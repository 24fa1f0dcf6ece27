"""The result of the model of Jones et al."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
import pandas as pd

from dxecon.graph.streams import Array, stream
from dxecon.special import expit
from dxecon.synthesis.engines.maximum_likelihood.intervals import LOGIT
from dxecon.synthesis.estimates import ENDS, SIDES, STATES
from dxecon.synthesis.inputs import Options
from dxecon.synthesis.models.cutoffs.bayes.sampling import draw_study_effects
from dxecon.synthesis.models.cutoffs.intervals import Columns, CutoffUncertainty, columns_of
from dxecon.synthesis.models.cutoffs.likelihood import EFFECTS, box_cox
from dxecon.synthesis.models.cutoffs.one_test import CutoffOptions, at_covariates, model_of
from dxecon.synthesis.models.cutoffs.reading import cutoff_range, shown_cutoffs
from dxecon.synthesis.models.cutoffs.structures import POWER, CutoffModel
from dxecon.synthesis.models.study_fit import Points, StudyFit, as_points

GROUP_OF = dict(zip(SIDES, STATES, strict=True))
ACCURACIES = (*SIDES, *(f"predictive_{side}" for side in SIDES))
CURVE_POINTS = 61


def rises_with_location(side: str, positive: str) -> bool:
    return (side == "sensitivity") == (positive == "above")


def logit_accuracy(name: str, cutoff: float, positive: str, columns: Columns) -> Array:
    """One of ACCURACIES: logit P(marker > c) = (location - g(c)) / scale, or minus that."""
    side = name.removeprefix("predictive_")
    kind = "mean" if side == name else "predictive"
    location, log_scale = (
        columns[f"{kind}_{e}_{GROUP_OF[side]}"] for e in ("location", "log_scale")
    )
    logit = (location - box_cox(np.log(cutoff), columns.get(POWER, 0))) * np.exp(-log_scale)
    return logit if rises_with_location(side, positive) else -logit


def inverted_curves(table: pd.DataFrame) -> list[str]:
    estimates = table["estimate"]
    sensitivity, specificity = (estimates.filter(regex=f"^{side}@") for side in ACCURACIES[:2])
    if not (sensitivity.to_numpy() + specificity.to_numpy() < 0.99).all():
        return []
    return [
        "Sensitivity and specificity add up to less than 1, so the test is worse than chance. "
        "Check `positive`, and the headings of the counts."
    ]


def options_line(options: Options, keys: Sequence[str]) -> str:
    choices = (f"{k} {getattr(options, k)}{options.mark(k)}" for k in keys)
    return f"Options: {'; '.join(choices)}."


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CutoffFit(StudyFit):
    """The accuracy of one marker at every cut-off."""

    kind = "cutoffs"

    options: CutoffOptions
    maximum: pd.DataFrame | None = None  # by maximum likelihood, the parameters at a `stencil`

    @property
    def title(self) -> str:
        return "Cut-off model"

    @property
    def accuracy_is_common(self) -> bool:
        return self.options.structure == "fixed"

    @cached_property
    def uncertainty(self) -> CutoffUncertainty:
        """The draws and any maximum, at the covariates asked for."""
        read = partial(at_covariates, studies=self.studies, options=self.options)
        return CutoffUncertainty.of(self.sample, self.maximum, read)

    @cached_property
    def cutoff_model(self) -> CutoffModel:
        """The counts, and the names and structure of the parameters."""
        return model_of(self.studies, self.options)

    @property
    def shown_cutoffs(self) -> dict[str, float]:
        """The cut-offs of `table`, by their labels there."""
        return shown_cutoffs(self.studies.table, self.options.cutoff)

    @cached_property
    def draws(self) -> pd.DataFrame:
        sample, positive = self.thinned_sample(), self.options.positive
        columns = at_covariates(sample, self.studies, self.options)
        accuracies = {
            f"{name}@{label}": expit(logit_accuracy(name, cutoff, positive, columns))
            for label, cutoff in self.shown_cutoffs.items()
            for name in ACCURACIES
        }
        return pd.DataFrame(accuracies | columns_of(sample))

    def curve(self, cutoff: Points | None = None) -> pd.DataFrame:
        """Give the summary accuracy, and a new study's, at any cut-off.

        Parameters
        ----------
        cutoff
            One cut-off or several, above 0. Default: points over the range of the studies.

        Returns
        -------
        pandas.DataFrame
            A row for each `cutoff`, with `sensitivity`, `specificity`, `predictive_sensitivity` and
            `predictive_specificity`, each also with `_lower` and `_upper`: its 95% limits.

        Examples
        --------
        >>> fit.curve([10, 20, 40])
        """
        if cutoff is None:
            cutoff = np.geomspace(*cutoff_range(self.studies.table), CURVE_POINTS)
        points = as_points(cutoff, "cutoff", 0, np.inf, "above 0")
        table = pd.DataFrame({"cutoff": points})
        for name in ACCURACIES:
            rows = [self._accuracy(name, point) for point in points]
            table[[name + end for end in ENDS]] = np.reshape(rows, (-1, 4))[:, :3]
        return table

    def study_draws(self, study: str) -> pd.DataFrame:
        """Draw one study's shrunken effects, given its counts.

        Parameters
        ----------
        study
            Its name, as in `studies.names`.

        Returns
        -------
        pandas.DataFrame
            The location and log scale of the marker in each group, with a row for each row of
            `draws`.
        """
        position, rng = self.studies.position(study), stream(self.seed, f"study {study}")
        effects = draw_study_effects(self.cutoff_model, position, self.thinned_sample(), rng)
        return pd.DataFrame(effects.T, columns=list(EFFECTS))

    def _accuracy(self, name: str, cutoff: float) -> list[float]:
        known, positive = self.uncertainty, self.options.positive
        summary = partial(logit_accuracy, name.removeprefix("predictive_"), cutoff, positive)
        if name in SIDES:
            return known.interval(summary, LOGIT)
        return known.prediction(partial(logit_accuracy, name, cutoff, positive), summary, LOGIT)

    def accuracy_rows(self) -> dict[str, list[float]]:
        """The rows of `table` for the cut-offs shown: the summary's, then a new study's."""
        return {
            f"{name}@{label}": self._accuracy(name, cutoff)
            for pair in (ACCURACIES[:2], ACCURACIES[2:])
            for label, cutoff in self.shown_cutoffs.items()
            for name in pair
        }

    def at_covariates(self, at: Mapping[str, object]) -> Self:
        moved = replace(self, options=self.options.model_copy(update={"at": at}))
        table = self.table.copy()
        for name, row in moved.accuracy_rows().items():
            table.loc[name] = row
        notes = [note for note in self.notes if note not in inverted_curves(self.table)]
        return replace(moved, table=table, notes=(*notes, *inverted_curves(table)))

    def remarks(self) -> list[str]:
        options = self.options
        lines = [options_line(options, ["scale", "structure", "positive"])]
        if at := self.covariates_in_words:
            lines.append(
                f"Accuracy is at {at}. A coefficient moves a location for each unit of a number, "
                "or from the first category; the mean locations are at the mean and that category."
            )
        if self.method == "ml" and self.cutoff_model.varying:
            lines.append("The study effects are integrated out by Laplace's approximation.")
        if not options.cutoff:
            lines.append("The cut-offs shown are those most reported. Choose any with `cutoff`.")
        return lines
