"""Screening programmes by microsimulation: one person, one cycle and one test at a time.

This reads the dicts that `Model` takes, and uses nothing of dxecon. It knows only fixed numbers
and the draws of one marker's synthesis, and no rate that changes within a cycle.
"""

import copy
import itertools
import math
import random
import re
from collections import Counter, defaultdict
from functools import cache, cached_property, partial
from typing import NamedTuple

FUNCTIONS = {"exp": math.exp, "min": min, "max": max, "ifelse": lambda if_, a, b: a if if_ else b}
MOST_POSITIVE_FIRST = ("positive", "high", "medium", "low", "negative")
WEIGHT_OF_START = {"start": 1, "trapezoid": 0.5, "end": 0}


class Person(NamedTuple):
    """What a person keeps under every strategy."""

    levels: tuple  # (trait, level) pairs, and the draw of any evidence
    state: str
    z: dict  # by measurement
    fortunes: list  # for each cycle, the uniform number that chooses the Markov moves


def simulate(model, people, seed, draws=({},)):
    """For each (strategy, measure), how many people had each amount. Zeros may be left out.

    A measure is a column of the table of programmes, an (age, column) of the table of rounds,
    `cost`, `qalys`, or `extra_cost` or `extra_qalys` against the first strategy. Each person
    takes one of the `draws`, which hold the parameters of the evidence.
    """
    model = model | {"draws": draws}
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
            own = model | {"programmes": copy.deepcopy(model["programmes"])}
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
    levels = [(name, draw(shares)) for name, shares in model.get("traits", {}).items()]
    if "evidence" in model:
        levels.append(("draw", generator.randrange(len(model["draws"]))))
    return Person(
        levels=tuple(levels),
        state=draw(model["states"]),
        z={measurement_of(model, test): generator.gauss() for test in model["tests"]},
        fortunes=[generator.random() for _ in range(markov["cycles"])],
    )


def measurement_of(model, test):
    """Cut-offs of one marker read the same."""
    return model["tests"][test].get("evidence", test)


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
    def rates(self):
        moves = self.entry["to"].items()
        return {state: self.number(move["rate"]) for state, move in moves if move != "rest"}

    @cached_property
    def tolls(self):
        moves = self.entry.get("to", {}).items()
        return {state: self.amounts(move) for state, move in moves if isinstance(move, dict)}

    def amounts(self, entry):
        return self.number(entry.get("cost", 0)), self.number(entry.get("qalys", 0))

    def test(self, name, cutoff):
        """`cutoff` is any that a `with` has given it."""
        if (name, cutoff) not in self.known_tests:
            test = self.model["tests"][name] | ({"cutoff": cutoff} if cutoff else {})
            self.known_tests[name, cutoff] = (
                self.amounts(test),
                self.number(test.get("failure", 0)),
                self.number(test["persistence"]),
                self.chances_of_results(test),
            )
        return self.known_tests[name, cutoff]

    def chances_of_results(self, test):
        if "evidence" in test:
            # The marker's logarithm is logistic in each group, as in Jones et al. (2019).
            draw = self.model["draws"][self.level_of["draw"]]
            group = "diseased" if self.state in self.model["settings"]["diseased"] else "healthy"
            above = math.log(self.number(test["cutoff"])) - draw[f"mean_location_{group}"]
            odds = math.exp(above / math.exp(draw[f"mean_log_scale_{group}"]))
            chances = {"positive": 1 / (1 + odds), "negative": "rest"}
        elif "results" in test:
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


