"""Scenarios and subgroups: other models, evaluated on the same random streams."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from dxecon.decision.costing.discounting import has_annuity
from dxecon.decision.markov.cohorts import cohorts_behind
from dxecon.decision.markov.gap import gap_key
from dxecon.decision.model import Model
from dxecon.decision.structure import Structure
from dxecon.decision.varying import each
from dxecon.display import money
from dxecon.errors import DxeconError, Withheld, listed, warn
from dxecon.formulas.formula import DISCOUNT_RATE
from dxecon.graph.expressions.rows import Rows
from dxecon.parallel import Job, ahead
from dxecon.psa.calibrated import of_variant
from dxecon.psa.evaluation import Evaluation
from dxecon.psa.results.cost_effectiveness import expected_net_benefit, incremental
from dxecon.psa.results.frontier import SHOWN
from dxecon.psa.results.net_benefit import interval, mean
from dxecon.psa.results.result import Result
from dxecon.psa.simulation import computed_once
from dxecon.spec.sections.analyses import BASE, POOLED

logger = logging.getLogger(__name__)


@computed_once
def scenarios(run: Evaluation) -> Result:
    notes: list[str] = []
    models = run.model.variants["scenarios"]
    discounted = [name for name, model in models.items() if _rates(model) != _rates(run.model)]
    if discounted and (typed := typed_payoffs(run)):
        notes.append(_what_discounting_misses(run.structure, discounted, typed))

    notes += _left_out(run, models)

    def runs() -> Iterator[tuple[str, Evaluation]]:
        yield BASE, run
        yield from _runs(run, "scenario", models, notes)

    with ahead(_new_fits(run, models)):
        return stacked(run, "scenario", runs(), notes)


def _what_discounting_misses(structure: Structure, scenarios: list[str], typed: list[str]) -> str:
    reached = {
        "cohorts": bool(structure.cohorts),
        "rounds": bool(structure.programmes),
        "later visits": bool(structure.delays),
        "annuities": has_annuity(structure),
    }
    parts = [part for part, is_there in reached.items() if is_there] or ["cohorts"]
    follows = DISCOUNT_RATE in structure.graph.behind(
        typed, stop=lambda own: hasattr(own, "cohort")
    )
    sentence = (
        f"A change of discount rate ({listed(scenarios)}) acts on {listed(parts)} alone. What was "
        f"typed in already discounted does not follow it{', but for any annuity' * follows}: "
        f"{listed(typed, most=6)}."
    )
    if structure.delays:
        sentence += (
            " But where an outcome follows a missed person's later visit, its amounts are "
            "discounted from that visit, at the scenario's rate."
        )
    return sentence


def _new_fits(run: Evaluation, models: Mapping[str, Model]) -> dict[str, Job[object]]:
    """The fits that these models need and that nothing has kept, each once."""
    jobs: dict[str, Job[object]] = {}
    for model in models.values():
        settings = model.structure.settings
        for name, evidence in model.structure.evidence.items():
            asked = settings.draws, settings.seed, name
            lent = evidence is run.structure.evidence[name] and run.scope.rows == Rows(*asked[:2])
            if (
                not lent
                and evidence.fit_key
                and evidence.fit_job
                and (job := evidence.fit_job(*asked))
            ):
                jobs.setdefault(evidence.fit_key(*asked), job)
    return jobs


def _left_out(run: Evaluation, models: Mapping[str, Model]) -> list[str]:
    """The studies that each leaves out, where they are not those of the base case."""
    return [
        f"In “{title}”, {name} leaves out {listed(own.excluded, most=100).removesuffix('.')}."
        for title, model in models.items()
        for name, own in model.structure.evidence.items()
        if own.excluded != run.structure.evidence[name].excluded
    ]


@computed_once
def subgroups(run: Evaluation) -> Result:
    models = run.model.variants["subgroups"]
    notes = _left_out(run, models)
    partition = run.structure.subgroups
    shares = (
        dict(zip(partition.names, partition.evaluate(run.scope), strict=True)) if partition else {}
    )

    def runs() -> Iterator[tuple[str, Evaluation]]:
        pooled, apart = np.zeros((2, *run.cost.shape)), np.zeros(len(run.wtp))
        for name, own in _runs(run, "subgroup", models, notes):
            cost, qalys = weighted = shares[name] * np.stack([own.cost, own.qalys])
            pooled = pooled + weighted
            apart += (np.outer(run.wtp, mean(qalys)) - mean(cost)).max(axis=-1)
            yield name, own
        if shares:
            cost, qalys = mean(pooled)
            gain = apart[0] - (run.wtp[0] * qalys - cost).max()
            notes.append(
                f"{run.effect.opening(run.wtp[0], run.currency)}, "
                + (
                    f"choosing for each subgroup is worth {money(gain, run.currency)} per person "
                    "more than one strategy for all."
                    if gain > 1e-12 * (abs(apart[0]) + np.abs(cost).max())
                    else "one strategy is best in every subgroup."
                )
            )
            yield POOLED, replace(run, cost=pooled[0], qalys=pooled[1])

    with ahead(_new_fits(run, models)):
        result = stacked(run, "subgroup", runs(), notes)
    result.table["share"] = result.table["subgroup"].map(
        {POOLED: 1.0} | {name: float(mean(share)) for name, share in shares.items()}
    )
    return result


def typed_payoffs(run: Evaluation) -> list[str]:
    """The outcomes that have a part which no cohort gives."""
    structure, means = run.structure, run.at_means
    totals = [f"{name}.{part}" for name in structure.cohorts for part in ("cost", "qalys")]
    without = means.at({**dict.fromkeys(totals, 0), **dict.fromkeys(structure.shares_used, 0)})
    found = []
    for payoff in structure.outcomes.payoffs.values():
        own = payoff.own or payoff
        for name in (*each(own.cost), *each(own.qalys)):
            try:
                typed = bool(without[name].any())
            except (DxeconError, Withheld):
                typed = not cohorts_behind(structure.graph, [name])
            if typed and name in structure.used:
                found.append(name)
    return found


def _rates(model: Model) -> tuple[float, float]:
    discount = model.structure.settings.discount
    return discount.costs, discount.qalys


def _known_horizons(base: Evaluation, varied: Evaluation) -> Iterator[str]:
    """Notes of a short horizon that are no news: the base case has one, or the variant chose it."""
    notes = varied.scope.rows.notes
    for name, cohort in varied.structure.cohorts.items():
        cycles = f"{cohort.chain.name}.cycles"
        then, now = (run.structure.graph.values[cycles].text for run in (base, varied))
        if name in notes and (name in base.scope.rows.notes or then != now):
            yield notes[name]


def _known_gaps(base: Evaluation, varied: Evaluation) -> Iterator[str]:
    """Notes of a gap from continuous time, where the base case has one for the same counting."""
    notes = varied.scope.rows.notes
    for name, cohort in varied.structure.cohorts.items():
        key, then = gap_key(cohort.chain), base.structure.cohorts[name].chain.counting
        if key in notes and key in base.scope.rows.notes and then == cohort.chain.counting:
            yield notes[key]


def fit_notes(run: Evaluation) -> list[str]:
    """What a reader should know of each fit, under its evidence's name."""
    return [
        f"{name}: {note}"
        for name in run.structure.evidence
        for note in run.structure.joint_inputs[name].sample(run.scope.rows).notes
    ]


