"""Screening programmes: how they run, and what they do to 1,000 people."""

from collections.abc import Iterator
from itertools import combinations

import pandas as pd

from dxecon.decision.pathways.tree import Leaf, Split, Step, Tree, nodes
from dxecon.decision.screening.programmes import Programme
from dxecon.decision.screening.rounds import Action
from dxecon.decision.structure import Structure
from dxecon.errors import listed
from dxecon.psa.results.result import Result
from dxecon.psa.run import Run
from dxecon.report.document import Document
from dxecon.report.sections.phrases import leading_table, only_leading
from dxecon.spec.sections.tests import PairedPersistence

ROUNDS = (
    "Those who enter a programme start in the Markov state that has the name of their true state, "
    "and on its first track. A track says when rounds fall, and which pathway each follows; its "
    "ages and intervals are among the inputs. People who are due a round are invited if they are "
    "in one of the true states. Others miss it, and keep their track. A round happens at the start "
    "of its cycle. Its costs and QALYs are discounted to that moment, and are never halved."
)
PERSISTENCE = (
    "A test's persistence is the latent correlation between one person's results in different "
    "rounds. Each person has one standard normal variable for each test, for life, which its other "
    "cut-offs and its repeats share. Results are averaged over it by quadrature. At a persistence "
    "of 0, or with none given, a test errs afresh in each round."
)
PAIRED = (
    "A persistence that comes from a paired study starts from the tetrachoric correlation of the "
    "test and its repeat, among the diseased and among the healthy, in each draw of that study's "
    "table. That is multiplied by the share taken to last between rounds, which is among the "
    "inputs. A draw below 0 is put at 0, and one above 0.99 at 0.99. Repeats days apart are likely "
    "to be more alike than rounds years apart, so a share of 1 is likely to overstate persistence."
)
DEFINITIONS = (
    "Counts are means over draws, for each 1,000 people at the start, until the Markov model's "
    "horizon ends. They are not discounted, and leave out anyone who enters no programme. "
    "Invitations, tests and false positives are those of the rounds, and not of a pathway that "
    "leads to them. A false positive is a test's most positive result in someone who is not "
    "diseased then, even if a later test corrects it; each person counts once.",
    "A case is found when a round moves someone from a diseased state to one that is not. It "
    "surfaces when the Markov model moves them from a diseased state to a living one that is not a "
    "true state, whether before, between or after the rounds. The overdiagnosed are the excess of "
    "cases over the same people's natural history, with no rounds. For that, a move from a "
    "diseased state to a dead one that the healthy cannot enter directly is a case too. A horizon "
    "that ends early adds cases that would have surfaced later. Life years are gained against the "
    "same natural history.",
)
HEADINGS = {
    "false_positives": "People with a false positive",
    "first_false_positives": "First false positives",
    "found": "Cases found",
    "surfaced": "Cases that surface",
}


def programmes_used(structure: Structure) -> list[Programme]:
    reached = (own for name in structure.strategies for own in structure.programmes_of(name))
    return list(dict.fromkeys(reached))


def pairs_in_rounds(structure: Structure) -> list[tuple[str, str]]:
    """Each pair of tests that one person can have in one round, in the model's order."""
    tracks = (track for own in programmes_used(structure) for track in own.tracks.values())
    ends = (n for track in tracks for n in nodes(track.tree) if isinstance(n, Leaf))
    paths = ([test for test in structure.tests if test in end.done] for end in ends)
    return list(dict.fromkeys(pair for path in paths for pair in combinations(path, 2)))


def design(document: Document, run: Run) -> None:
    """It reads no value, so a redacted copy has all of it."""
    structure = run.model.structure
    if not (used := programmes_used(structure)):
        return
    for own in used:
        document.text(
            f"The programme “{own.label}” follows the Markov model “{own.natural.chain.label}”"
            + ("." if own.tracks else " with no rounds: it is the natural history.")
        )
    rows = [
        (own.label, name, ", ".join(path) or "everyone", action, *_effects(track.actions[action]))
        for own in used
        for name, track in own.tracks.items()
        for path, action in _paths(structure, track.tree)
    ]
    if rows:
        document.method(ROUNDS)
        document.method(PERSISTENCE)
        given = (run.model.spec.tests[test].persistence for own in used for test in own.tests)
        if any(isinstance(persistence, PairedPersistence) for persistence in given):
            document.method(PAIRED)
        columns = ["programme", "track", "path", "action", "moves", "next_track"]
        document.table("Each path through a round.", pd.DataFrame(rows, columns=columns))


