"""A model with each `with`, `for` and scenario written out by hand. It imports nothing of dxecon.

The formula of every named value is held as text, and a replacement edits that text. Wherever a
pathway then meets a test, action, cohort, Markov model or parameter that is no longer as the model
has it, the twin gets a copy: `B__2` is a copy of `B`.

An input (a number or a distribution) is never copied. Each copy reads it by its name, so that both
forms draw it from one random stream, and an analysis that moves it moves it for every copy.
"""

import itertools
import re

NAME = re.compile(r"(?<![\w.@])[A-Za-z_][\w.]*")
INPUT = re.compile(r"[-\d.]+$|(beta|gamma|lognormal)\(")
AS_IN_THE_MODEL = "@"  # `@price` is the input itself, whatever has replaced `price`
NOT_VALUES = {"alive", "cohort", "counting", "evidence", "tests"}
BRANCHES = ("positive", "negative", "failed", "then", "else", "action", "pathway")
KEPT = ("parameters", "tests", "markov")


def written_out(model, scenario=None):
    """The twin of a model or, given the replacements of a scenario, the twin of that."""
    scenario = dict(scenario or {})
    # A new distribution keeps the random stream of the old, so it takes the old one's place.
    drawn = {name: new for name, new in scenario.items() if "gamma(" in str(new)}
    model = model | {"parameters": model["parameters"] | drawn}
    others = {name: new for name, new in scenario.items() if name not in drawn}
    return Twin(model).sections(replaced(formulas_of(model), others))


def original(name):
    """The text with the name of each copy turned back into that of its original."""
    return re.sub(r"__\d+", "", name)


def copies_in(node, twin):
    """The copy of each test in one of the twin's pathways, from the top down."""
    if isinstance(node, str):
        yield from copies_in(twin["pathways"][node], twin) if node in twin["pathways"] else ()
        return
    names = NAME.findall(node.get("test") or node.get("rule", ""))
    yield from (name for name in names if name in twin["tests"])
    for key in BRANCHES:
        yield from copies_in(node[key], twin) if key in node else ()


def renamed(text, names):
    return NAME.sub(lambda found: str(names.get(found[0], found[0])), str(text))


def places(entry, place):
    """Each value within an entry, by its dotted name."""
    if isinstance(entry, dict):
        for key in entry:
            if key not in NOT_VALUES:
                yield from places(entry[key], f"{place}.{key}")
    elif entry != "rest":
        yield place, entry


def values_of(model):
    entries = {"prevalence": model["prevalence"], "outcomes": model["outcomes"]}
    for section in ("parameters", "tests", "dependence", "markov"):
        entries |= model[section]
    return dict(pair for name, entry in entries.items() for pair in places(entry, name))


def inputs_of(model):
    return [name for name, value in values_of(model).items() if INPUT.match(str(value))]


def formulas_of(model):
    return values_of(model) | {name: AS_IN_THE_MODEL + name for name in inputs_of(model)}


def replaced(formulas, changes):
    """A new formula reads the old one under its own name, and every other as it now stands."""
    return formulas | {
        name: renamed(new, {name: f"({formulas[name]})"}) for name, new in changes.items()
    }


def members(name, strategy):
    """Each strategy that a `for` stands for, by name."""
    if "for" not in strategy:
        return {name: strategy}
    lists, body = strategy["for"], {key: strategy[key] for key in strategy if key != "for"}
    rows = [dict(zip(lists, row, strict=True)) for row in itertools.product(*lists.values())]
    return {name.format(**row): filled(body, row) for row in rows}


def filled(entry, row):
    if isinstance(entry, dict):
        return {key: filled(value, row) for key, value in entry.items()}
    return renamed(entry, row) if isinstance(entry, str) else entry


