"""Counts of a programme's people and rounds, against closed forms and simulated people."""

import math
import random
import re
from collections import Counter, defaultdict

import pytest
from monte_carlo import misses
from pytest import approx
from random_programmes import MarkerGenerator, random_programme
from simulated_people import Strategy, new_person
from test_against_simulation import gap_of_mean
from test_programmes import PREVALENCE, SENSITIVITY, SPECIFICITY, both_negative, two_rounds

from dxecon import InputError, Model
from dxecon.graph.checked import named_behind
from dxecon.graph.expressions.rows import Rows
from dxecon.graph.scope import Scope

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")

PEOPLE = 3000


def as_parameters(formulas):
    return {f"f{at}": formula for at, formula in enumerate(formulas)}


def values_of(model, formulas):
    scope = Scope(model.structure.graph, Rows(2, 1))
    return {formula: scope[name].mean() for name, formula in as_parameters(formulas).items()}


def test_a_round_belongs_to_the_window_that_starts_with_it():
    first = PREVALENCE * SENSITIVITY
    second = PREVALENCE - first - PREVALENCE * both_negative(SENSITIVITY, 0.5)
    expected = {
        "share_in(offer.cured, 0)": 0,
        "share_in(offer.cured, 2)": first,
        "share_in(offer.cured, 3)": first + second,
        "entering(offer.cured, 0, 2)": first,
        "entering(offer.cured, 2, 4, from=diseased)": second,
        "years_in(offer.cured, 1, 4)": 3 * first + 2 * second,
        "share_in(nothing.diseased, 4)": PREVALENCE,
        "count_of(offer.invitations, 0, 4)": 2 - first,
        "count_of(offer.Stool, 1, 3, state=diseased)": PREVALENCE - first,
        "count_of(offer.treat, 0, 1)": first + (1 - PREVALENCE) * (1 - SPECIFICITY),
        "count_of(offer.treat, 2, 3, state=diseased)": second,
        "count_of(offer.treat, 1, 2)": 0,
    }
    model = two_rounds({"persistence": 0.5}, parameters=as_parameters(expected))
    assert values_of(model, expected) == approx(expected, rel=1e-6)


def test_it_rests_on_the_chances_of_a_round_and_on_none_of_its_amounts():
    changes = {"Stool.cost": "price", "Stool.sensitivity": "better"}
    invitation = {"with": changes, "chance": "uptake", "then": "Stool", "else": "discharge"}
    model = two_rounds(
        track={"pathway": invitation | {"cost": "price"}, "every": 2},
        actions={"treat": {"move": {"diseased": "cured"}, "qalys": "harm"}, "discharge": {}},
        parameters={"price": "log(-1)", "harm": "normal(-1, 1)", "uptake": 0.5, "better": 0.9}
        | {"found": "count_of(offer.treat, 0, 1, state=diseased)"},
    )
    scope = Scope(model.structure.graph, Rows(2, 1))
    nodes = {named.name for named in named_behind([scope.expression("found")])}
    for read in (nodes, model.structure.graph.behind(["found"])):
        assert read >= {"uptake", "better", "prevalence"}
        assert read.isdisjoint(["price", "harm", "course.states.cured.utility"])
    found = scope.at({"better": [0.6, 0.8], "prevalence": [0.1, 0.3]})["found"]
    assert found == approx([0.5 * 0.6 * 0.1, 0.5 * 0.8 * 0.3])
    assert not scope.rows.notes
    assert not scope.rows.kept


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("count_of(offer.Stol, 0, 2)", "offer has no test or action named 'Stol'. Did you mean"),
        ("count_of(offer.treat, 0, 2, state=cured)", "offer has no true state named 'cured'"),
        ("entering(offer.treat, 0, 2)", "no state named 'treat'. To count it, use count_of()"),
        ("count_of(offer.treat, 60, 62)", "Times are years from the start, not ages"),
    ],
)
def test_a_wrong_call_is_named(formula, message):
    with pytest.raises(InputError, match=re.escape(message)):
        two_rounds(parameters={"wrong": formula})


