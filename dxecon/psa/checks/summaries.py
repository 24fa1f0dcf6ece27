"""Checks of what is reported: totals, the frontier, means and values of information."""

from functools import partial
from itertools import pairwise

import numpy as np

from dxecon.display import money, number
from dxecon.errors import InputError
from dxecon.graph.definitions import Drawn
from dxecon.graph.distributions.joint_inputs import Column, DirichletShare
from dxecon.graph.expressions.rows import Rows
from dxecon.graph.scope import Scope
from dxecon.psa.checks.subject import Subject
from dxecon.psa.checks.trials import AT_LEAST, AT_MOST, Findings, Trial, attempt
from dxecon.psa.results import cost_effectiveness
from dxecon.psa.results.breakdown import breakdown
from dxecon.psa.results.frontier import FRONTIER
from dxecon.psa.results.net_benefit import DRAW, mean
from dxecon.psa.voi.evppi import LEAST_DRAWS, default_partial_value

MOST_ERRORS = 5  # Monte Carlo errors; chance alone exceeds it for under one input in a million
FEWEST_DRAWS, MANY_DRAWS = 30, 200_000
MOST_MISSED = 0.25  # of an input's mean: the most that may lie beyond the reach of many draws
TAIL = "Its tail is too long for draws to find its mean: check its parameters' scale."
MISFIT = 0.02  # of the SD of a gain in net benefit: how far a regression may overshoot a kink


def totals_and_frontier(subject: Subject) -> Findings:
    run = subject.run
    totals = breakdown(run).details["totals"].set_index(["measure", "strategy"])["discounted"]
    cost, qalys = mean(run.cost), mean(run.qalys)
    for measure, word, means in (
        ("cost", "costs", cost),
        (run.effect.column, run.effect.plural, qalys),
    ):
        sums = totals[measure].to_dict()
        for name, total in zip(run.strategies, means, strict=True):
            yield Trial(f"The sum of the {word} of {name}", sums[name], total)
    table = cost_effectiveness.incremental(run).table
    frontier = table[table["status"] == FRONTIER].drop_duplicates("against")
    least = 0.0
    for previous, row in pairwise(frontier.itertuples()):
        last, this = run.positions([previous.strategy, row.strategy])
        what = f"The ICER of {row.strategy} against {previous.strategy}"
        yield Trial(what, row.icer, (cost[this] - cost[last]) / (qalys[this] - qalys[last]))
        benefit = row.icer * qalys - cost
        yield Trial(
            f"The best net benefit at the ICER of {row.strategy}", benefit.max(), benefit[this]
        )
        yield Trial(what, row.icer, least, AT_LEAST)
        least = row.icer


def means_agree(subject: Subject) -> Findings:
    run = subject.run
    if run.size < FEWEST_DRAWS:
        yield f"It needs {FEWEST_DRAWS} draws."
        return
    scope, graph, furthest = run.scope, run.scope.graph, (-1.0, "")
    for name in (name for name in run.inputs if name in graph.values and _has_mean(subject, name)):
        try:
            draws, point = scope[name], float(subject.means[name][0])
        except InputError:  # its mean is infinite
            continue
        gap, error = abs(mean(draws) - point), draws.std() / np.sqrt(draws.size)
        if gap > MOST_ERRORS * error:  # few draws of a skewed input understate its spread
            try:
                many = Scope(graph, Rows(MANY_DRAWS, scope.rows.seed + 1))[name]
            except InputError:
                continue
            error = max(error, many.std() / np.sqrt(draws.size))
        yield Trial(f"The mean of {name}", mean(draws), point, slack=MOST_ERRORS * error, hint=TAIL)
        if draws.min() >= 0 and gap > MOST_MISSED * point:
            yield from _within_reach(scope, name, point)
        furthest = max(furthest, (float(gap / (error or 1)), name))
    if furthest[1]:
        yield f"The furthest is {furthest[1]}, by {number(furthest[0], 2)} Monte Carlo errors."
    else:
        yield "No input has a distribution whose mean is known."
    yield from attempt("the results at the means", partial(_gap_in_results, subject))


def _gap_in_results(subject: Subject) -> Findings:
    run = subject.run
    cost, qalys = run.results_at_means[..., 0]
    gaps = mean(run.net_benefit(run.wtp[0])) - (run.wtp[0] * qalys - cost)
    gaps -= gaps[run.strategies.index(run.comparator)]
    if run.is_uncertain and len(gaps) > 1:
        at = int(np.abs(gaps).argmax())
        yield (
            "Incremental net benefit from the draws differs from that at the means by at most "
            f"{money(round(abs(gaps[at]), 9), run.currency)} ({run.strategies[at]}). That is not "
            "judged, as models are not linear."
        )


def _within_reach(scope: Scope, name: str, point: float) -> Findings:
    """A tail too long for any run to find the mean also widens the error that it is judged by."""
    if isinstance(drawn := scope.graph.values[name].definition, Drawn):
        ranks = (np.arange(MANY_DRAWS) + 0.5) / MANY_DRAWS
        spread = drawn.recipe.bind(scope.__getitem__).quantile(ranks)
        what = f"The mean of {MANY_DRAWS:,} evenly spread quantiles of {name}"
        yield Trial(what, spread.mean(), point, slack=MOST_MISSED * point, hint=TAIL)


def _has_mean(subject: Subject, name: str) -> bool:
    """Whether an input's point value is the exact mean of its draws."""
    scope = subject.run.scope
    node = scope.graph.values[name].definition
    if isinstance(node, Column):
        calibration = subject.structure.calibration
        known = node.column in node.joint.sample(scope.rows).means
        is_fitted = node.joint.name in subject.structure.evidence or bool(
            calibration and node.joint is calibration.joint
        )
        return known and not is_fitted
    behind = scope.graph.behind(node.inputs)
    return isinstance(node, Drawn | DirichletShare) and not any(
        scope.graph.values[other].random for other in behind
    )


def information(subject: Subject) -> Findings:
    run = subject.run
    ceac = cost_effectiveness.ceac(run).table
    evpi = cost_effectiveness.evpi(run).table.set_index("wtp")
    sums = ceac.groupby("wtp")["probability_best"].sum()
    yield Trial(f"The sum of the CEAC at each of {len(sums)} values", sums.to_numpy(), 1)
    yield Trial("The least probability on the CEAC", ceac["probability_best"].min(), 0, AT_LEAST)
    yield Trial("The least EVPI", evpi["evpi"].min(), 0, AT_LEAST)
    if not run.is_uncertain or len(run.strategies) < 2:
        yield "There is no EVPPI to judge: it needs two strategies, and uncertain results."
        return
    if run.size < LEAST_DRAWS:
        yield f"The EVPPI needs {LEAST_DRAWS} draws."
        return
    for wtp, rows in default_partial_value(run).table.groupby("wtp", sort=False):
        benefit = run.net_benefit(wtp)
        spread = (benefit - benefit[mean(benefit).argmax()]).std(axis=DRAW).max()
        for row in rows.sort_values("evppi").itertuples():
            what = f"The EVPPI of {row.parameters} at {money(wtp, run.currency)}"
            slack = MOST_ERRORS * row.standard_error + MISFIT * spread
            yield Trial(what, row.evppi, 0, AT_LEAST)
            yield Trial(what, row.evppi, evpi["evpi"][wtp], AT_MOST, slack)