class Twin:
    def __init__(self, model):
        self.model, self.unchanged = model, formulas_of(model)
        self.made = {section: dict(model[section]) for section in KEPT}
        self.made |= {"cohorts": {}, "pathways": {}, "dependence": {}}
        outcomes = model["outcomes"]
        self.actions = {
            action: {state: outcomes[state][action] for state in outcomes}
            for action in ("treat", "discharge")
        }
        self.made["actions"] = dict(self.actions)
        self.numbers, self.following = itertools.count(1), {}

    def sections(self, formulas):
        # The originals stay, as copies read their inputs. Only their cohorts need writing out.
        for name in self.model["cohorts"]:
            self.made["cohorts"][name] = self.cohort_entry(name, self.unchanged)
        strategies = {
            member: self.pathway(node, formulas, done={}, known={})
            for name, strategy in self.model["strategies"].items()
            for member, node in members(name, strategy).items()
        }
        prevalence = self.formula(formulas["prevalence"], formulas)
        actions = self.made.pop("actions")
        positive = [action for action in actions if original(action) == "treat"]
        return self.made | {
            "settings": self.model["settings"] | {"positive": positive},
            "evidence": self.model["evidence"],
            "prevalence": prevalence,
            "strategies": strategies,
            "outcomes": {
                state: {action: actions[action][state] for action in actions}
                for state in self.model["outcomes"]
            },
        }

    def add(self, section, name, entry):
        copy = f"{name}__{next(self.numbers)}"
        self.made[section][copy] = entry
        return copy

    def find_or_add(self, section, name, entry):
        for known, other in self.made[section].items():
            if original(known) == name and other == entry:
                return known
        return self.add(section, name, entry)

    def formula(self, text, formulas):
        """The text, reading the twin's copy of each value that is not as in the model."""
        names = {name: self.read(name, formulas) for name in NAME.findall(str(text))}
        return renamed(text, names).replace(AS_IN_THE_MODEL, "")

    def read(self, name, formulas):
        if name not in formulas or not self.has_changed(name, formulas):
            return name
        formula = self.formula(formulas[name], formulas)
        if name in self.model["parameters"]:
            return self.find_or_add("parameters", name, formula)
        return f"({formula})"

    def has_changed(self, name, formulas):
        reads = [other for other in NAME.findall(formulas[name]) if other in formulas]
        return formulas[name] != self.unchanged[name] or any(
            self.has_changed(other, formulas) for other in reads
        )

    def entry(self, entry, place, formulas):
        """A test, outcome or Markov model, with each of its values as it now stands."""
        if isinstance(entry, dict):
            return {key: self.entry(entry[key], f"{place}.{key}", formulas) for key in entry}
        if place.endswith(".cohort") and entry != "none":
            return self.find_or_add("cohorts", entry, self.cohort_entry(entry, formulas))
        if place in formulas:
            return self.formula(formulas[place], formulas)
        return entry

    def cohort_entry(self, name, formulas):
        cohort = self.model["cohorts"][name]
        markov, formulas = cohort["markov"], replaced(formulas, cohort["with"])
        entry = self.entry(self.model["markov"][markov], markov, formulas)
        return {"markov": self.find_or_add("markov", markov, entry), "start": cohort["start"]}

    def action(self, name, formulas):
        entry = {
            state: self.entry(outcome, f"outcomes.{state}.{name}", formulas)
            for state, outcome in self.actions[name].items()
        }
        return self.find_or_add("actions", name, entry)

    def do_tests(self, tests, formulas, done):
        """The copy of each test that has been done, once these have. None is done twice."""
        # Branches that go on to the same test share a copy, as none can be in two entries.
        key = (tuple(done.values()), tuple(tests), tuple(formulas.values()))
        if done and key in self.following:
            return self.following[key]
        before, done = set(done), dict(done)
        for test in tests:
            if test not in done:
                entry = self.entry(self.model["tests"][test], test, formulas)
                done[test] = self.add("tests", test, entry)
        for name, entry in self.model["dependence"].items():
            pair = set(entry["tests"])
            if pair <= set(done) and not pair <= before:
                copies = {"tests": [done[test] for test in entry["tests"]]}
                self.add("dependence", name, self.entry(entry, name, formulas) | copies)
        self.following[key] = done
        return done

    def pathway(self, node, formulas, done, known):
        """A node's twin, given the copy of each test `done` and the results `known` from them."""
        if isinstance(node, str):
            if node in self.actions:
                return self.action(node, formulas)
            copy = self.pathway(self.model["pathways"][node], formulas, done, known)
            return self.add("pathways", node, copy)
        formulas = replaced(formulas, node.get("with", {}))
        if (test := node.get("test")) in known:
            return self.pathway(node[known[test]], formulas, done, known)
        node = {key: value for key, value in node.items() if key != "with"}
        if "rule" in node:
            node = {"positive": "treat", "negative": "discharge"} | node
        for key in ("test", "rule"):
            if key in node:
                tests = [name for name in NAME.findall(node[key]) if name in self.model["tests"]]
                done = self.do_tests(tests, formulas, done)
                node[key] = renamed(node[key], done)
        for key, value in node.items():
            if key in BRANCHES:
                results = known | {test: key} if test else known
                node[key] = self.pathway(value, formulas, done, results)
            elif key in ("chance", "cost"):
                node[key] = self.formula(value, formulas)
        return node
