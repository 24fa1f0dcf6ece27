"""Seeded random models, as the dicts that `Model` takes, with `with` wherever it may stand.

Every model has the same names, and the seed chooses its numbers, pathways and replacements. All
are illustrative. Tests A and B depend on each other, C can fail, and D is a point on a curve.
"""

import random

from dxecon.synthesis import make_evidence

# For each measure of dependence, a range that is feasible at every accuracy made here.
MEASURES = {
    "correlation": (0.02, 0.08),
    "odds_ratio": (2, 6),
    "share_of_max": (0.2, 0.6),
    "latent_correlation": (0.2, 0.6),
}
# What a `with` may replace, each with the range of a number that may take its place.
OF_TESTS = {
    "A": {"A.cost": (10, 60), "A.sensitivity": (0.7, 0.9), "detection": (0.7, 0.9)},
    "B": {"B.cost": (40, 150), "price": (40, 150), "B.specificity": (0.75, 0.9)},
    "C": {"C.cost": (20, 90), "C.failure": (0.02, 0.1), "detection": (0.7, 0.9)},
    "D": {"D.cost": (20, 90), "visit": (10, 50)},
}
OF_COHORTS = {
    "hr": (0.5, 0.9),
    "onset": (0.08, 0.2),
    "care": (500, 1500),
    "course.start_age": (55, 70),
    "course.states.ill.utility": (0.4, 0.6),
}
OF_OUTCOMES = {
    "drug": (600, 1500),
    "visit": (10, 50),
    "therapy": (700, 1600),
    "uptake": (0.6, 0.9),
    "outcomes.healthy.treat.cost": (500, 1500),
}
COSTS = {"A.cost", "B.cost", "C.cost", "D.cost", "price", "care", "drug"}


def random_model(seed):
    return Generator(seed).model()


def with_more_evidence(seed):
    """The same with E on a second curve, and F, whose two sides are uncertain together."""
    own = Generator(seed)
    model, between = own.model(), own.between
    model["evidence"]["other"] = model["evidence"]["review"]
    model["tests"]["E"] = {"evidence": "other", "fpf": between(0.1, 0.2), "cost": "visit"}
    sides = {side: f"other.{side}" for side in ("sensitivity", "specificity")}
    model["tests"]["F"] = sides | {"cost": "price"}
    shifted = own.changes_for("D") | {"E.fpf": f"E.fpf * {between(0.6, 1.3)}"}
    model["strategies"] = {
        "No testing": "discharge",
        "Two curves": {"with": shifted, "rule": "E", "positive": "confirm"},
        "Plain": {"rule": "F", "positive": "offer"},
    }
    of_f = {"F.sensitivity": (0.7, 0.9), "F.specificity": (0.7, 0.9)}
    for name in ("Changed", "Changed again"):
        inner = {"with": own.replacements(of_f), "rule": "F", "positive": "confirm"}
        model["strategies"][name] = {"with": own.replacements(of_f), "rule": "A", "negative": inner}
    return model


