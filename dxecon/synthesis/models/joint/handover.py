"""The chance of each pattern in each state, and each test's accuracy, for a decision model."""

import numpy as np

from dxecon.graph.evidence import Patterns
from dxecon.graph.streams import Array
from dxecon.synthesis.data.patterns import PatternCounts
from dxecon.synthesis.estimates import STATES
from dxecon.synthesis.evidence.handover import Handover, LazyFit
from dxecon.synthesis.evidence.request import Target
from dxecon.synthesis.models.joint.counts import PatternOptions
from dxecon.synthesis.models.joint.results import PatternFit, assays, cell_names, columns


def pattern_handover(
    counts: PatternCounts, options: PatternOptions, target: Target, fit: LazyFit[PatternFit]
) -> Handover:
    if len(counts) == 1 and target.kind != "mean":
        raise target.place.error(
            "one study says nothing of other settings, so its only target is `mean`. Remove "
            "`target`."
        )
    results, blank = counts.results, np.ones((len(STATES), *counts.shape, 1))
    # The fit's columns, under the names that formulas use.
    names = dict(
        zip(columns(results, blank, in_formulas=True), columns(results, blank), strict=True)
    )
    if options.model == "verification":
        names["prevalence"] = "prevalence"

    def drawn(fit: PatternFit) -> dict[str, Array]:
        found = fit.target_draws(target.kind, target.study)
        return {name: found[own] for name, own in names.items()}

    def means(fit: PatternFit) -> dict[str, float]:
        exact = fit.exact_means or {}
        return {name: exact[own] for name, own in names.items() if own in exact}

    choices = {}
    if form := counts.details.get("form"):
        choices["form"] = (form, options.form == "auto" or not options.given("form"))
    if options.complete_only:
        choices["complete_only"] = ("people who lack a result are left out", False)
    if selected := counts.details.get("selected"):
        choices["selected"] = (", ".join(selected), False)
    cells = cell_names(results, in_formulas=True)
    return Handover(
        columns=tuple(names),
        sampler=fit.sampler(drawn, means=means),
        assays=assays(results, in_formulas=True),
        patterns=Patterns(results, cells) if len(results) > 1 else None,
        choices=choices,
    )
