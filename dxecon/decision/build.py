"""From a model's spec to its checked structure."""

import gc
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from dxecon.decision.analyses import check_study, declare_subgroups, read_sweep
from dxecon.decision.calibration.calibration import Calibration, listed_values
from dxecon.decision.calibration.targets import declare_targets
from dxecon.decision.costing.reading import about_costs, check_costing, declare_costing
from dxecon.decision.counts import counts_of, effect_of
from dxecon.decision.delays.reading import DelayReader
from dxecon.decision.effect_amounts import ModelValues
from dxecon.decision.markov.cohorts import CohortReader
from dxecon.decision.markov.curves import check_curves
from dxecon.decision.pathways.payoffs import declare_outcomes
from dxecon.decision.pathways.reading import PathwayReader
from dxecon.decision.pathways.tree import Unfolder
from dxecon.decision.people import declare_people
from dxecon.decision.planning.plans import declare_plans
from dxecon.decision.rescaling import with_shares_rescaled
from dxecon.decision.screening.reading import ProgrammeReader
from dxecon.decision.severity import check_severity, declare_severity
from dxecon.decision.structure import Structure
from dxecon.decision.tallies.reading import TallyReader
from dxecon.decision.testing.dependence_entries import declare_dependence
from dxecon.decision.testing.joint_results import Joint
from dxecon.decision.testing.tests import TestReader, as_named_by
from dxecon.decision.validity.delays import check_delays
from dxecon.decision.validity.judgements import check_judgements
from dxecon.decision.validity.programmes import check_programmes
from dxecon.decision.validity.whole_model import check_whole, slips
from dxecon.errors import warn
from dxecon.formulas.formula import SHARE
from dxecon.graph.declare import (
    grouped_by_point,
    read_replacement,
    with_distributions_checked,
)
from dxecon.graph.definitions import Partition, Unbound
from dxecon.graph.lists import check_target
from dxecon.graph.lookups import declare_lookup
from dxecon.graph.named_values import Graph
from dxecon.graph.traits import with_cases_named
from dxecon.spec.model import ModelSpec
from dxecon.spec.places import Place
from dxecon.spec.records import TOO_DEEP, as_list, parse_as
from dxecon.spec.replacing import Replacement
from dxecon.spec.sections.calibration import CALIBRATION
from dxecon.spec.sections.values import NewValue