def _paths(structure: Structure, node: Tree) -> Iterator[tuple[list[str], str]]:
    """The branches on the way to each action."""
    if isinstance(node, Leaf):
        yield [], node.action
    elif isinstance(node, Step):
        yield from _paths(structure, node.then)
    else:
        label = structure.tests[node.test].label if isinstance(node, Split) else node.label
        for branch, child in node.branches.items():
            for path, action in _paths(structure, child):
                yield [f"{label} {branch}", *path], action


def _effects(action: Action) -> tuple[str, str]:
    moves = "; ".join(f"{source} to {target}" for source, target in action.moves.items())
    return moves, "none: leaves" if action.track is None else action.track or "the same"


def screening(document: Document, run: Run) -> None:
    if not programmes_used(run.model.structure):
        return
    lifetime, rounds = run.programmes(), run.rounds()
    document.section("Screening programmes")
    for paragraph in DEFINITIONS:
        document.method(paragraph)
    if not run.model.structure.people.diseased:
        document.text(
            "No state counts as diseased, so no case is counted, and every most positive result "
            "counts as false. List the diseased states under `settings: {diseased: [...]}`.",
            style="alert",
        )
    document.csv("programmes", lifetime.table)
    document.csv("programme_stages", lifetime.details["stages"])
    document.csv("programmes_by_age", lifetime.details["by_age"])
    caption = "Each strategy's programmes, per 1,000 people at the start."
    leading_table(document, run, caption, _headed(document, lifetime.table), lifetime.table)
    if not rounds.table.empty:
        _figures(document, run, lifetime, rounds)
    document.csv("rounds", rounds.table)
    document.csv("false_positives", rounds.details["false_positives"])
    shown = rounds.printed_table()
    shown = shown[shown["strategy"].isin(run.simulation.context.featured)]
    caption = f"{rounds.title}.{only_leading(run)}"
    document.table(caption, _headed(document, shown), folded=True, data=shown)


def _headed(document: Document, table: pd.DataFrame) -> pd.DataFrame:
    def heading(column: str) -> str:
        kind, _, name = column.partition(".")
        if kind == "tests":
            return f"Test {document.labels[name]}"
        return f"Deaths: {name}" if kind == "deaths" else HEADINGS.get(column, column)

    shown = table.rename(columns=heading)
    if "age" in shown:
        shown["age"] = shown["age"].map("{:g}".format)
    return shown


def _figures(document: Document, run: Run, lifetime: Result, rounds: Result) -> None:
    featured, leading = run.simulation.context.featured, only_leading(run)
    diseased = run.model.structure.people.diseased

    def figure(name: str, caption: str, result: Result, kind: str) -> None:
        document.figure(name, caption, result, kind, strategy=featured)

    if lifetime.table.columns.str.startswith("tests.").any():
        figure(
            "screening_frontier",
            "The efficiency frontier: life years gained against the tests done in rounds, per "
            "1,000 people at the start. The line joins the strategies that no other, and no mix of "
            "two, beats on both. It takes no account of costs or quality of life.",
            lifetime,
            "frontier",
        )
    if not rounds.table["strategy"].isin(featured).any():
        return
    figure(
        "screening_balance",
        "Benefits beside harms, for 1,000 people at the start. Life years, deaths and "
        "overdiagnosis are against the same people with no rounds; tests and false positives are "
        "those of the rounds. A negative number of deaths averted is of deaths added, as when "
        f"people live to die of something else. Each panel has its own scale.{leading}",
        lifetime,
        "balance",
    )
    figure(
        "screening_false_positives",
        "The cumulative chance of a false positive: the share of everyone at the start who has had "
        "at least one in a round, up to each round's age. On the right every persistence "
        f"is 0, and all else is as modelled.{leading}",
        rounds,
        "false_positives",
    )
    if diseased:
        figure(
            "screening_stages",
            f"Stage at diagnosis: the true state ({listed(diseased, 'or')}) in which cases are "
            f"found by a round or surface otherwise, per 1,000 people at the start.{leading}",
            lifetime,
            "stages",
        )
    figure(
        "screening_by_age",
        "Incidence and mortality by age, against the same people with no rounds. Cases are those "
        "that are found or that surface, so their excess is not that of the overdiagnosed where "
        "people die of the disease undiagnosed. Counts are per 1,000 people at the start, and not "
        f"per 1,000 still alive; each stands at the age at which its cycle starts.{leading}",
        lifetime,
        "by_age",
    )
