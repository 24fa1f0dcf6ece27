"""Screening programmes by microsimulation: one person, one cycle and one test at a time.

This reads the dicts that `Model` takes, and uses nothing of dxecon. It knows only fixed numbers,
Markov models of probabilities, and pathways made of nodes.
"""

import copy
import itertools
import math
import random
from collections import Counter, defaultdict
from functools import cache, cached_property, partial
from typing import NamedTuple

FUNCTIONS = {"exp": math.exp, "min": min, "max": max, "ifelse": lambda if_, a, b: a if if_ else b}
MOST_POSITIVE_FIRST = ("positive", "high", "medium", "low", "negative")
WEIGHT_OF_START = {"start": 1, "trapezoid": 0.5, "end": 0}


class Person(NamedTuple):
    """What a person keeps under every strategy."""

    levels: tuple  # (trait, level) pairs
    state: str
    z: dict  # by test
    fortunes: list  # for each cycle, the uniform number that chooses the Markov move


def simulate(model, people, seed):
    """For each (strategy, measure), how many people had each amount. Zeros may be left out.

    A measure is a column of the table of programmes, an (age, column) of the table of rounds,
    `cost`, `qalys`, or `extra_cost` or `extra_qalys` against the first strategy.
    """
    generator = random.Random(seed)
    strategies = {name: Strategy(*rest, generator) for name, *rest in members(model)}
    tallies = {name: Counter() for name in strategies}
    for _ in range(people):
        person = new_person(model, generator)
        records = {name: strategy.follow(person) for name, strategy in strategies.items()}
        first = next(iter(records.values()))
        for name, record in records.items():
            record["extra_cost"] = record["cost"] - first["cost"]
            record["extra_qalys"] = record["qalys"] - first["qalys"]
            tallies[name].update(record.items())
    amounts = defaultdict(dict)
    for name, tally in tallies.items():
        for (measure, amount), count in tally.items():
            amounts[name, measure][amount] = count
    return dict(amounts)


def members(model):
    """Each strategy's name, pathway and own copy of the model, with `for` and `with` applied."""
    for name, node in model["strategies"].items():
        lists = node.get("for", {})
        for values in itertools.product(*lists.values()):
            variables = dict(zip(lists, values, strict=True))
            own = copy.deepcopy(model)
            for place, value in node.get("with", {}).items():
                *path, key = place.split(".")
                entry = own["programmes"]
                for step in path:
                    entry = entry[step]
                entry[key] = variables.get(value, value)
            yield name.format(**variables), node, own


def new_person(model, generator):
    def draw(shares):
        return pick(with_rest(shares), generator.random())

    (markov,) = model["markov"].values()
    return Person(
        levels=tuple((name, draw(shares)) for name, shares in model.get("traits", {}).items()),
        state=draw(model["states"]),
        z={test: generator.gauss() for test in model["tests"]},
        fortunes=[generator.random() for _ in range(markov["cycles"])],
    )


def with_rest(chances):
    rest = 1 - sum(chance for chance in chances.values() if chance != "rest")
    assert rest > -1e-12
    return {name: rest if chance == "rest" else chance for name, chance in chances.items()}


def pick(chances, uniform):
    for name, chance in chances.items():
        uniform -= chance
        if uniform < 0:
            return name
    return name


def next_round(track, last, start_age):
    """The age at which a round is next due after one at `last`, which is None before the first."""
    if "ages" in track:
        later = [age for age in track["ages"] if (age >= start_age if last is None else age > last)]
        return min(later, default=None)
    age = max(start_age if last is None else last + track["every"], track.get("from", 0))
    return age if age <= track.get("to", math.inf) else None


