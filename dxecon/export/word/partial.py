"""What is left of a section when the whole of it would rest on a confidential value.

Everything here reads a `Blinded` run, so a slip could hide too much, but never show a secret.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import compress, product
from typing import Any

import numpy as np
import pandas as pd

from dxecon.decision.pathways.ledger import ledger_of
from dxecon.decision.pathways.tree import Leaf, nodes
from dxecon.decision.people import PREVALENCE, People
from dxecon.display import formatted
from dxecon.errors import Withheld, listed
from dxecon.export.blinding import Blinded, of_model, unless_withheld
from dxecon.export.redaction import MASK
from dxecon.export.revealing_sums import rests_on_secret, summed_with_secrets
from dxecon.export.word.draft import Draft
from dxecon.psa.checks import failures
from dxecon.psa.results.accuracy import MEASURES, accuracy_table, why_no_accuracy
from dxecon.psa.results.inputs import NUMBERS, input_tables
from dxecon.psa.results.leading import MOST_IN_FULL
from dxecon.psa.results.net_benefit import mean
from dxecon.psa.results.strategy_totals import costs_and_qalys
from dxecon.psa.run import Run
from dxecon.psa.sensitivity.variants import fit_notes, own_fit_notes
from dxecon.report.sections.base_case import lifetime, model, reference_case, screening
from dxecon.report.sections.evidence import fits_of
from dxecon.report.sections.phrases import only
from dxecon.report.verdicts import verdict
from dxecon.store.runs.provenance import since_saved

PARTS = ("cost", "qalys")


def means(run: Blinded, *, at_means: bool = False) -> pd.DataFrame:
    """The incremental table or else, in the model's order, each cost and QALYs that can be told."""
    if run.is_whole:
        return (run.deterministic() if at_means else run.incremental()).printed_table()
    table = pd.DataFrame({"strategy": run.strategies[:MOST_IN_FULL]})  # the best would be telling
    for at, part in enumerate(PARTS):
        found = np.full(len(table), np.nan)
        view = unless_withheld(run.measuring, part)
        for row, name in enumerate(table["strategy"]):
            if view is not None:
                with suppress(Withheld):
                    scope = view.evaluation.at_means if at_means else view.evaluation.scope
                    found[row] = mean(costs_and_qalys(view.model.structure, scope, [name]))[at, 0]
        table[part] = formatted(pd.DataFrame({part: found})).iloc[:, 0].replace("", MASK)
    return table.assign(status=MASK, icer=MASK)


def _means_table(draft: Draft, caption: str, run: Blinded, *, at_means: bool = False) -> None:
    table = means(run, at_means=at_means)
    which = "leading" if run.is_whole else "first"
    draft.table(caption + only(len(table), len(run.strategies), "strategies", which), table)


def answer(draft: Draft, run: Blinded) -> None:
    notes = [*run.notes, *fit_notes(run.evaluation)]
    for alert in since_saved(run) + (failures(run.checks()) if run.is_whole else []):
        draft.text(alert, style="alert")
    for name, fit in fits_of(run).items():
        if not fit.passed:
            draft.text(f"The fit of {name} failed its diagnostics.", style="alert")
    if run.is_whole:
        draft.text(*verdict(run, run.wtp[0]), style="lead")
        draft.bullets(" ".join(verdict(run, wtp)) for wtp in run.wtp[1:])
        draft.withheld("Some of the further analyses rest on a confidential value.")
    else:
        draft.withheld("Which strategy is best rests on a confidential value.")
    draft.bullets(reference_case.summary(run))
    _means_table(draft, "Each strategy's mean results, per person.", run)
    if notes:
        draft.heading("Warnings and notes")
        draft.bullets(notes)


def incremental(draft: Draft, run: Blinded) -> None:
    _means_table(draft, f"Mean results per person, with costs in {run.currency}.", run)


def cost_effectiveness(draft: Draft, run: Blinded) -> None:
    _means_table(draft, "Deterministic results: each input at its mean.", run, at_means=True)
    draft.withheld("Net benefit, the plane and the acceptability curves rest on the same values.")


class _Uncounted(People):
    has_prevalence = False


def without_prevalence(section: Callable[[Draft, Any], None]) -> Callable[[Draft, Blinded], None]:
    """A section that only mentions prevalence, for a model whose prevalence cannot be told."""

    def write(draft: Draft, run: Blinded) -> None:
        people = run.model.structure.people
        section(draft, run.restricted(people=_Uncounted(people.partition, people.diseased)))

    return write


def _followed(run: Blinded) -> tuple[Blinded | None, list[str]]:
    """The run of those strategies through which people can be followed; and the others."""
    structure = run.model.structure
    hidden = [
        s
        for s in run.strategies
        if not unless_withheld(ledger_of, structure, s, run.evaluation.scope)
    ]
    clear = {name: tree for name, tree in structure.strategies.items() if name not in hidden}
    return run.restricted(strategies=clear) if clear else None, hidden


