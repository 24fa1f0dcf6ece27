"""From the sections of a model, as written in YAML or in Python, to its checked structure."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from dxecon.decision.analyses import declare_subgroups, read_research, read_sweep
from dxecon.decision.markov.cohorts import declare_cohorts
from dxecon.decision.markov.hazards import check_curves
from dxecon.decision.pathways.payoffs import declare_outcomes
from dxecon.decision.pathways.reading import PathwayReader
from dxecon.decision.pathways.tree import Unfolder
from dxecon.decision.people import declare_people
from dxecon.decision.rescaling import with_shares_rescaled
from dxecon.decision.settings import About, read_settings, wtps_grouped_by_point
from dxecon.decision.structure import Structure
from dxecon.decision.testing.dependence_entries import declare_dependence
from dxecon.decision.testing.joint_results import Joint
from dxecon.decision.testing.tests import TestReader
from dxecon.decision.validity.whole_model import check_whole, slips
from dxecon.errors import warn
from dxecon.formulas.formula import SHARE
from dxecon.graph.declare import Declarations, read_value, with_distributions_checked
from dxecon.graph.lookups import declare_lookup
from dxecon.graph.named_values import Graph
from dxecon.graph.nodes import Unbound
from dxecon.spec.places import Place
from dxecon.spec.records import parse

MAX_TESTS = 500
SECTIONS = (
    "title",
    "about",
    "settings",
    "evidence",
    "parameters",
    "prevalence",
    "states",
    "tests",
    "dependence",
    "pathways",
    "strategies",
    "outcomes",
    "lookups",
    "markov",
    "cohorts",
    "scenarios",
    "subgroups",
    "sweeps",
    "research",
)

Replacement = tuple[str, object, Place]  # a name, its new value as written, and where


def build(sections: Mapping[str, Any], root: Place, replaced: Sequence[Replacement]) -> Structure:
    root.only(sections, SECTIONS)
    for needed in ("strategies", "outcomes"):
        if needed not in sections:
            raise root.error(f"the section `{needed}` is missing. Add it.")
    try:
        structure = _read(sections, root, replaced)
    except RecursionError:
        raise root.error(
            "a pathway or a chain of tests is too deep to follow. Shorten it."
        ) from None
    check_whole(structure)
    structure = replace(structure, graph=with_distributions_checked(structure.graph))
    for note in (*structure.notes, *structure.ambiguities, *slips(structure)):
        warn(note)
    return structure


def _read(sections: Mapping[str, Any], root: Place, replaced: Sequence[Replacement]) -> Structure:
    def section(key: str) -> dict[str, Any]:
        raw = sections.get(key)
        return (root / key).mapping({} if raw is None else raw, "{name: ...}")

    values = Declarations()
    settings = read_settings(sections.get("settings"), root / "settings")
    evidence = {
        name: values.evidence(name, raw, root / "evidence" / name)
        for name, raw in section("evidence").items()
    }
    for name, raw in section("parameters").items():
        values.parameter(name, raw, root / "parameters" / name)
    for name, raw in section("lookups").items():
        declare_lookup(name, raw, root / "lookups" / name, values)
    cohorts = declare_cohorts(
        section("markov"), section("cohorts"), root, values, settings.discount
    )
    people = declare_people(sections, settings, values, root)
    (root / "tests").limit(MAX_TESTS, (len(section("tests")), "tests"))
    reader = TestReader(section("tests"), root / "tests", values, people, evidence)
    tests = reader.read_all()
    entries = declare_dependence(
        section("dependence"), root / "dependence", values, people, tests, evidence
    )
    joint = Joint(tests, tuple(entries.values()), people)
    joint.check()
    outcomes = declare_outcomes(sections["outcomes"], root / "outcomes", values, people, cohorts)
    pathways = PathwayReader(section("pathways"), root / "pathways", reader, outcomes)
    strategies = pathways.read_strategies(sections["strategies"], root / "strategies")
    for name in (*outcomes.actions, *tests):
        message = (
            f"{SHARE}({name}) is known only once people have been through the pathway, so it can "
            "enter costs and QALYs, but not probabilities."
        )
        values.derive(f"{SHARE}({name})", Unbound(message, root), root)
    subgroups = declare_subgroups(section("subgroups"), root / "subgroups", values)
    graph = _replaced(values.graph(), replaced)
    graph.check(graph.values)
    values.resolve(graph)
    check_curves(values.values, [graph.values, *(changes for changes, _ in values.withs)])
    graph = with_shares_rescaled(graph, people, [changes for changes, _ in values.withs])
    unfolder = Unfolder(tests, root)
    return Structure(
        title=str(sections.get("title") or "Cost-effectiveness of diagnostic strategies"),
        about=parse(About, section("about"), root / "about"),
        settings=settings,
        graph=graph,
        written=values.graph(),
        replaced={graph.resolve(name, place): place for name, _, place in replaced},
        people=people,
        evidence=evidence,
        joint_inputs=values.joint_inputs,
        joint=joint,
        strategies={name: unfolder.strategy(*written) for name, written in strategies.items()},
        families={name: str(place.keys[-1]) for name, (_, place) in strategies.items()},
        outcomes=outcomes,
        cohorts=cohorts,
        subgroups=subgroups,
        sweeps={
            name: read_sweep(raw, root / "sweeps" / name, graph)
            for name, raw in section("sweeps").items()
        },
        research=read_research(section("research"), root / "research", tests),
        ambiguities=(
            *wtps_grouped_by_point(sections.get("settings"), root / "settings"),
            *pathways.ambiguities,
        ),
        place=root,
    )


def _replaced(graph: Graph, replaced: Sequence[Replacement]) -> Graph:
    for written, raw, place in replaced:
        name = graph.resolve(written, place)
        # Each subgroup's own inputs are drawn apart from the others'.
        apart = place.keys[:1] == ("subgroups",)
        value = read_value(raw, place, stream=f"{place.keys[1]}: {name}" if apart else name)
        if old := graph.values.get(name):
            value = replace(
                value,
                label=value.label or old.label,
                source=value.source or "replaced for this run",
                confidential=value.confidential or graph.is_confidential(name),
            )
        graph = graph.redefine(graph.expand({name: value}))
    return graph