def build(
    spec: ModelSpec,
    root: Place,
    replaced: Sequence[Replacement] = (),
    calibration: Calibration | None = None,
) -> Structure:
    """Declare every value of a model, and check that its names and formulas fit together.

    With `calibration`, it keeps that of another model, and its own changes apply to the posterior.
    """
    try:
        with _collector_paused():
            structure = _read(spec, root, replaced, calibration)
            if spec.calibration and not calibration:
                structure = _calibrated(structure, spec, replaced)
    except RecursionError:
        raise root.error(TOO_DEEP) from None
    check_whole(structure)
    check_programmes(structure)
    check_costing(structure)
    check_severity(structure)
    check_delays(structure)
    check_judgements(structure)
    structure = replace(structure, graph=with_distributions_checked(structure.graph))
    for note in (*structure.notes, *structure.ambiguities, *slips(structure)):
        warn(note)
    return structure


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A large family makes so many objects that looking for garbage would double its time."""
    was_running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()


def _calibrated(
    structure: Structure, spec: ModelSpec, replaced: Sequence[Replacement]
) -> Structure:
    """The structure with a posterior in place of each prior. Nothing is sampled yet."""
    assert spec.calibration
    place = structure.place / CALIBRATION
    names, where = spec.calibration.parameters, place / "parameters"
    # A replacement may fix a listed value, or give a distribution to one that had none.
    written, now = (
        listed_values(names, own, where) for own in (structure.written, structure.graph)
    )
    calibration = Calibration(
        listed={name: written[name] or now[name] for name in names},
        targets=structure.targets,
        graph=structure.graph,
        read_afresh=lambda: _read(spec, structure.place, replaced, None).graph,
        settings=spec.settings,
        is_as_written=not replaced,
        place=place,
    )
    return replace(
        structure,
        graph=calibration.applied_to(structure.graph),
        joint_inputs={**structure.joint_inputs, CALIBRATION: calibration.joint},
        calibration=calibration,
    )


def _read(
    spec: ModelSpec, root: Place, replaced: Sequence[Replacement], kept: Calibration | None
) -> Structure:
    effect = effect_of(spec, root)
    values = ModelValues(effect=effect, event=spec.counts.get(spec.settings.effect))
    declare_costing(spec, values, root)
    for name, trait in spec.traits.items():
        values.trait(name, trait, root / "traits" / name)
    evidence = {
        name: values.evidence(name, as_named_by(spec.tests, name, entry), root / "evidence" / name)
        for name, entry in spec.evidence.items()
    }
    for name, parameter in spec.parameters.items():
        values.parameter(name, parameter, root / "parameters" / name)
    for name, lookup in spec.lookups.items():
        declare_lookup(name, lookup, root / "lookups" / name, values)
    markov = CohortReader(spec, root, values)
    people = declare_people(spec, values, root)
    counts = counts_of(spec, people.states, root)
    values.event = counts.get(spec.settings.effect)  # the usual ones rest on the true states
    reader = TestReader(spec.tests, root / "tests", values, people, evidence)
    tests = reader.read_all()
    entries = declare_dependence(
        spec.dependence, root / "dependence", values, people, tests, evidence
    )
    joint = Joint(
        tests, tuple(entries.values()), people, any(e.settings for e in evidence.values())
    )
    joint.check()
    outcomes = declare_outcomes(spec.outcomes, root / "outcomes", values, people, markov.cohorts)
    screening = ProgrammeReader(spec.programmes, root / "programmes", values, joint, markov)
    outcomes = screening.as_outcomes(outcomes)
    pathways = PathwayReader(
        spec.pathways, root / "pathways", reader, outcomes, screening.programmes, screening.actions
    )
    strategies = pathways.read_strategies(spec.strategies, root / "strategies")
    unfolder = Unfolder(tests, root)
    screening.read_tracks(pathways, unfolder)
    for name in (*outcomes.actions, *tests):
        message = (
            f"{SHARE}({name}) is known only once people have been through the pathway, so it can "
            "enter costs and QALYs, but not probabilities."
        )
        values.derive(f"{SHARE}({name})", Unbound(f"{SHARE}({name})", message, root), root)
    delays = DelayReader(spec.outcomes, outcomes, pathways, unfolder, joint, values, markov.cohorts)
    outcomes = delays.read_all()
    subgroups = declare_subgroups(spec.subgroups, root / "subgroups", values)
    declare_severity(spec.settings.severity, values, markov.cohorts, root)
    targets = []
    if spec.calibration:
        values.claim(CALIBRATION, "section", root / CALIBRATION)
        targets = declare_targets(spec.calibration, root / CALIBRATION / "targets", values)
    if kept:
        values.joint_inputs[CALIBRATION] = kept.joint
    actions = [*outcomes.actions, *screening.actions]
    plans = declare_plans(spec, root, values, strategies, tests, actions)
    tallies = TallyReader(values, markov, screening.programmes)
    screening.note_what_rounds_read()
    graph = tallies.completed(_replaced(values.graph(), replaced, values.traits, kept))
    graph.check(graph.values)
    plans.check(graph)
    values.resolve(graph)
    check_curves(values.values, [graph.values, *(changes for changes, _ in values.withs)])
    graph = with_shares_rescaled(graph, people, [changes for changes, _ in values.withs])
    graph = tallies.completed(graph)  # a `with` may now read other values
    for name, study in spec.research.studies.items():
        check_study(study, root / "research" / "studies" / name, tests)
    analysis = "Cost comparison" if effect.is_none else "Cost-effectiveness"
    return Structure(
        title=spec.title or f"{analysis} of diagnostic strategies",
        about=about_costs(spec),
        settings=spec.settings,
        effect=effect,
        counts=counts,
        set_aside=tuple(values.set_aside),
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
        cohorts=markov.cohorts,
        traits=values.traits,
        programmes=screening.programmes,
        subgroups=subgroups,
        sweeps={
            name: read_sweep(sweep, root / "sweeps" / name, graph)
            for name, sweep in spec.sweeps.items()
        },
        research=spec.research,
        plans=plans,
        targets=targets,
        calibration=kept,
        ambiguities=(
            *_wtps_grouped_by_point(spec, root),
            *pathways.ambiguities,
        ),
        place=root,
    )


def _wtps_grouped_by_point(spec: ModelSpec, root: Place) -> list[str]:
    """A message for each willingness to pay such as 20.000."""
    typed, place = as_list(spec.settings.written().get("wtp", [])), root / "settings" / "wtp"
    return [doubt for wtp in typed if (doubt := grouped_by_point(str(wtp), place))]


def _replaced(
    graph: Graph,
    replaced: Sequence[Replacement],
    traits: Mapping[str, Partition],
    kept: Calibration | None,
) -> Graph:
    calibrated = kept.applied_to if kept else lambda graph: graph
    as_written = graph = calibrated(graph)
    for written, raw, place in replaced:
        name = graph.resolve(written, place)
        # Each subgroup's own inputs are drawn apart from the others'.
        apart = place.keys[:1] == ("subgroups",)
        stream = f"{place.keys[1]}: {name}" if apart else name
        value = read_replacement(name, parse_as(NewValue, raw, place), place, stream=stream)
        check_target(value, as_written.values.get(name))
        if old := graph.values.get(name):
            value = replace(
                value,
                label=value.label or old.label,
                source=value.source or "replaced for this run",
                confidential=value.confidential or graph.hides_replacement(name, as_written),
            )
        graph = calibrated(graph.redefine(graph.expand(with_cases_named(name, value, traits))))
    return graph
