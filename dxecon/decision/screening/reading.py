"""Reading the section `programmes`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from dxecon.decision.markov.chain import Chain
from dxecon.decision.markov.cohorts import Cohort, CohortReader
from dxecon.decision.pathways.flow import Flow
from dxecon.decision.pathways.payoffs import Outcomes, Payoff, declare_payoff
from dxecon.decision.pathways.reading import PathwayReader
from dxecon.decision.pathways.sources import Sources
from dxecon.decision.pathways.tree import Chance, Leaf, Step, Tree, Unfolder, nodes
from dxecon.decision.screening.diagnoses import diagnosed_states
from dxecon.decision.screening.programmes import Programme, ProgrammeTotal
from dxecon.decision.screening.rounds import MEASURES, Action, Track, moved_to
from dxecon.decision.screening.schedule import LIFELONG, Timing
from dxecon.decision.testing.joint_results import Joint
from dxecon.decision.varying import each
from dxecon.errors import listed
from dxecon.graph.declare import Declarations
from dxecon.graph.definitions import Partition, alias, fixed, total
from dxecon.graph.lists import Listed
from dxecon.graph.named_values import Value
from dxecon.spec.places import Place
from dxecon.spec.sections.programmes import NO_TRACK, ActionSpec, ProgrammeSpec, TrackSpec


@dataclass
class ProgrammeReader:
    specs: Mapping[str, ProgrammeSpec]
    place: Place
    values: Declarations
    joint: Joint
    cohorts: CohortReader

    def __post_init__(self) -> None:
        self.people = self.joint.people
        self.programmes = {name: self._read(name, spec) for name, spec in self.specs.items()}

    @property
    def actions(self) -> list[str]:
        return [action for programme in self.programmes.values() for action in programme.actions]

    def as_outcomes(self, outcomes: Outcomes) -> Outcomes:
        """With each programme as an action, whose outcome in each state is all that it leads to."""
        payoffs, actions = dict(outcomes.payoffs), dict(outcomes.actions)
        for name, programme in self.programmes.items():
            place = actions[name] = programme.place
            nothing = self.values.derive(f"{name}: nothing", total([]), place)
            self.values.add(programme.tilt, Value(fixed(1), place, finite=False))
            for at, state in enumerate(self.people.states):
                cost, qalys = (
                    self.values.derive(
                        f"{name}.{state}.{measure}", ProgrammeTotal(programme, measure, at), place
                    )
                    for measure in MEASURES
                )
                own = Payoff(programme.label, nothing, nothing)
                payoffs[state, name] = replace(own, cost=cost, qalys=qalys, own=own, programme=name)
        for action in dict.fromkeys(a for a in self.actions if a not in outcomes.actions):
            owner = next(each for each in self.programmes.values() if action in each.actions)
            self.values.claim(action, "action", owner.place / "actions" / action)
        return replace(outcomes, payoffs=payoffs, actions=actions)

    def _read(self, name: str, spec: ProgrammeSpec) -> Programme:
        place = self.place / name
        self.values.claim(name, "programme", place)
        chains = self.cohorts.chains
        chain = chains[(place / "markov").choose(spec.markov, chains, "Markov model")]
        if chain.is_partitioned:
            raise (place / "markov").error(
                f"{chain.name} is a partition, whose curves do not say what becomes of someone "
                "whom a round moves. Write its states with moves."
            )
        living = [state.name for state in chain.states if state.alive]
        if missing := [state for state in self.people.states if state not in living]:
            raise (place / "markov").error(
                f"people start in the Markov state that has the name of their true state, and "
                f"{chain.name} has no living state named {listed(missing, 'or')}. Add it, or "
                "rename one."
            )
        if spec.tracks and not chain.has_age:
            raise (place / "markov").error(f"rounds go by age, so give {chain.name} a `start_age`.")
        if NO_TRACK in spec.tracks:
            raise (place / "tracks" / NO_TRACK).error(
                f"`track: {NO_TRACK}` leaves the programme. Give this track another name."
            )
        actions = {
            action: self._action(
                f"{name}.actions.{action}", own, spec, chain, place / "actions" / action
            )
            for action, own in spec.actions.items()
        }
        natural = self._natural(chain, place)
        if targets := moved_to(actions):
            share = self.values.derive(f"{name}: share moved", fixed(1 / len(targets)), place)
            start = Partition(dict.fromkeys(targets, share), place)
            natural.siblings.moved.append(replace(natural, name=name, start=start))
        history = replace(natural, start=Partition({}, place))
        label, known = spec.label or name, diagnosed_states(chain, self.people, self.values.values)
        return Programme(name, label, natural, history, actions, known, self.joint, place)

    def _natural(self, chain: Chain, place: Place) -> Cohort:
        name = f"{chain.name}.natural_history"
        if name not in self.cohorts.cohorts:
            shares = {
                state: self.values.derive(f"{name}.start.{state}", alias(share), place)
                for state, share in self.people.partition.names.items()
            }
            label = f"{chain.label} (with no rounds)"
            self.cohorts.add(name, label, chain, Partition(shares, place), {}, place)
        return self.cohorts.cohorts[name]

    def _action(
        self, name: str, spec: ActionSpec, programme: ProgrammeSpec, chain: Chain, place: Place
    ) -> Action:
        states = [state.name for state in chain.states]
        for source, target in spec.move.items():
            (place / "move" / source).choose(source, self.people.states, "true state")
            (place / "move" / source).choose(target, states, f"state of {chain.name}")
        if spec.given("track"):
            (place / "track").choose(spec.track, [*programme.tracks, NO_TRACK], "track")
        payoff = declare_payoff(name, spec, place, self.values, self.people, str(place.keys[-1]))
        moves = {source: target for source, target in spec.move.items() if source != target}
        return Action(payoff, moves, None if spec.track == NO_TRACK else spec.track)

    def read_tracks(self, pathways: PathwayReader, unfolder: Unfolder) -> None:
        """Give each programme its tracks, once the named pathways have been read."""
        for name, programme in self.programmes.items():
            payoffs = {
                action: dict.fromkeys(self.people.states, own.payoff)
                for action, own in programme.actions.items()
            }
            sources = Sources(
                self.joint.tests, payoffs, self.people.states, lambda _: self.joint.tests
            )
            for key, spec in self.specs[name].tracks.items():
                own, place = f"{name}.tracks.{key}", programme.place / "tracks" / key
                tree = unfolder.strategy(
                    pathways.read_track(own, spec.pathway, place / "pathway"), place
                )
                _check_actions(programme, key, tree)
                flow = Flow(tree, sources, len(self.people.states))
                tests = tuple(dict.fromkeys(test for stop in flow.stops for test in stop.done_in))
                timing = self._timing(own, spec, place)
                programme.tracks[key] = Track(key, timing, flow, tests, programme.actions)

    def note_what_rounds_read(self) -> None:
        """Once every value has been declared."""
        graph = self.values.graph()
        for programme in self.programmes.values():
            names = set(self.joint.names(programme.tests))
            names.update(programme.persistence_names)
            for flow in (track.flow for track in programme.tracks.values()):
                payoffs = (p for place in flow.places for p in place.source.payoffs.values() if p)
                names.update(name for payoff in payoffs for name in payoff.names)
                for node in (stop.node for stop in flow.stops):
                    if isinstance(node, Chance):
                        names.update(each(node.chance))
                    elif isinstance(node, Step) and node.replacements:
                        own = {graph.resolve(n, v.place): v for n, v in node.replacements.items()}
                        for value in (*own.values(), *graph.expand(own).values()):
                            names.update(value.definition.inputs & graph.values.keys())
            programme.read_in_rounds = frozenset(names)

    def _timing(self, name: str, spec: TrackSpec, place: Place) -> Timing:
        whole = self.values.derive(f"{name}.ages", Listed(f"{name}.ages", place), place)
        if spec.ages is not None:
            ages = (
                self.values.value(f"{whole}.{at + 1}", age, place / "ages" / at)
                for at, age in enumerate(spec.ages)
            )
            return Timing((), tuple(ages), whole)
        given = {"from": (spec.from_, 0), "to": (spec.to, LIFELONG), "every": (spec.every, 0)}
        names = (
            self.values.value(
                f"{name}.{key}", Value(fixed(usual), place) if own is None else own, place / key
            )
            for key, (own, usual) in given.items()
        )
        return Timing(tuple(names), (), whole)


def _check_actions(programme: Programme, track: str, tree: Tree) -> None:
    for leaf in (node for node in nodes(tree) if isinstance(node, Leaf)):
        if leaf.action not in programme.actions:
            raise leaf.place.error(
                f"the track {track} reaches {leaf.action!r}, which is not an action of the "
                f"programme {programme.name}. Add `{leaf.action}: {{}}` under its `actions`, with "
                "any `move`, `cost` or `track`."
            )
