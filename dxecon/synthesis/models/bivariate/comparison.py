"""The result of a model of several tests, and its covariance structure against the others."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from dxecon.errors import FitError, InputError, listed
from dxecon.graph.streams import Array
from dxecon.special import chdtrc
from dxecon.synthesis.engines.design import CovarianceStructure, natural_form
from dxecon.synthesis.engines.maximum_likelihood import mixed_model
from dxecon.synthesis.models.bivariate import adequacy
from dxecon.synthesis.models.bivariate.contrasts import between_tests
from dxecon.synthesis.models.bivariate.influence import refitted
from dxecon.synthesis.models.bivariate.layout import STRUCTURES, Layout, QuadrivariateOptions
from dxecon.synthesis.models.bivariate.result import MixedFit
from dxecon.synthesis.models.bivariate.summaries import Uncertainty, squared_distance

SHARED = CovarianceStructure.unstructured(2)
MOST_STUDIES_UNASKED = 100  # above this, no other model is fitted unless it is asked for


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MultivariateFit(MixedFit):
    """The shared or quadrivariate model. `table` is indexed by test and quantity."""

    kind = "linked"

    compared_structures: pd.DataFrame | None = None  # if `compare` asked for them
    shared_effects_remarks: tuple[str, ...] = ()  # on the shared model, where it is no warning

    @property
    def title(self) -> str:
        return f"{super().title} of {listed(self.studies.tests)}"

    def structures(self) -> pd.DataFrame:
        """Compare the covariance structures of two tests, each by maximum likelihood.

        Returns
        -------
        pandas.DataFrame
            By structure: its `parameters`, `log_likelihood` and `bic`, and the `chi_squared`, `df`
            and `p_value` of its likelihood ratio test against the unstructured one.
        """
        return self._structures.copy()

    @cached_property
    def _structures(self) -> pd.DataFrame:
        stored = self.compared_structures
        return compare_structures(self.layout) if stored is None else stored

    def influence(self) -> pd.DataFrame:
        """Give the differences between tests without each study in turn.

        They are by maximum likelihood, whatever the fit's method. Cook's distance is d' V^-1 d / k,
        for the change d in the k mean logits, whose covariance is V.

        Returns
        -------
        pandas.DataFrame
            By study: each `_difference` without it, the `_change` in that, and `cooks_distance`.
            ``attrs["method"]`` says how they were found.
        """
        layout = self.layout
        known = _known(layout, _maximum(layout))
        natural, method = refitted(layout, np.asarray(known.estimate))
        full, without = (layout.means(rows, layout.point) for rows in (known.rows, natural))
        columns = dict[str, Array]()
        for name, gaps in layout.differences(np.vstack([full[0], without])).items():
            columns |= {f"{name}_difference": gaps[1:], f"{name}_change": gaps[1:] - gaps[0]}
        distance = squared_distance(without - full[0], known.delta(full.T))
        columns["cooks_distance"] = distance / len(full[0])
        table = pd.DataFrame(columns, index=pd.Index(self.studies.names, name="study"))
        table.attrs["method"] = method
        return table

    def at_covariates(self, at: Mapping[str, object]) -> Self:
        fit = super().at_covariates(at)
        if fit.model != "shared":
            return fit
        doubt, is_warning = doubt_shared_effects(fit.layout)  # which depends on the covariates too
        opening = doubt.partition(".")[0]  # which is the same whatever is found
        notes = tuple(note for note in fit.notes if not note.startswith(opening))
        if is_warning:
            return replace(fit, notes=(*notes, doubt), shared_effects_remarks=())
        return replace(fit, notes=notes, shared_effects_remarks=(doubt,))

    def long_table(self) -> pd.DataFrame:
        table = super().long_table()
        if self.compared_structures is None:
            return table
        rows = [
            {"test": "", "quantity": f"{quantity}@{structure}", "estimate": value}
            for structure, row in self.structures().iterrows()
            for quantity, value in row.dropna().items()
        ]
        return pd.concat([table, pd.DataFrame(rows)], ignore_index=True)

    def remarks(self) -> list[str]:
        options, lines = self.options, super().remarks()
        if isinstance(options, QuadrivariateOptions):
            structure = options.structure + options.mark("structure")
            zeros = f"; no correlation in {listed(options.zero)}" if options.zero else ""
            lines.append(f"Covariance of the study effects: {structure}{zeros}.")
        if alone := int((self.layout.reported.sum(axis=0) == 1).sum()):
            lines.append(
                f"Studies with only one of the tests: {alone} of {len(self.studies)}. They count "
                "too, so a difference may reflect who was studied as well as the test."
            )
        compared = self.compared_structures
        for name, row in () if compared is None else compared.iterrows():
            test = f"; likelihood ratio {row['chi_squared']:,.2f} on {row['df']:.0f} df, "
            lines.append(
                f"{str(name).capitalize()}: {row['parameters']:.0f} parameters, BIC "
                f"{row['bic']:,.2f}{test + p_text(row['p_value']) if row['df'] > 0 else ''}."
            )
        return [*lines, *self.shared_effects_remarks]


def p_text(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.2g}"


def bic(layout: Layout, log_likelihood: float) -> float:
    return float(layout.design.free.sum() * np.log(len(layout.studies)) - 2 * log_likelihood)


def check_comparable(layout: Layout) -> None:
    why = adequacy.too_few_paired(layout) if len(layout.tests) == 2 else "there are over two tests"
    if why:
        raise InputError(f"{layout.studies.source}: the structures cannot be compared: {why}.")


def compare_structures(layout: Layout) -> pd.DataFrame:
    check_comparable(layout)
    structures, rows = STRUCTURES | {"shared": SHARED}, {}
    if layout.structure not in structures.values():
        structures["chosen"] = layout.structure
    for name, structure in structures.items():
        other = Layout(layout.studies, layout.options, structure)
        value = _maximum(other).log_likelihood
        rows[name] = [other.design.free.sum(), value, bic(other, value)]
    table = pd.DataFrame(rows, ["parameters", "log_likelihood", "bic"]).T.rename_axis("structure")
    gaps = (table.iloc[0] - table).iloc[1:]
    # Equal maxima can differ either way by the quadrature's error.
    table["chi_squared"] = 2 * gaps["log_likelihood"].clip(lower=0)
    table["df"] = gaps["parameters"]
    return table.assign(p_value=chdtrc(table["df"], table["chi_squared"]))


def doubt_shared_effects(layout: Layout) -> tuple[str, bool]:
    """What must be said of the shared model's intervals, and whether it is a warning."""
    risk = (
        "The shared model moves every test by the same amount in a study, so its intervals for a "
        "difference or ratio are too narrow if the tests vary apart."
    )
    unchecked = f"{risk} That was not checked here; compare the quadrivariate or network model."
    if layout.pairs[1:] or len(layout.studies) > MOST_STUDIES_UNASKED:
        return unchecked, True
    if adequacy.too_few_paired(layout):
        return f"{risk} Too few studies report both tests to check that.", True
    layouts = [layout, Layout(layout.studies, layout.options, STRUCTURES["unstructured"])]
    try:
        maxima = [_maximum(one) for one in layouts]
    except FitError:
        return unchecked, True
    widths = [
        [row[2] - row[1] for _, row in between_tests(one, _known(one, best), (0, 1), one.point)][:2]
        for one, best in zip(layouts, maxima, strict=True)
    ]
    shares = np.divide(widths[0], widths[1])
    statistic = max(0, 2 * (maxima[1].log_likelihood - maxima[0].log_likelihood))
    p = float(chdtrc(7, statistic))
    apart = bool(p < 0.05 or shares.min() < 0.8)
    advice = " Use that model." if apart else ""
    return (
        f"{risk} Here, by maximum likelihood, they are {shares[0]:.0%} (sensitivity) and "
        f"{shares[1]:.0%} (specificity) as wide as the quadrivariate model's, whose likelihood "
        f"ratio is {statistic:,.1f} on 7 df ({p_text(p)}).{advice}"
    ), apart


def _maximum(layout: Layout) -> mixed_model.Maximum:
    adequacy.require_finite_estimate(layout)
    finite = mixed_model.has_finite_estimate(layout.counts).all()
    if not finite or not (best := mixed_model.maximize(layout.counts)).converged:
        raise FitError(
            f"{layout.studies.source}: this needs maximum likelihood fits, and one did not "
            "converge. The studies are too few or too sparse for it."
        )
    return best


def _known(layout: Layout, best: mixed_model.Maximum) -> Uncertainty:
    sample = natural_form(best.parameters[None], layout.design.effects)
    return Uncertainty(layout.design, sample, best.parameters, best.covariance)