class Generator:
    def __init__(self, seed):
        self.seed, self.random = seed, random.Random(seed)
        # These go by turns, so that the first few seeds have every kind.
        self.measure = list(MEASURES)[seed % 4]
        self.of_rates = seed % 3 == 1

    def between(self, low, high):
        return round(self.random.uniform(low, high), 4)

    def happens(self, probability):
        return self.random.random() < probability

    def model(self):
        between = self.between
        curve = {"logit_sensitivity": between(1, 2), "logit_specificity": between(1.5, 2.5)}
        curve |= {"se_logit_sensitivity": 0.2, "se_logit_specificity": 0.2, "covariance": -0.02}
        curve |= {"sd_sensitivity": 0.8, "sd_specificity": 1.0, "fpf_range": [0.05, 0.3]}
        scenarios = {"First": self.scenario(), "Second": self.scenario()}
        scenarios["Second"]["drug"] = f"gamma(mean={between(600, 1500)}, se=300)"
        return {
            "settings": {"draws": 40, "seed": self.seed, "wtp": [20_000, 30_000]},
            "evidence": {"review": make_evidence(summary=curve)},
            "parameters": {
                "risk": f"beta(mean={between(0.1, 0.3)}, se=0.03)",
                "detection": f"beta(mean={between(0.75, 0.85)}, se=0.02)",
                "price": f"gamma(mean={between(40, 150)}, se=15)",
                "drug": f"gamma(mean={between(600, 1500)}, se=200)",
                "hr": f"lognormal(mean={between(0.5, 0.7)}, se=0.12)",
                "onset": f"gamma(mean={between(0.1, 0.2)}, se=0.02)",
                "uptake": between(0.7, 0.9),
                "visit": between(10, 50),
                "care": between(500, 1500),
                "link": between(*MEASURES[self.measure]),
                "therapy": "drug + 3 * visit",
                "mortality": self.mortality(),
            },
            "prevalence": "risk",
            "tests": {
                "A": {
                    "sensitivity": "detection",
                    "specificity": between(0.75, 0.9),
                    "cost": between(10, 60),
                },
                "B": {
                    "sensitivity": between(0.75, 0.9),
                    "specificity": between(0.75, 0.9),
                    "cost": "price",
                },
                "C": {
                    "sensitivity": "1 - (1 - detection) / 2",
                    "specificity": between(0.7, 0.9),
                    "failure": between(0.02, 0.1),
                    "cost": between(20, 90),
                },
                "D": {"evidence": "review", "fpf": between(0.1, 0.2), "cost": "2 * visit"},
            },
            "dependence": {
                "pair": {"tests": ["A", "B"], self.measure: {"diseased": "link", "healthy": "link"}}
            },
            "markov": {"course": self.markov()},
            "cohorts": {
                "treated": self.cohort({}),
                "missed": self.cohort({"hr": 1}),
            },
            "outcomes": {
                "diseased": {
                    "treat": {"cohort": "treated", "cost": "therapy"},
                    "discharge": {"cohort": "missed"},
                },
                "healthy": {
                    "treat": {"cohort": "none", "cost": between(500, 1500), "qalys": -0.02},
                    "discharge": {"cohort": "none"},
                },
            },
            "pathways": {
                "offer": {
                    "with": self.replacements(OF_OUTCOMES | OF_COHORTS),
                    "chance": "uptake",
                    "then": "treat",
                    "else": "discharge",
                },
                "confirm": {
                    "with": self.replacements(OF_TESTS["D"]) | self.shifted_point(),
                    "rule": "D",
                    "positive": "offer",
                },
            },
            "strategies": self.strategies(),
            "scenarios": scenarios,
            "subgroups": {"Some": {"share": 0.4} | scenarios["First"], "Others": {"share": "rest"}},
        }

    def mortality(self):
        rate = self.between(0.01, 0.03)
        return self.random.choice(
            [
                f"{rate}",
                f"{rate} * ifelse(age < 65, 1, 2)",
                f"{rate} * ifelse(time < 2.5, 1, 1.5)",
                f"{rate} * exp(0.03 * (age - 60))",
            ]
        )

    def markov(self):
        if self.of_rates:
            counting = {}
            falls_ill = {"rate": "onset", "hazard_ratio": "hr", "cost": "10 * visit"}
            dies_well, dies_ill = {"rate": "mortality"}, {"rate": "0.2 + mortality"}
        else:
            counting = {"counting": self.random.choice(["start", "end", "trapezoid"])}
            falls_ill = {"probability": "probability(onset * hr, 1)", "cost": "10 * visit"}
            dies_well, dies_ill = "mortality", "0.2 + mortality"
        return counting | {
            "cycles": self.random.randint(4, 6),
            "start_age": self.between(58, 66),
            "states": {
                "well": {
                    "cost": "2 * visit",
                    "utility": "0.85 - 0.002 * (age - 60)" if not self.of_rates else 0.8,
                    "to": {"ill": falls_ill, "dead": dies_well, "well": "rest"},
                },
                "ill": {
                    "cost": "care",
                    "utility": self.between(0.4, 0.6),
                    "to": {"dead": dies_ill, "ill": "rest"},
                },
                "dead": {"alive": False},
            },
        }

    def cohort(self, own):
        return {"markov": "course", "start": "well", "with": self.replacements(OF_COHORTS) | own}

    def replacements(self, ranges):
        names = self.random.sample(list(ranges), self.random.randint(1, 2))
        return {name: self.replacement(name, ranges[name]) for name in names}

    def replacement(self, name, limits):
        if self.happens(0.3):
            return self.between(*limits)
        if name in COSTS:
            return self.random.choice([f"{name} * 2", f"{name} + visit", f"{name} / 2 + 5"])
        return f"{name} * {self.between(0.92, 0.99)}"

    def shifted_point(self):
        return {"D.fpf": f"D.fpf * {self.between(0.6, 1.3)}"} if self.happens(0.5) else {}

    def changes_for(self, tests):
        """A `with` for a pathway that does these tests: of them, and of what follows."""
        changes = self.replacements(OF_OUTCOMES | OF_COHORTS) if self.happens(0.4) else {}
        ranges = {name: limits for test in tests for name, limits in OF_TESTS[test].items()}
        if {"A", "B"} & set(tests):
            links = ("link", f"pair.{self.measure}.diseased")
            ranges |= dict.fromkeys(links, MEASURES[self.measure])
        return changes | self.replacements(ranges or OF_OUTCOMES)

    def strategies(self):
        strategies = {"No testing": "discharge"}
        for name, tests in {"One": "AB", "Two": self.random.choice(["ABC", "AC", "BC"])}.items():
            order = self.random.sample(tests, len(tests))
            strategies[name] = self.pathway(order, "treat") | {"with": self.changes_for(order)}
        first = self.random.sample("AB", self.random.randint(1, 2))
        varied = self.random.choice(["hr", "drug", "D.fpf", "uptake"])
        strategies["{first} at {factor}"] = {
            "for": {"first": first, "factor": [self.between(0.8, 0.9), 1.05]},
            "with": self.changes_for(first) | {varied: f"{varied} * factor"},
            "rule": "first",
            "positive": "confirm",
        }
        return strategies

    def pathway(self, tests, action):
        """A node that does these tests, or ends in this action if none is left."""
        if not tests:
            node = self.ending(action)
        elif self.happens(0.2):
            node = {"chance": "uptake", "then": self.pathway(tests, action), "else": "discharge"}
            node["cost"] = "visit"
        elif set(tests[:2]) == {"A", "B"} and self.happens(0.4):
            node = self.rule_node(tests[:2], tests[2:])
        else:
            node = self.test_node(tests[0], tests[1:])
        if self.happens(0.8 if tests else 0.3):
            node["with"] = self.changes_for(tests)
        return node

    def rule_node(self, pair, later):
        node = {
            "rule": self.random.choice([" and ", " or "]).join(pair),
            "parallel": self.happens(0.5),
            "positive": self.pathway(later, "treat"),
        }
        if node["parallel"] and " or " in node["rule"]:  # the second is done, if not yet read
            node["positive"] = self.asked_again(pair[1], node["positive"])
        return node

    def asked_again(self, test, positive):
        """A test that has been done: its result stands, whatever is replaced now."""
        changes = self.replacements(OF_TESTS[test])
        return {"with": changes, "test": test, "positive": positive, "negative": "discharge"}

    def test_node(self, test, later):
        # A or B follows on one branch alone. Written out, a version on each branch would put the
        # earlier of the two in two entries of `dependence`, which no model may have.
        branches = [later, [other for other in later if other == "C"]]
        self.random.shuffle(branches)
        node = {
            "test": test,
            "positive": self.pathway(branches[0], "treat"),
            "negative": self.pathway(branches[1], "discharge"),
        }
        if test == "C":
            node["failed"] = "discharge"
        elif self.happens(0.3):
            node["positive"] = self.asked_again(test, node["positive"])
        return node

    def ending(self, action):
        if action == "treat" and self.happens(0.5):
            return {"pathway": self.random.choice(["offer", "confirm"])}
        return {"action": action}

    def scenario(self):
        # A number in place of a formula would cancel a `with` behind it, and so is refused.
        options = {
            "risk": self.between(0.1, 0.3),
            "prevalence": "prevalence * 1.2",
            "price": "price + 20",
            "B.cost": "B.cost * 1.5",
            "A.cost": self.between(10, 60),
            "detection": "detection * 0.95",
            "therapy": "therapy + visit",
            "visit": self.between(10, 50),
            "hr": "hr * 0.9",
            "link": "link * 0.8",
            "course.cycles": 3,
            "course.start_age": "course.start_age + 4",
        }
        return {name: options[name] for name in self.random.sample(list(options), 3)}
