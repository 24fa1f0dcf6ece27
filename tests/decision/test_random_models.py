"""Properties of random models, and the evaluator against a person-by-person simulation."""

import itertools
import random
from collections import Counter
from statistics import NormalDist

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.optimize import brentq

from dxecon import Model, evaluate
from dxecon.errors import InfeasibleError

STATES = {"ill": 0.3, "mild": 0.2, "well": 0.5}
ACTIONS = ["treat", "discharge", "watch"]
MEASURES = ["correlation", "odds_ratio", "share_of_max", "latent_correlation"]
quick = settings(max_examples=25, derandomize=True, deadline=None)
seeds = st.integers(0, 10**6)
pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")


def row(rng, labels):
    weights = [rng.uniform(0.2, 1) for _ in labels]
    return {label: weight / sum(weights) for label, weight in zip(labels, weights, strict=True)}


def random_sections(rng):
    """A and B are binary, joined by any measure. C and D have a copula. E varies by C."""
    binary, graded = ["positive", "negative"], ["high", "moderate", "low"]
    tests = {
        name: {"results": {state: row(rng, labels) for state in STATES}, "cost": rng.uniform(1, 9)}
        for name, labels in {"A": binary, "B": binary, "C": graded, "D": binary}.items()
    }
    tests["C"]["failure"] = rng.uniform(0, 0.3)
    by_c = {s: {"by": "C", **{r: row(rng, binary) for r in [*graded, "failed"]}} for s in STATES}
    tests["E"] = {
        "results": by_c,
        "cost": {"by": "state", **{s: rng.uniform(1, 9) for s in STATES}},
    }
    measure = rng.choice(MEASURES)
    low, high = {"correlation": (-0.2, 0.2), "odds_ratio": (0.1, 9)}.get(measure, (-0.9, 0.9))
    return {
        "states": STATES,
        "settings": {"diseased": ["ill", "mild"], "draws": 1},
        "tests": tests,
        "dependence": {
            "ab": {"tests": ["A", "B"], measure: {s: rng.uniform(low, high) for s in STATES}},
            "cd": {"tests": ["D", "C"], "latent_correlation": rng.uniform(-0.9, 0.9)},
        },
        "outcomes": {
            s: {a: {"cost": rng.uniform(0, 20), "qalys": rng.random()} for a in ACTIONS}
            for s in STATES
        },
    }


def random_rule(rng, depth=2):
    if depth == 0 or rng.random() < 0.2:
        return rng.choice("ABDE")
    a, b, c = (random_rule(rng, depth - 1) for _ in range(3))
    return rng.choice(
        [f"({a} and {b})", f"({a} or {b})", f"(not {a})", f"at_least(2, {a}, {b}, {c})"]
    )


def random_pathway(rng, depth=3):
    if depth == 0:
        return rng.choice(ACTIONS)
    a, b, c, d = (random_pathway(rng, rng.randrange(depth)) for _ in range(4))
    nodes = [
        {"test": "C", "high": a, "moderate": b, "low": c, "failed": d},
        {"chance": rng.random(), "then": a, "else": b},
        {"rule": random_rule(rng), "positive": a, "negative": b, "parallel": rng.random() < 0.3},
    ]
    return rng.choice(nodes) | {"cost": rng.choice([0, 5])}


def both_positive(measure, value, a, b):
    """Straight from each measure's definition."""
    low, high = max(0, a + b - 1), min(a, b)
    if measure == "correlation":
        return a * b + value * (a * (1 - a) * b * (1 - b)) ** 0.5
    if measure == "share_of_max":
        return a * b + abs(value) * ((high if value > 0 else low) - a * b)
    return brentq(lambda p: p * (1 - a - b + p) - value * (a - p) * (b - p), low, high)


def copula_results(rng, correlation, rows):
    first = rng.gauss()
    latent = first, correlation * first + (1 - correlation**2) ** 0.5 * rng.gauss()
    for z, chances in zip(latent, rows, strict=True):
        passed = sum(NormalDist().cdf(z) > edge for edge in itertools.accumulate(chances.values()))
        yield list(chances)[min(passed, len(chances) - 1)]


def draw(rng, chances):
    return rng.choices(list(chances), list(chances.values()))[0]


def results_of_one_person(rng, sections, state, cache):
    rows = {name: test["results"][state] for name, test in sections["tests"].items()}
    (_, (measure, values)), found = sections["dependence"]["ab"].items(), {}
    if measure == "latent_correlation":
        found["A"], found["B"] = copula_results(rng, values[state], [rows["A"], rows["B"]])
    else:
        a, b = rows["A"]["positive"], rows["B"]["positive"]
        both = cache.get(state) or cache.setdefault(
            state, both_positive(measure, values[state], a, b)
        )
        found["A"] = draw(rng, rows["A"])
        chance = both / a if found["A"] == "positive" else (b - both) / (1 - a)
        found["B"] = "positive" if rng.random() < chance else "negative"
    latent = sections["dependence"]["cd"]["latent_correlation"]
    found["C"], found["D"] = copula_results(rng, latent, [rows["C"], rows["D"]])
    if rng.random() < sections["tests"]["C"]["failure"]:
        found["C"] = "failed"
    found["E"] = draw(rng, rows["E"][found["C"]])
    return found


