"""Screening programmes: how they run, and what they do to 1,000 people."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations

import pandas as pd

from dxecon.decision.pathways.tree import Leaf, Split, Step, Tree, nodes
from dxecon.decision.screening.counts import AVERTED, FOUND, SURFACED
from dxecon.decision.screening.programmes import Programme
from dxecon.decision.screening.rounds import Action
from dxecon.decision.structure import Structure
from dxecon.display import number
from dxecon.errors import listed
from dxecon.psa.results.programmes import COMPETING, ENDS, deaths_of_the_healthy
from dxecon.psa.results.result import Result
from dxecon.psa.results.trees import round_trees
from dxecon.psa.run import Run
from dxecon.report.document import Document
from dxecon.report.figures.runs.screening import BAND
from dxecon.report.figures.runs.tree import pruned
from dxecon.report.sections.phrases import leading_table, only, only_leading
from dxecon.spec.sections.tests import PairedPersistence

MOST_DIAGRAMS = 6
ROUNDS = (
    "Those who enter a programme start in the Markov state that has the name of their true state, "
    "and on its first track. A track says when rounds fall, and which pathway each follows; its "
    "ages and intervals are among the inputs. People who are due a round are invited if they are "
    "in one of the true states. Others miss it, and keep their track. A round happens at the start "
    "of its cycle. Its amounts are discounted to that moment, and are never halved."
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
    "A case is found when a round moves someone out of undiagnosed disease. It "
    "surfaces when the Markov model moves them from there to a diagnosed state, "
    "whether before, between or after the rounds. The overdiagnosed are those found "
    "whose disease, left alone, would neither have surfaced nor killed them. It kills by a move to "
    "a dead state that the healthy cannot enter directly. A horizon that ends early adds cases "
    "that would have surfaced later. Life years are gained, and deaths averted, against the same "
    "people with no rounds. A negative number averted is of deaths added, as "
    "when people live to die of something else.",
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
        _diagrams(document, list(round_trees(structure, used)))
        columns = ["programme", "track", "path", "action", "moves", "next_track"]
        document.table("Each path through a round.", pd.DataFrame(rows, columns=columns))


def _diagrams(document: Document, trees: list[Result]) -> None:
    for tree in trees[:MOST_DIAGRAMS]:
        is_cut = len(pruned(tree, tree.table["strategy"][0])) < len(tree.table)
        document.figure(
            "round",
            f"{tree.title}. Each path ends in an action, whose effects are in the next table."
            + (" The tree is cut short at the dots." if is_cut else "")
            + only(MOST_DIAGRAMS, len(trees), "pathways of rounds"),
            tree,
            "tree",
        )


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
    document.method(" ".join(_diagnoses(run)))
    if not run.model.structure.people.diseased:
        document.text(
            "No state counts as diseased, so no case is counted, and every most positive result "
            "counts as false. List the diseased states under `settings: {diseased: [...]}`.",
            style="alert",
        )
    document.text(*lifetime.notes, style="alert")
    document.csv("programmes", lifetime.table)
    document.csv("programmes_efficient", lifetime.details["efficient"])
    document.csv("programme_stages", lifetime.details["stages"])
    document.csv("programmes_by_age", lifetime.details["by_age"])
    _lifetime_tables(document, run, lifetime)
    if not rounds.table.empty:
        _figures(document, run, lifetime, rounds)
    document.csv("rounds", rounds.table)
    document.csv("false_positives", rounds.details["false_positives"])
    shown = rounds.printed_table()
    shown = shown[shown["strategy"].isin(run.simulation.context.featured)]
    caption = f"{rounds.title}.{only_leading(run)}"
    headed = shown.assign(age=shown["age"].map("{:g}".format))
    document.table(caption, headed.rename(columns=partial(_heading, run)), folded=True, data=shown)


def summary(run: Run) -> list[str]:
    """For the first page: the benefits and harms of the best strategy, if it has any rounds."""
    structure, benefit = run.model.structure, run.net_benefit().table
    best = benefit["strategy"][benefit["rank"] == 1].iloc[0]
    if not any(programme.tracks for programme in structure.programmes_of(best)):
        return []
    lifetime = run.programmes()
    row = lifetime.table.set_index("strategy").loc[best]

    def count(column: str, sign: int = 1) -> str:
        mean, *limits = (sign * round(row[column + end], 9) for end in ENDS)
        low, high = (number(limit, 3) for limit in sorted(limits))
        return number(mean, 3) + ("" if low == high else f" ({low} to {high})")

    effects = [f"{count('life_years_gained')} life years gained"]
    shared = deaths_of_the_healthy(structure)
    for state, label, kind in lifetime.details["deaths"].itertuples(index=False):
        column = f"{AVERTED}.{state}"
        if kind != COMPETING and round(row[column], 9):
            sign, word = (1, "fewer") if row[column] > 0 else (-1, "more")
            cause = " from all its causes, by the horizon's end" if state in shared else ""
            effects.append(f"{count(column, sign)} {word} deaths (“{label}”){cause}")
    burdens = [
        f"{count(column)} of {test.label}"
        for test in structure.tests.values()
        if row.get(column := f"tests.{test.name}")
    ]
    return [
        f"For 1,000 people, against the same people with no rounds, {best} gives "
        f"{listed(effects)}.",
        f"The tests done are {listed(burdens)}." if burdens else "",
        f"In all, {count('false_positives')} people have a false positive, and "
        f"{count('overdiagnosed')} cases are overdiagnosed."
        if structure.people.diseased
        else "",
        "Any range is a 95% interval." if run.simulation.is_uncertain else "",
    ]


def _diagnoses(run: Run) -> list[str]:
    """Which states those are, in each Markov model."""
    found = []
    for programme in run.model.structure.programmes.values():
        chain = programme.natural.chain
        labels = [state.label for state in chain.states if state.name in programme.diagnosed]
        mark = " (default)" if chain.diagnosed is None else ""
        states = listed(labels, most=len(labels)) if labels else "none"
        found.append(f"Diagnosed states of {chain.label}{mark}: {states}.")
    return [
        *dict.fromkeys(found),
        "Any other move out of disease, to a living state, is a recovery.",
    ]


def _lifetime_tables(document: Document, run: Run, lifetime: Result) -> None:
    """With their intervals, the counts are too wide for one."""
    counts, deaths = lifetime.shown, lifetime.details["deaths"]
    parts = {
        "invitations, tests and false positives": counts[1 : counts.index(FOUND)],
        "cases and life years": (FOUND, SURFACED, "overdiagnosed", "life_years_gained"),
        "deaths": [f"{how}.{state}" for state in deaths["state"] for how in ("deaths", AVERTED)],
    }
    for subject, names in parts.items():
        table = lifetime.table[["strategy", *(name + end for name in names for end in ENDS)]]
        headings = {name + end: _heading(run, name) + end for name in names for end in ENDS}
        caption = f"Each strategy's programmes, per 1,000 people at the start: {subject}."
        if names:
            leading_table(document, run, caption, table.rename(columns=headings), table)


def _heading(run: Run, column: str) -> str:
    kind, _, name = column.partition(".")
    if kind == "tests":
        return f"Tests: {run.model.structure.labels[name]}"
    if kind in ("deaths", AVERTED):
        label = run.programmes().details["deaths"].set_index("state")["label"][name]
        return f"{'Deaths' if kind == 'deaths' else 'Deaths averted'}: {label}"
    return HEADINGS.get(column, column)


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
        document.table(
            "The strategies on each efficiency frontier, per 1,000 people at the start. The last "
            "column is the extra tests for each extra life year, against the row above.",
            lifetime.details["efficient"],
        )
    if not rounds.table["strategy"].isin(featured).any():
        return
    others = lifetime.details["deaths"].query(f"kind == '{COMPETING}'")["label"]
    competing = (
        f" Deaths from causes that the healthy share ({listed(others)}) rise as people live "
        "longer, and are not drawn."
        if len(others)
        else ""
    )
    figure(
        "screening_balance",
        "Benefits beside harms, for 1,000 people at the start. Life years, deaths and "
        "overdiagnosis are against the same people with no rounds; tests and false positives are "
        f"those of the rounds.{competing} Each panel has its own scale, and any line is a "
        f"95% interval.{leading}",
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
            f"moved by a round, or surface otherwise, per 1,000 people at the start.{leading}",
            lifetime,
            "stages",
        )
    figure(
        "screening_by_age",
        "Incidence and mortality by age, against the same people with no rounds. Cases are those "
        "that are found or that surface. Their excess is not the overdiagnosed where people can "
        "fall ill twice, or die of the disease undiagnosed. "
        "Counts are per 1,000 people at the start, and not "
        "per 1,000 still alive, by the age at which their cycle starts. On the left they are "
        f"totals in bands of {BAND} years, of which the last may be shorter.{leading}",
        lifetime,
        "by_age",
    )