class Visit:
    """One person's way down one pathway, on which no measurement is made twice."""

    def __init__(self, strategy, person, now, charge):
        self.model, self.generator = strategy.model, strategy.generator
        self.person, self.now, self.charge = person, now, charge
        self.results, self.scores, self.shared, self.changes = {}, {}, {}, {}
        self.done = []  # a second cut-off of a marker is read, but is no new test

    def __getitem__(self, test):
        """A name in a rule. Python's `and` and `or` stop when they are decided, as a rule does."""
        return self.result(test) == "positive"

    def result(self, test):
        """A latent score is part the person's own and part new, and the highest are positive.

        So a result or a more positive one, whose usual chance is p, has the chance
        Phi((Phi^-1(p) + sqrt(rho) z) / sqrt(1 - rho)).
        """
        if test in self.results:
            return self.results[test]
        amounts, failure, rho, chances = self.now.test(test, self.changes.get(f"{test}.cutoff"))
        if (measurement := measurement_of(self.model, test)) not in self.scores:
            self.charge(amounts)
            self.done.append(test)
            has_failed = self.generator.random() < failure
            self.scores[measurement] = (
                None if has_failed else mixed(self.person.z[measurement], self.noise(test), rho)
            )
        score = self.scores[measurement]
        self.results[test] = "failed" if score is None else pick(chances, share_above(score))
        return self.results[test]

    def noise(self, test):
        """The tests of a `dependence` entry share a part of it."""
        for name, entry in self.model.get("dependence", {}).items():
            if test in entry["tests"]:
                shared = self.shared.setdefault(name, self.generator.gauss())
                return mixed(shared, self.generator.gauss(), entry["latent_correlation"])
        return self.generator.gauss()


def mixed(shared, own, correlation):
    return math.sqrt(correlation) * shared + math.sqrt(1 - correlation) * own


def share_above(score):
    return math.erfc(score / math.sqrt(2)) / 2