def follow(rng, node, found, done):
    """One person down a pathway. Python's own `and` and `or` decide which tests a rule does."""

    class Asked:
        def __init__(self, name):
            self.name = name

        def __bool__(self):
            done.add(self.name)
            return found[self.name] == "positive"

    def at_least(count, *parts):
        true = 0
        for at, part in enumerate(parts, start=1):
            true += bool(part())
            if true >= count or true + len(parts) - at < count:
                break
        return true >= count

    cost = 0
    while isinstance(node, dict):
        cost += node["cost"]
        if "test" in node:
            done.add("C")
            node = node[found["C"]]
        elif "chance" in node:
            node = node["then" if rng.random() < node["chance"] else "else"]
        else:
            done.update(set(node["rule"]) & set("ABDE") if node["parallel"] else ())
            if "code" not in node:
                node["code"] = compile(node["rule"].replace(", ", ", lambda: "), "rule", "eval")
            true = eval(node["code"], {"at_least": at_least, **{t: Asked(t) for t in "ABDE"}})
            node = node["positive" if true else "negative"]
    return node, cost


@pytest.mark.parametrize("seed", range(8))
def test_the_evaluator_agrees_with_a_simulation_of_people(seed):
    rng, people = random.Random(seed), 8_000
    sections, pathways = random_sections(rng), {f"S{at}": random_pathway(rng) for at in range(3)}
    run = evaluate(Model(**sections, strategies=pathways | {"Watch": "watch"}))
    samples, cache = {name: [] for name in pathways}, {}
    for _ in range(people):
        state = draw(rng, STATES)
        found = results_of_one_person(rng, sections, state, cache)
        for name, pathway in pathways.items():
            action, cost = follow(rng, pathway, found, done := set())
            for price in (sections["tests"][test]["cost"] for test in done):
                cost += price[state] if isinstance(price, dict) else price
            outcome = sections["outcomes"][state][action]
            ends = [state == s and action == a for s in STATES for a in ACTIONS]
            samples[name].append(
                [cost + outcome["cost"], outcome["qalys"], *ends, *(t in done for t in "ABCDE")]
            )
    counts = run.accuracy().table.set_index("strategy")
    columns = [f"{s}.{a}" for s in STATES for a in ACTIONS] + [f"tests.{t}" for t in "ABCDE"]
    for name, sample in samples.items():
        shares = counts.loc[name].reindex(columns, fill_value=0).to_numpy(float) / 1_000
        ours = [run.draws[f"cost.{name}"][0], run.draws[f"qalys.{name}"][0], *shares]
        # Four standard errors, and room for an event too rare to be seen.
        allowed = (4 * np.std(sample, axis=0) + 4 / people**0.5) / people**0.5
        assert (np.abs(np.mean(sample, axis=0) - ours) <= allowed).all()


def pattern_chances(sections, order):
    """Each pattern's probability in each state, read from a tree that does every test."""
    labels = {"C": ["high", "moderate", "low", "failed"]}

    def ask(tests):
        if not tests:
            return "watch"
        return {
            "test": tests[0],
            **{r: ask(tests[1:]) for r in labels.get(tests[0], ["positive", "negative"])},
        }

    leaves = evaluate(Model(**sections, strategies={"All": ask(order)})).tree().table
    leaves = leaves[leaves["kind"] == "action"]
    patterns = [frozenset(path.split(", ")) for path in leaves["path"]]
    return {
        state: dict(zip(patterns, leaves[f"people.{state}"] / 1_000 / share, strict=True))
        for state, share in STATES.items()
    }


@quick
@given(seeds, st.permutations("ABCDE"))
def test_patterns_sum_to_one_and_keep_their_margins_in_any_order(seed, order):
    sections = random_sections(random.Random(seed))
    try:
        found = pattern_chances(sections, order)
    except InfeasibleError:
        assume(False)
    for state, patterns in pattern_chances(sections, "ABCDE").items():
        assert found[state] == approx(patterns, abs=1e-12)
        assert sum(patterns.values()) == approx(1)
        margins = Counter()
        for pattern, chance in patterns.items():
            margins.update(dict.fromkeys(pattern, chance))
        for name in "ABCD":
            test = sections["tests"][name]
            for result, chance in test["results"][state].items():
                assert margins[f"{name} {result}"] == approx(chance * (1 - test.get("failure", 0)))


@quick
@given(seeds, st.sampled_from(["{} or {} or {}", "{} and {} and {}", "majority({}, {}, {})"]))
def test_order_changes_cost_but_not_accuracy(seed, rule):
    orders = {"".join(order): rule.format(*order) for order in itertools.permutations("ABD")}
    try:
        run = evaluate(
            Model(**random_sections(random.Random(seed)), strategies=orders | {"W": "watch"})
        )
    except InfeasibleError:
        assume(False)
    assert np.ptp(
        run.accuracy().table[["sensitivity", "specificity"]][:-1].to_numpy(), axis=0
    ) == approx(0, abs=1e-13)
    assert np.ptp(run.draws.filter(like="cost.").to_numpy()[0, :-1]) > 1e-6


@quick
@given(seeds, st.sampled_from(MEASURES))
def test_zero_dependence_is_independence(seed, measure):
    sections = random_sections(random.Random(seed))
    sections["dependence"] = {"ab": {"tests": ["A", "B"], measure: int(measure == "odds_ratio")}}
    for state, patterns in pattern_chances(sections, "AB").items():
        a, b = (sections["tests"][name]["results"][state] for name in "AB")
        assert patterns == approx(
            {frozenset([f"A {x}", f"B {y}"]): a[x] * b[y] for x in a for y in b}
        )
