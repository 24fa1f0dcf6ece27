"""The joint model of one study: its results as observed, and Dirichlet draws around them."""

import math
from functools import cached_property
from html import escape

import numpy as np
import pandas as pd

from dxecon.errors import InputError
from dxecon.graph.streams import Array
from dxecon.synthesis.data.patterns import PatternCounts
from dxecon.synthesis.engines.priors.choice import no_priors
from dxecon.synthesis.engines.samplers import dirichlet
from dxecon.synthesis.engines.samplers.diagnostics import CHAINS, diagnose_columns
from dxecon.synthesis.estimates import Rows, as_table, grouped_by_test, overall_rows, worst_mixing
from dxecon.synthesis.inputs import check_draws
from dxecon.synthesis.models.joint import results
from dxecon.synthesis.models.joint.counts import MAX_NUMBERS, JointOptions
from dxecon.synthesis.models.joint.paired_study import PairedStudy, check_paired


class PairedFit(results.PatternFit):
    """One study's paired results. `paired` has the tables of `paired_study`."""

    kind = "paired fit"

    @cached_property
    def paired(self) -> PairedStudy:
        """The study as observed."""
        return PairedStudy(self.studies)

    @property
    def description(self) -> str:
        return self.paired.description

    def remarks(self) -> list[str]:
        prior = "no prior"
        for _, text, default in self.priors.itertuples(index=False):
            prior = f"{text}{' (default)' if default else ''}"
        return [f"Estimates are as observed. Draws for a model are Dirichlet, with {prior}."]

    def __repr__(self) -> str:
        return "\n\n".join([repr(self.paired), *self.remarks()])

    def _repr_html_(self) -> str:
        return self.paired._repr_html_() + "".join(f"<p>{escape(r)}</p>" for r in self.remarks())


def checked(counts: PatternCounts, options: JointOptions) -> PatternCounts:
    unused = {
        "form": options.given("form"),
        "selected": bool(options.selected),
        "sampler": options.sampler != "auto",
    }
    for key, given in unused.items():
        if given:
            raise InputError(
                f"{counts.source}: `{key}` is for a meta-analysis, and this is one study, whose "
                "table is taken as observed. Leave it out."
            )
    counts = check_paired(counts, complete_only=options.complete_only)
    dirichlet.people_added(options.priors, math.prod(counts.shape))  # for its errors
    return counts


def fit(counts: PatternCounts, options: JointOptions) -> PairedFit:
    study, patterns = PairedStudy(counts), math.prod(counts.shape)
    check_draws(counts, options.draws, each=2 * patterns, most=MAX_NUMBERS)
    bayes = options.method == "bayes"
    shapes = study.cells + bayes * dirichlet.people_added(options.priors, patterns)
    size = max(options.draws, dirichlet.FEWEST_DRAWS)

    def columns(weights: Array) -> dict[str, Array]:
        return results.columns(counts.results, results.within_states(weights))

    draws = pd.DataFrame(columns(dirichlet.weights(shapes, size, counts.rng(options.fit_seed))))
    rows = {(test, name): row for test, name, *row in study.table.itertuples(index=False)}
    if bayes:
        rows |= mixing_rows(draws.iloc[:, : -2 * patterns])  # of the tests, without the cells
    return PairedFit(
        studies=counts,
        table=as_table(grouped_by_test(rows)),
        sampler=dirichlet.SAMPLER if bayes else None,
        priors=dirichlet.prior_table(options.priors, patterns) if bayes else no_priors(),
        options=options,
        sample=draws,
        exact_means={name: x.item() for name, x in columns(shapes[..., None]).items()},
    )


def mixing_rows(draws: pd.DataFrame) -> Rows:
    """Independent draws cannot fail to mix, but scripts read these of every Bayesian fit."""
    varying = draws.loc[:, draws.max() - draws.min() > 1e-12]
    if varying.empty:
        return overall_rows({"min_ess": np.nan, "max_rhat": np.nan})
    return overall_rows(
        worst_mixing(diagnose_columns(varying.iloc[: len(draws) // CHAINS * CHAINS]))
    )