class Strategy:
    def __init__(self, pathway, model, generator):
        self.pathway, self.model, self.generator = pathway, model, generator
        (self.markov,) = model["markov"].values()
        self.start_age, self.years = self.markov["start_age"], self.markov.get("cycle_years", 1)
        self.weight_of_start = WEIGHT_OF_START[self.markov.get("counting", "trapezoid")]
        rates = model["settings"].get("discount", {"costs": 0.035, "qalys": 0.035})
        self.discounts = [(1 + rates[measure]) ** -self.years for measure in ("costs", "qalys")]

        states = self.markov["states"]
        self.true_states, self.diseased = set(model["states"]), set(model["settings"]["diseased"])
        self.dead = {name for name, state in states.items() if not state.get("alive", True)}
        self.diagnosed = set(
            self.markov.get("diagnosed", set(states) - self.true_states - self.dead)
        )
        self.hidden = self.diseased - self.diagnosed
        healthy = self.true_states - self.diseased - self.diagnosed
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
        years = self.live(person, programme, record)
        # Until an action moves them, a person lives out their natural history.
        if record.pop("moved", False):
            natural = defaultdict(int)
            record["life_years_gained"] = years - self.live(person, {}, natural)
            for state in self.dead:
                averted = natural[f"deaths.{state}"] - record.get(f"deaths.{state}", 0)
                record[f"deaths_averted.{state}"] = averted
        return record

    def charge(self, record, amounts, cycles_gone):
        for_costs, for_qalys = self.discounts
        record["cost"] += amounts[0] * for_costs**cycles_gone
        record["qalys"] += amounts[1] * for_qalys**cycles_gone

    def walk(self, node, person, now, record, cycles_gone):
        """Go down a pathway. Give its end, and the `Visit`."""
        visit = Visit(self, person, now, partial(self.charge, record, cycles_gone=cycles_gone))
        while True:
            if isinstance(node, str):
                if node not in self.model["pathways"]:
                    return node, visit
                node = self.model["pathways"][node]
                continue
            if "cost" in node or "qalys" in node:
                visit.charge(now.amounts(node))
            if "programme" in node:
                return node, visit
            visit.changes |= node.get("with", {})
            if "chance" in node:
                happens = self.generator.random() < now.number(node["chance"])
                node = node["then" if happens else "else"]
            elif "test" in node:
                node = node[visit.result(node["test"])]
            elif "rule" in node:
                for test in re.findall(r"[A-Z]\w*", node["rule"]) if node.get("parallel") else ():
                    visit.result(test)
                node = node["positive" if eval(compiled(node["rule"]), {}, visit) else "negative"]
            else:
                node = node.get("action") or node["pathway"]

    def live(self, person, programme, record):
        """Follow a person through a programme. Give their life years."""
        tracks = programme.get("tracks", {})
        track = next(iter(tracks.values()), None)
        due = next_round(track, None, self.start_age) if track else None
        state, stage = person.state, 1
        pass_cycle = self.in_steps if "counting" in self.markov else self.in_continuous_time
        for cycle in range(1, len(person.fortunes) + 1):
            now = self.situation(person.levels, state, cycle, stage)
            if now.clocks["age"] == due:
                if state in self.true_states:
                    action = self.screen(person, now, track, programme, record)
                    if "track" in action:
                        track = None if action["track"] == "none" else tracks[action["track"]]
                    if state in action.get("move", {}):
                        state, stage = self.move_by_action(state, action, record), 1
                        if now.state in self.hidden and state not in self.hidden:
                            record["overdiagnosed"] += not self.would_show(person, now, pass_cycle)
                        now = self.situation(person.levels, state, cycle, stage)
                due = next_round(track, due, self.start_age) if track else None
            if not now.alive:
                break
            state, stage = pass_cycle(person, now, record)
        return record.pop("life years", 0)

    def would_show(self, person, now, pass_cycle):
        """Whether the disease that someone has now would surface or kill them, if left alone."""
        record = defaultdict(int, {"left the disease by": []})
        for cycle in range(now.clocks["cycle"], len(person.fortunes) + 1):
            state, stage = pass_cycle(person, now, record)
            if ends := record["left the disease by"]:
                return ends[0] in self.diagnosed | self.dead_of_disease
            now = self.situation(person.levels, state, cycle + 1, stage)
        return False

    def in_steps(self, person, now, record):
        """Pass a cycle with one move, at its end. Give the state then, and the cycle in it."""
        cycle, stage = now.clocks["cycle"], now.clocks["cycle_in_state"]
        at_start = self.years * self.weight_of_start
        self.spend(record, now, at_start, cycle - 1)
        entered = pick(now.moves, person.fortunes[cycle - 1])
        self.enter(record, now, entered, cycle)
        stage = min(stage + 1, now.entry.get("tunnel", 1)) if entered == now.state else 1
        if entered not in self.dead:
            then = self.situation(person.levels, entered, cycle, stage)
            self.spend(record, then, self.years - at_start, cycle)
        return entered, stage

    def in_continuous_time(self, person, now, record):
        """The same with any number of moves, each after an exponential wait."""
        cycle = now.clocks["cycle"]
        gone, fortune = cycle - 1, random.Random(person.fortunes[cycle - 1])
        while now.alive:
            total = sum(now.rates.values())
            until = min(gone + fortune.expovariate(total * self.years), cycle)
            # The discount factor at a uniform moment of the stay has the mean of its integral.
            self.spend(record, now, (until - gone) * self.years, fortune.uniform(gone, until))
            if (gone := until) == cycle:
                break
            entered = pick(now.rates, total * fortune.random())
            self.enter(record, now, entered, gone)
            now = self.situation(person.levels, entered, cycle, 1)
        return now.state, 1

    def spend(self, record, now, years, cycles_gone):
        record["life years"] += years
        self.charge(record, (now.cost * years, now.utility * years), cycles_gone)

    def enter(self, record, now, entered, cycles_gone):
        if "left the disease by" in record and entered not in self.hidden:
            record["left the disease by"].append(entered)
        if entered in now.tolls:
            self.charge(record, now.tolls[entered], cycles_gone)
        if entered in self.dead:
            record[f"deaths.{entered}"] += 1
        elif now.state in self.hidden and entered in self.diagnosed:
            record["surfaced"] += 1

    def screen(self, person, now, track, programme, record):
        """Take a person through one round, and give the action at its end."""
        age, cycles_gone = now.clocks["age"], now.clocks["cycle"] - 1
        name, visit = self.walk(track["pathway"], person, now, record, cycles_gone)
        action = programme["actions"][name]
        self.charge(record, now.amounts(action), cycles_gone)
        record["invitations"] += 1
        record[age, "invited"] += 1
        record[age, f"{now.state}.{name}"] += 1
        for test in visit.done:
            record[f"tests.{test}"] += 1
            record[age, f"tests.{test}"] += 1
            record[age, f"{now.state}.{test}"] += 1
        for result in visit.results.values():
            is_false = result in ("positive", "high") and now.state not in self.diseased
            if is_false and not record["false_positives"]:
                record["false_positives"] = record[age, "first_false_positives"] = 1
        return action

    def move_by_action(self, state, action, record):
        entered = action["move"][state]
        record["moved"] = True
        if state in self.hidden and entered not in self.hidden:
            record["found"] += 1
        if entered in self.dead:
            record[f"deaths.{entered}"] += 1
        return entered