class Situation:
    """The model's numbers for people of some trait levels, in one state and cycle."""

    def __init__(self, strategy, levels, state, cycle, cycle_in_state):
        self.model, self.state = strategy.model, state
        self.level_of = dict(levels, state=state)
        self.entry = strategy.markov["states"][state]
        self.alive = self.entry.get("alive", True)
        time = (cycle - 1) * strategy.years
        self.clocks = {"cycle": cycle, "time": time, "age": strategy.start_age + time}
        self.clocks["cycle_in_state"] = cycle_in_state
        self.cost = self.number(self.entry.get("cost", 0))
        self.utility = self.number(self.entry.get("utility", 0))
        self.known_tests = {}

    def __getitem__(self, name):
        """A name in a formula."""
        known = FUNCTIONS | self.clocks
        return known[name] if name in known else self.number(self.model["parameters"][name])

    def number(self, value):
        if isinstance(value, dict):
            return self.number(value[self.level_of[value["by"]]])
        if isinstance(value, str) and value != "rest":
            return eval(compiled(value), {}, self)
        return value

    @cached_property
    def moves(self):
        chances = {}
        for state, move in self.entry.get("to", {self.state: 1}).items():
            chances[state] = self.number(move["probability"] if isinstance(move, dict) else move)
        return with_rest(chances)

    @cached_property
    def tolls(self):
        moves = self.entry.get("to", {}).items()
        return {state: self.amounts(move) for state, move in moves if isinstance(move, dict)}

    def amounts(self, entry):
        return self.number(entry.get("cost", 0)), self.number(entry.get("qalys", 0))

    def test(self, name):
        if name not in self.known_tests:
            test = self.model["tests"][name]
            self.known_tests[name] = (
                self.amounts(test),
                self.number(test.get("failure", 0)),
                self.number(test["persistence"]),
                self.chances_of_results(test),
            )
        return self.known_tests[name]

    def chances_of_results(self, test):
        if "results" in test:
            chances = {name: self.number(p) for name, p in test["results"][self.state].items()}
        elif self.state in self.model["settings"]["diseased"]:
            chances = {"positive": self.number(test["sensitivity"]), "negative": "rest"}
        else:
            chances = {"positive": "rest", "negative": self.number(test["specificity"])}
        chances = with_rest(chances)
        return {name: chances[name] for name in MOST_POSITIVE_FIRST if name in chances}


@cache
def compiled(formula):
    return compile(formula.replace("^", "**"), "formula", "eval")