def own_fit_notes(base: Evaluation, varied: Evaluation, name: str) -> list[str]:
    """Those that the scenario or subgroup of this name has, and the base case has not."""
    told = fit_notes(base)
    return [f"In “{name}”, {note}" for note in fit_notes(varied) if note not in told]


def _runs(
    run: Evaluation, kind: str, models: dict[str, Model], notes: list[str]
) -> Iterator[tuple[str, Evaluation]]:
    """One at a time, so that memory does not grow with their number."""
    evaluations = run.variants(models.values())
    for name in models:
        logger.info("Evaluating the %s %s", kind, name)
        try:
            own = next(evaluations)
        except DxeconError as error:
            raise type(error)(f"In the {kind} {name!r}: {error}") from None
        told = {*run.notes, *_known_horizons(run, own), *_known_gaps(run, own)}
        new = [note for note in own.notes if note not in told]
        for evidence, sample in own.scope.rows.samples.items():
            if not getattr(sample.fit, "passed", True):
                new.append(f"The fit of {evidence} failed its diagnostics.")
        for note in new:
            notes.append(f"{name}: {note}")
            warn(notes[-1])
        notes += own_fit_notes(run, own, name)  # reading and fitting have warned of these
        notes += of_variant(run, own, name)
        yield name, own


def stacked(
    run: Evaluation, kind: str, runs: Iterable[tuple[str, Evaluation]], notes: list[str]
) -> Result:
    """One result that holds the incremental table and net benefit of each run."""
    tables, benefits = [], []
    for name, own in runs:
        tables.append(incremental(own).table.assign(**{kind: name}))
        gains = np.vstack([own.incremental_net_benefit(wtp) for wtp in own.wtp])
        lower, upper = interval(gains)
        columns = {
            "against": own.comparator,
            "incremental_nmb": mean(gains),
            "incremental_nmb_lower": lower,
            "incremental_nmb_upper": upper,
        }
        benefits.append(expected_net_benefit(own).table.assign(**{kind: name}, **columns))

    def joined(frames: list[pd.DataFrame], like: Result) -> pd.DataFrame:
        whole = pd.concat(frames or [like.table.iloc[:0].assign(**{kind: ""})], ignore_index=True)
        return whole[[kind, *whole.columns.drop(kind)]].copy()

    table, benefit = joined(tables, incremental(run)), joined(benefits, expected_net_benefit(run))
    title = f"Fully incremental results in each {kind}"
    return run.result("variants", title, table, notes, (kind, *SHOWN), net_benefit=benefit)