def pathways(draft: Draft, run: Blinded) -> None:
    clear, hidden = _followed(run)
    if clear:
        model.pathways(draft, clear)
    structure = run.model.structure
    rows = []
    for name in hidden:
        tests = (structure.tests[test].label for test in structure.tests_of(name))
        ends = (node.action for node in nodes(structure.strategies[name]) if isinstance(node, Leaf))
        rows.append((name, listed(tests), listed(dict.fromkeys(ends), "or")))
    draft.table(
        "The strategies whose trees rest on a confidential value.",
        pd.DataFrame(rows, columns=["strategy", "tests", "ends_in"]).assign(people=MASK),
    )


def accuracy(draft: Draft, run: Blinded) -> None:
    clear, hidden = _followed(run)
    if clear:
        with suppress(Withheld):  # its last figures are of whichever strategies are best
            model.accuracy(draft, clear)
    elif len(run.model.structure.people.states) == 2 and not why_no_accuracy(run.model.structure):
        with suppress(Withheld):
            _accuracy_alone(draft, run)
    if hidden:
        draft.withheld(
            f"The numbers of people under {listed(hidden)} rest on a confidential value."
        )


def _accuracy_alone(draft: Draft, run: Blinded) -> None:
    """With two states, these measures are the same at any prevalence."""
    states = run.model.structure.people.partition.names.values()
    clear, _ = _followed(run.holding(dict.fromkeys([PREVALENCE, *states], 0.5), ()))
    if clear:
        names = [n + end for n in MEASURES[:2] + MEASURES[4:] for end in ("", "_lower", "_upper")]
        table = accuracy_table(clear.model.structure, clear.evaluation.scope)[["strategy", *names]]
        draft.table("Accuracy of each whole pathway.", table)


def _views(run: Blinded) -> Iterator[tuple[Blinded, list[str]]]:
    """The run with as much counted as may be, then less; each with the measures that it lacks."""
    for lacking in (["cost"], ["qalys"], ["cost", "qalys"]):
        kept = [measure for measure in (*PARTS, "life_years") if measure not in lacking]
        if view := unless_withheld(run.measuring, *kept):
            yield view, lacking


def _as_far_as_known(
    section: Callable[[Draft, Any], None], draft: Draft, run: Blinded
) -> list[str] | None:
    for view, lacking in _views(run):
        own = Draft(draft.labels, draft.effect)
        with suppress(Withheld):
            section(own, view)
            draft.blocks += own.blocks
            return lacking
    return None


def cohorts(draft: Draft, run: Blinded) -> None:
    if not run.model.structure.cohorts:
        return
    if (lacking := _as_far_as_known(lifetime.cohorts, draft, run)) is None:
        raise Withheld
    words = {"cost": "cost", "qalys": run.effect.plural.lower()}
    for table in (block for block in draft.blocks if block["kind"] == "table"):
        for at, (name, _) in enumerate(table["columns"]):
            if any(words[part] in name.lower() for part in lacking):
                for row in table["rows"]:
                    row[at] = MASK


def programmes(draft: Draft, run: Blinded) -> None:
    """No count of people rests on a price or a utility."""
    if _as_far_as_known(screening.screening, draft, run) is None:
        draft.withheld("What the programmes do to people rests on a confidential value.")


def breakdown(draft: Draft, run: Blinded) -> None:
    lacking = _as_far_as_known(lifetime.breakdown, draft, run) or PARTS
    lacking = ["cost"] if run.effect.is_none else lacking
    measures = listed("costs" if part == "cost" else run.effect.plural for part in lacking)
    draft.withheld(f"The breakdown of {measures} rests on a confidential value.")


def inputs(draft: Draft, run: Run) -> None:
    """The tables of inputs. In a blinded run, a mask stands for each number that is withheld."""
    if not isinstance(run, Blinded):
        model.inputs(draft, run)
        return
    graph, beside = run.model.structure.graph, summed_with_secrets(run.model.structure)
    table, versions = input_tables(run.model.structure, run.evaluation.scope)
    versions = model.versions_shown(run, versions)
    told = table["confidential"] | table["name"].isin(beside)
    table.loc[told, ["as_written", "source"]] = MASK, ""
    table.loc[told, NUMBERS] = np.nan
    summed = versions["name"].isin(beside)
    versions.loc[summed, ["as_written", "source"]] = MASK, ""
    versions.loc[summed, NUMBERS] = np.nan
    model.inputs_shown(draft, run, table, versions)
    withheld = (
        [name in beside or rests_on_secret(graph, name) for name in table["name"]],
        summed | versions["confidential"],
    )
    shown = (block for block in draft.blocks if block["kind"] == "table")
    for block, own in zip(shown, withheld, strict=False):
        means = [at for at, (name, _) in enumerate(block["columns"]) if "Mean" in name]
        for row, at in product(compress(block["rows"], own), means):
            row[at] = MASK


def variants(kind: str) -> Callable[[Draft, Blinded], None]:
    def write(draft: Draft, run: Blinded) -> None:
        written = run.model.spec.written()[kind]
        draft.bullets(model.changes(run, name, raw) for name, raw in written.items())
        for name, variant in run.model.variants[kind].items():
            own = of_model(variant, run)
            draft.text(*own_fit_notes(run.evaluation, own.evaluation, name))
            _means_table(draft, f"Fully incremental results: {name}.", own)
        draft.withheld(f"The comparison of the {kind} rests on a confidential value.")

    return write