class Strategy:
    def __init__(self, pathway, model, generator):
        self.pathway, self.model, self.generator = pathway, model, generator
        (self.markov,) = model["markov"].values()
        self.start_age, self.years = self.markov["start_age"], self.markov.get("cycle_years", 1)
        self.weight_of_start = WEIGHT_OF_START[self.markov.get("counting", "trapezoid")]
        rates = model["settings"].get("discount", {"costs": 0.035, "qalys": 0.035})
        times = [k * self.years for k in range(self.markov["cycles"] + 1)]
        self.discounts = [((1 + rates["costs"]) ** -t, (1 + rates["qalys"]) ** -t) for t in times]

        states = self.markov["states"]
        self.true_states, self.diseased = set(model["states"]), set(model["settings"]["diseased"])
        self.dead = {name for name, state in states.items() if not state.get("alive", True)}
        healthy = self.true_states - self.diseased
        self.dead_of_disease = self.dead - {to for name in healthy for to in states[name]["to"]}
        self.situation = cache(partial(Situation, self))

    def follow(self, person):
        """One person's amounts, by measure."""
        record = defaultdict(int)
        now = self.situation(person.levels, person.state, 1, 1)
        end, _ = self.walk(self.pathway, person, now, record, 0)
        if isinstance(end, str):
            self.charge(record, now.amounts(self.model["outcomes"][person.state][end]), 0)
            return record
        programme = self.model["programmes"][end["programme"]]
        years, cases = self.live(person, programme, record)
        # Until an action moves them, a person lives out their natural history.
        if record.pop("moved", False):
            natural_years, natural_cases = self.live(person, {}, defaultdict(int))
            record["life_years_gained"] = years - natural_years
            record["overdiagnosed"] = cases - natural_cases
        return record

    def charge(self, record, amounts, cycles_gone):
        for_costs, for_qalys = self.discounts[cycles_gone]
        record["cost"] += amounts[0] * for_costs
        record["qalys"] += amounts[1] * for_qalys

    def walk(self, node, person, now, record, cycles_gone):
        """Go down a pathway. Give its end, and the result of each test that was done."""
        results = {}
        while True:
            if isinstance(node, str):
                if node not in self.model["pathways"]:
                    return node, results
                node = self.model["pathways"][node]
                continue
            if "cost" in node or "qalys" in node:
                self.charge(record, now.amounts(node), cycles_gone)
            if "programme" in node:
                return node, results
            if "chance" in node:
                happens = self.generator.random() < now.number(node["chance"])
                node = node["then" if happens else "else"]
            elif "test" in node:
                test = node["test"]
                if test not in results:
                    amounts, *accuracy = now.test(test)
                    self.charge(record, amounts, cycles_gone)
                    results[test] = self.result(person.z[test], *accuracy)
                node = node[results[test]]
            else:
                node = node.get("action") or node["pathway"]

    def result(self, z, failure, persistence, chances):
        """A latent score is part the person's own and part new, and the highest are positive.

        So a result or a more positive one, whose usual chance is p, has the chance
        Phi((Phi^-1(p) + sqrt(rho) z) / sqrt(1 - rho)).
        """
        if self.generator.random() < failure:
            return "failed"
        score = math.sqrt(persistence) * z + math.sqrt(1 - persistence) * self.generator.gauss()
        share_with_higher_scores = math.erfc(score / math.sqrt(2)) / 2
        return pick(chances, share_with_higher_scores)

    def live(self, person, programme, record):
        """Follow a person through a programme. Give their life years, and times as a case."""
        tracks = programme.get("tracks", {})
        track = next(iter(tracks.values()), None)
        due = next_round(track, None, self.start_age) if track else None
        state, stage = person.state, 1
        life_years = died_undiagnosed = 0
        at_start = self.years * self.weight_of_start
        at_end = self.years - at_start
        for cycle, fortune in enumerate(person.fortunes, 1):
            now = self.situation(person.levels, state, cycle, stage)
            if now.clocks["age"] == due:
                if state in self.true_states:
                    action = self.screen(person, now, track, programme, record)
                    if "track" in action:
                        track = None if action["track"] == "none" else tracks[action["track"]]
                    if state in action.get("move", {}):
                        state, stage = self.move_by_action(state, action, record), 1
                        now = self.situation(person.levels, state, cycle, stage)
                due = next_round(track, due, self.start_age) if track else None
            if not now.alive:
                break

            life_years += at_start
            self.charge(record, (now.cost * at_start, now.utility * at_start), cycle - 1)
            entered = pick(now.moves, fortune)
            if entered in now.tolls:
                self.charge(record, now.tolls[entered], cycle)
            if entered in self.dead:
                record[f"deaths.{entered}"] += 1
                if state in self.diseased and entered in self.dead_of_disease:
                    died_undiagnosed += 1
                break
            if state in self.diseased and entered not in self.true_states:
                record["surfaced"] += 1
            stage = min(stage + 1, now.entry.get("tunnel", 1)) if entered == state else 1
            state = entered
            then = self.situation(person.levels, state, cycle, stage)
            life_years += at_end
            self.charge(record, (then.cost * at_end, then.utility * at_end), cycle)
        return life_years, record["found"] + record["surfaced"] + died_undiagnosed

    def screen(self, person, now, track, programme, record):
        """Take a person through one round, and give the action at its end."""
        age, cycles_gone = now.clocks["age"], now.clocks["cycle"] - 1
        name, results = self.walk(track["pathway"], person, now, record, cycles_gone)
        action = programme["actions"][name]
        self.charge(record, now.amounts(action), cycles_gone)
        record["invitations"] += 1
        record[age, "invited"] += 1
        record[age, f"{now.state}.{name}"] += 1
        for test, result in results.items():
            record[f"tests.{test}"] += 1
            record[age, f"tests.{test}"] += 1
            record[age, f"{now.state}.{test}"] += 1
            is_false = result in ("positive", "high") and now.state not in self.diseased
            if is_false and not record["false_positives"]:
                record["false_positives"] = record[age, "first_false_positives"] = 1
        return action

    def move_by_action(self, state, action, record):
        entered = action["move"][state]
        record["moved"] = True
        if state in self.diseased and entered not in self.diseased:
            record["found"] += 1
        if entered in self.dead:
            record[f"deaths.{entered}"] += 1
        return entered