class Watched(Strategy):
    """It notes the moves and years of each cycle, which it counts from 0."""

    def __init__(self, model, generator):
        super().__init__({"programme": "screening"}, model, generator)

    def live(self, person, programme, record):
        self.moves, self.stays = [], []
        return super().live(person, programme, record)

    def would_show(self, person, now, pass_cycle):
        return False  # it would follow a life that is not lived

    def spend(self, record, now, years, cycles_gone):
        self.stays.append((now.clocks["cycle"] - 1, now.state, years))
        super().spend(record, now, years, cycles_gone)

    def enter(self, record, now, entered, cycles_gone):
        self.moves.append((now.clocks["cycle"] - 1, now.state, entered))
        super().enter(record, now, entered, cycles_gone)

    def screen(self, person, now, track, programme, record):
        action = super().screen(person, now, track, programme, record)
        if entered := action.get("move", {}).get(now.state):
            self.moves.append((now.clocks["cycle"] - 1, now.state, entered))
        return action

    def counts(self, person, begin, end):
        """Each call whose value for this person is not 0."""
        record, found = defaultdict(int), Counter()
        self.live(person, self.model["programmes"]["screening"], record)
        window = f"{begin * self.years}, {end * self.years}"
        state = [person.state, *(to for cycle, _, to in self.moves if cycle < end)][-1]
        found[f"share_in(screening.{state}, {end * self.years})"] = 1
        for cycle, source, to in self.moves:
            if begin <= cycle < end and source != to:
                found[f"entering(screening.{to}, {window})"] += 1
                found[f"entering(screening.{to}, {window}, from={source})"] += 1
        for cycle, state, years in self.stays:
            if begin <= cycle < end:
                found[f"years_in(screening.{state}, {window})"] += years
        ages = {self.start_age + cycle * self.years for cycle in range(begin, end)}
        for _, column in (key for key in record if isinstance(key, tuple) and key[0] in ages):
            state, _, what = column.replace("invited", ".invitations").partition(".")
            if state in self.true_states:
                found[f"count_of(screening.{what}, {window}, state={state})"] += 1
            if what and state != "tests":
                found[f"count_of(screening.{what}, {window})"] += 1
        return found


def in_continuous_time(model):
    """With each probability as a rate that is level within a cycle."""
    markov, rewriter = model["markov"]["cancer"], MarkerGenerator(1)
    rewriter.start_age, rewriter.years = markov["start_age"], markov["cycle_years"]
    del markov["counting"]
    model["parameters"]["p_other"] = rewriter.by_cycle(model["parameters"]["p_other"])
    for state in (state for state in markov["states"].values() if "to" in state):
        state["to"] = {to: rewriter.as_rate(move) for to, move in state["to"].items()}
    return model


@pytest.mark.parametrize("seed", [0, *(pytest.param(s, marks=pytest.mark.slow) for s in (1, 2, 3))])
def test_against_simulated_people(seed):
    model = random_programme(seed)
    states = model["markov"]["cancer"]["states"].values()
    if seed and not any("tunnel" in state for state in states):
        model = in_continuous_time(model)
    generator, cycles = random.Random(seed), model["markov"]["cancer"]["cycles"]
    watched, amounts = Watched(model, generator), defaultdict(Counter)
    for _ in range(PEOPLE):
        counts = watched.counts(new_person(model, generator), 2, math.ceil(0.7 * cycles))
        for call, amount in counts.items():
            amounts[call][amount] += 1
    assert {call.partition("(")[0] for call in amounts} == {
        *("share_in", "entering", "years_in", "count_of")
    }
    model["parameters"] |= as_parameters(amounts)
    means = values_of(Model(**model), amounts)
    assert not misses(
        {call: gap_of_mean(own, means[call], PEOPLE) for call, own in amounts.items()}
    )
