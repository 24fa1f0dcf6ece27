"""The model: its trees, its assumptions, its inputs, and what each strategy does to people."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import pandas as pd

from dxecon.decision.model import Model
from dxecon.errors import InputError, listed
from dxecon.psa.results.accuracy import CELLS, MEASURES
from dxecon.psa.results.inputs import input_tables
from dxecon.psa.results.programmes import schedules
from dxecon.psa.results.result import Result
from dxecon.psa.run import Run
from dxecon.report.document import Confidential, Document
from dxecon.report.figures.runs.tree import MOST_LEAVES, leaves, pruned
from dxecon.report.sections.base_case import screening
from dxecon.report.sections.phrases import leading_table, only_leading, traits_in_words
from dxecon.report.sections.routing import routing_in_words
from dxecon.spec.places import Place

LEAVES_IN_A_FIGURE = 18
MOST_PROBABILITY_PLOTS = 3
ENDS = ("", "_lower", "_upper")


def model(document: Document, run: Run) -> None:
    document.section("The model")
    described(document, run)
    document.text(traits_in_words(run.model.structure))
    for paragraph in routing_in_words(run.model.structure):
        document.text(paragraph)
    document.heading("Strategies")
    pathways(document, run)
    if screening.programmes_used(run.model.structure):
        document.heading("Programmes")
        screening.design(document, run)
    document.heading("Inputs")
    inputs(document, run)


def described(document: Document, run: Run) -> None:
    about = run.model.structure.about
    facts = about.model_dump(exclude={"assumptions"})
    document.bullets(
        f"{key.replace('_', ' ').capitalize()}: {text}" for key, text in facts.items() if text
    )
    if about.assumptions:
        document.heading("Assumptions")
        document.bullets(about.assumptions)


def pathways(document: Document, run: Run) -> None:
    featured = run.simulation.context.featured
    if not run.simulation.context.is_ranked:
        document.text(only_leading(run).strip())
    elif len(featured) < len(run.strategies):
        document.text(
            f"Of {len(run.strategies):,} strategies, figures name the foremost: the comparator, "
            "the best and their nearest rivals on the frontier. A table holds all, unless it says "
            "otherwise."
        )
    trees, structure = run.tree(featured), run.model.structure
    sizes = trees.table["strategy"].value_counts()
    has_trees = any(sizes[name] > 1 or not structure.programmes_of(name) for name in featured)
    for page in _pages(trees) if has_trees else ():
        cut = any(
            (trees.table["strategy"] == name).sum() > len(pruned(trees, name)) for name in page
        )
        leads_on = any(map(structure.programmes_of, page))
        document.figure(
            "tree",
            "The pathways, with the expected number of every 1,000 people on each branch and, at "
            "the right, by true state."
            + (
                " A programme ends its pathway here; its rounds are drawn apart."
                if leads_on
                else ""
            )
            + (f" A tree of over {MOST_LEAVES} endings is cut short at the dots." if cut else ""),
            trees,
            "tree",
            strategy=page,
        )
    if structure.programmes:
        names = run.simulation.context.leading or run.strategies
        caption = "Each strategy's programme, and the ages of its rounds within the horizon."
        leading_table(document, run, caption, schedules(run.evaluation, names))


def inputs(document: Document, run: Run) -> None:
    table, versions = input_tables(run.model.structure, run.evaluation.scope)
    inputs_shown(document, run, table, versions_shown(run, versions))
    if len(versions):
        document.csv("input_versions", versions)


def versions_shown(run: Run, versions: pd.DataFrame) -> pd.DataFrame:
    """All the versions of the inputs or, of very many strategies, those in the leading ones."""
    if not (names := run.simulation.context.leading):
        return versions
    return input_tables(run.evaluation.structure_of(names), run.evaluation.scope)[1]


def inputs_shown(document: Document, run: Run, table: pd.DataFrame, versions: pd.DataFrame) -> None:
    graph = run.model.structure.graph
    marked = [
        any(graph.values[other].confidential for other in graph.behind([name]))
        for name in table["name"]
    ]
    remarks = [
        _remark(row, is_marked, has_versions)
        for row, is_marked, has_versions in zip(
            table.itertuples(), marked, table["name"].isin(versions["name"]), strict=True
        )
    ]
    fitted = " The parameters of a synthesis are in its own table."
    document.table(
        "The inputs, with the mean and interval of their draws."
        + (fitted if run.model.structure.evidence else ""),
        _with_labels(table, run)
        .drop(columns=["confidential", "used", "differs_by"])
        .assign(remark=remarks),
        marked=marked,
        data=table,
    )
    document.csv("inputs", table)
    where = ", in the strategies that tables show," if run.simulation.context.leading else ""
    document.table(
        f"Each version{where} of the values that a `with` replaces, and of those that rest on "
        "them.",
        _with_labels(versions, run).drop(columns="confidential"),
        marked=versions["confidential"],
        data=versions,
    )


def _remark(row: Any, is_marked: bool, has_versions: bool) -> str:
    remarks = []
    if row.differs_by:
        differs = f"differs by {listed(row.differs_by.split(', '))}"
        remarks.append(f"{differs}: see the next table" if has_versions else differs)
    if is_marked:
        remarks.append("confidential" if row.confidential else "rests on a confidential value")
    if not row.used and not row.name.startswith("subgroups."):
        remarks.append("not used")
    return "; ".join(remarks)


def _with_labels(table: pd.DataFrame, run: Run) -> pd.DataFrame:
    """With the label by which the rest of the report calls each name, if it has one."""
    return table.assign(label=[run.model.structure.labels.get(name, "") for name in table["name"]])


def changes(owner: Run | Model, lead: str, written: Mapping[str, Any]) -> str:
    """Replacements as the user wrote them, marked if any is of a confidential value."""
    structure = (owner.model if isinstance(owner, Run) else owner).structure
    graph, parts, secret = structure.graph, [], False
    written_values = structure.written.values
    idle = {*structure.only_for_qalys, *(["discount.qalys"] if structure.effect.is_none else [])}
    for name, raw in written.items():
        if name.removeprefix("settings.") in idle:  # it plays no part with this measure of effect
            continue
        note = raw if isinstance(raw, Mapping) and "value" in raw else {"value": raw}
        label = ""
        with suppress(InputError):  # a setting, or an option of some evidence
            secret |= structure.is_confidential(full := graph.resolve(name, Place()))
            label = written_values[full].label if full in written_values else ""
        secret |= bool(note.get("confidential"))
        value = note["value"]
        text = "; ".join(map(str, value)) if isinstance(value, list) else value
        parts.append(f"{name} = {text}" + ("" if label.lower() in ("", name) else f" ({label})"))
    text = f"{lead}: {', '.join(parts) or 'no change'}"
    return Confidential(text) if secret else text


def _pages(trees: Result) -> list[list[str]]:
    pages: list[list[str]] = []
    room = 0
    for name in trees.table["strategy"].unique():
        size = int(leaves(pruned(trees, name)).sum())
        if size > room:
            pages.append([])
            room = LEAVES_IN_A_FIGURE
        pages[-1].append(name)
        room -= size
    return pages


def accuracy(document: Document, run: Run) -> None:
    structure = run.model.structure
    if screening.programmes_used(structure) and not any(map(any, structure.paths.values())):
        document.csv("accuracy", run.accuracy().table)  # nobody is tested but in a round
        return
    document.section("What happens to people")
    result = run.accuracy()
    table, show = result.table, partial(leading_table, document, run)
    document.csv("accuracy", table)
    document.text(*result.notes)

    def with_limits(names: list[str] | tuple[str, ...]) -> pd.DataFrame:
        return table[["strategy", *(name + end for name in names for end in ENDS)]]

    if not result.notes:
        show("Accuracy of each whole pathway.", with_limits(MEASURES[:2] + MEASURES[4:]))
        show("Predictive values of each whole pathway.", with_limits(MEASURES[2:4]))
        show("True and false results per 1,000 people.", with_limits(CELLS))
    counts = [name for name in table.columns if "." in name and f"{name}_lower" in table]
    tests = [name for name in counts if name.startswith("tests.")]
    if result.notes or len(counts) - len(tests) > len(CELLS):
        outcomes = [name for name in counts if name not in tests]
        own = with_limits(outcomes)
        shown = own.rename(columns=lambda name: name.replace(".", ": ", 1))
        show("Outcomes per 1,000 people, by true state and action.", shown, own)
    if tests:
        labels = structure.labels
        headings = {
            name + end: f"Test {labels[name.removeprefix('tests.')]}{end}"
            for name in tests
            for end in ENDS
        }
        own = with_limits(tests)
        where = ", outside any rounds" if screening.programmes_used(structure) else ""
        show(f"Tests done per 1,000 people{where}.", own.rename(columns=headings), own)
    _what_results_tell(document, run)


def _what_results_tell(document: Document, run: Run) -> None:
    trees = run.tree(run.simulation.context.featured)
    table = trees.table
    if "probability_diseased" not in table or not table["tests_read"].any():
        return
    document.heading("What does each result tell the clinician?")
    document.csv("tree", table)
    ends = table[(table["kind"] == "action") & (table["tests_read"] > 0)]
    shown = ends[["strategy", "path", "label", "people", "probability_diseased"]]
    document.table(
        "The probability of the condition at the end of each path, and people per 1,000 there."
        + only_leading(run),
        shown.rename(columns={"label": "action"}),
        data=shown,
    )
    depths = table.groupby("strategy", sort=False)["tests_read"].max()
    ranks = run.net_benefit().table.drop_duplicates("strategy").set_index("strategy")["rank"]
    longest = depths[depths >= min(2, depths.max())]
    for name in (
        ranks[longest.index].nsmallest(MOST_PROBABILITY_PLOTS if depths.max() > 1 else 1).index
    ):
        caption = f"Probability-modifying plot of {name}: from prevalence, through each result."
        document.figure(f"probability_{name}", caption, trees, "probability", strategy=name)
