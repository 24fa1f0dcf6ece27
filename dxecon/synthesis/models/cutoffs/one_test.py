"""One test at many cut-offs: its options, their checks, and the model that they give the data."""

from itertools import product
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import AfterValidator, Field

from dxecon.errors import InputError, listed
from dxecon.spec.records import Text, Texts, described
from dxecon.synthesis.data.regression import Regression
from dxecon.synthesis.data.studies import Studies
from dxecon.synthesis.inputs import Data, Options
from dxecon.synthesis.models.cutoffs.bayes import priors
from dxecon.synthesis.models.cutoffs.intervals import Columns, columns_of
from dxecon.synthesis.models.cutoffs.likelihood import GROUPS, CutoffCounts
from dxecon.synthesis.models.cutoffs.reading import ABOVE, PEOPLE, numbers_as_typed, read_cutoffs
from dxecon.synthesis.models.cutoffs.structures import STRUCTURES, CutoffModel
from dxecon.tables import Source

FEWEST_FOR_BAYES = 3  # studies, for any spread between them


class CutoffOptions(Options):
    model: Text = "cutoffs"
    cutoff: Annotated[Texts, AfterValidator(numbers_as_typed)] = described(
        "Cut-offs at which the fit's table gives accuracy.", []
    )
    positive: Literal["above", "below"] = described(
        "The side of the cut-off on which a result is positive: above or below.", "above"
    )
    scale: Literal["log", "box-cox"] = described("The transformation of the marker.", "log")
    structure: Literal["full", "restricted", "independent", "common-scale", "fixed"] = "full"
    covariate: Texts = Field(default=[])
    at: dict[str, object] = Field(default={})

    def regression(self, studies: Data) -> Regression:
        return Regression(studies.table.drop_duplicates("study"), self.covariate)


def read(source: Source, options: CutoffOptions) -> Studies:
    for text in options.cutoff:
        if float(text) <= 0:
            raise InputError(
                f"The cut-off {text} has no accuracy on the {options.scale} scale. Ask for one "
                "above 0."
            )
    studies = read_cutoffs(
        source, options, positive=[options.positive], logged=True, covariates=options.covariate
    )
    _check_covariates(studies, options)
    fewest = STRUCTURES[options.structure].fewest_studies
    if len(studies) < (min(fewest, FEWEST_FOR_BAYES) if options.method == "bayes" else fewest):
        raise InputError(
            f"{studies.source}: {too_few(studies, options)}. {simpler_structures(studies)}"
        )
    if options.scale == "box-cox" and studies.table["cutoff"].nunique() < 3:
        raise InputError(
            f"{studies.source}: the column of cut-offs has two values, and a Box-Cox power needs "
            "three or more. Use the scale `log`."
        )
    priors.priors_of(model_of(studies, options), options.priors)  # for its errors
    return studies


def too_few(studies: Studies, options: CutoffOptions) -> str:
    return (
        f"the structure `{options.structure}` needs at least "
        f"{STRUCTURES[options.structure].fewest_studies} studies to estimate its covariance, and "
        f"there {'is' if len(studies) == 1 else 'are'} {len(studies)} ({listed(studies.names)})"
    )


def simpler_structures(studies: Studies) -> str:
    names = [f"`{name}`" for name, one in STRUCTURES.items() if one.fewest_studies <= len(studies)]
    return f"Use the structure {listed(names, 'or')}."


def _check_covariates(studies: Studies, options: CutoffOptions) -> None:
    table, regression = studies.table, options.regression(studies)
    for name in options.covariate:
        for study, values in table.groupby("study", sort=False)[name].unique().items():
            if len(values) > 1:
                raise InputError(
                    f"{studies.source}: {name} is {listed(values)} in the rows of {study!r}, but a "
                    "covariate has one value a study. Correct it, or name the studies apart."
                )
    for people, cells in PEOPLE.items():
        seen = table[cells].sum(axis="columns").groupby(table["study"], sort=False).sum() > 0
        matrix = regression.matrix()[:, seen]
        # With only as many studies as coefficients, none is left to show the spread.
        if regression.terms and (
            seen.sum() <= len(matrix) or np.linalg.matrix_rank(matrix) < len(matrix)
        ):
            raise InputError(
                f"{studies.source}: the {seen.sum()} studies with {people} people cannot tell the "
                f"effects of {listed(options.covariate)} from each other and from the spread "
                "between studies. Leave a covariate out, or merge categories."
            )
    regression.point(options.at, warn_outside=True)


def model_of(studies: Studies, options: CutoffOptions) -> CutoffModel:
    table = studies.table
    data = CutoffCounts.of(
        pd.factorize(table["study"])[0],
        table["cutoff"].to_numpy(float),
        table[ABOVE[options.positive]].to_numpy().T,
        np.array([table[cells].sum(axis="columns") for cells in PEOPLE.values()]),
    )
    regression = options.regression(studies)
    design = regression.matrix()[1:].T * [term.scale for term in regression.terms]
    names = tuple(term.name for term in regression.terms)
    return CutoffModel(data, options.structure, options.scale == "box-cox", design, names)


def at_covariates(table: pd.DataFrame, studies: Studies, options: CutoffOptions) -> Columns:
    """The parameters, with the mean and predictive locations moved to the covariates asked for."""
    columns, regression = columns_of(table), options.regression(studies)
    point = regression.point(options.at)
    for term, group, kind in product(regression.terms, GROUPS, ("mean", "predictive")):
        name, distance = f"{kind}_location_{group}", term.value(point[term.covariate]) * term.scale
        columns[name] = columns[name] + distance * columns[f"coefficient_{group}@{term.name}"]
    return columns
