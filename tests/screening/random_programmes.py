"""Seeded random models of screening programmes, as the dicts that `Model` takes.

All are illustrative. Disease is common, horizons are short, and discounting and persistence are
strong, so that a few thousand simulated people can tell a right answer from a wrong one.
"""

import random
import re

OPTIONS = (
    *("half-yearly", "tunnel", "return", "benign", "regression", "death undiagnosed"),
    *("attendance by trait", "onset by trait", "cost by trait", "accuracy by trait"),
    *("three results", "failure", "persistent scope", "asked again", "age in rounds"),
    *("listed ages", "surveillance", "leaving", "removal", "fatal harm", "other end"),
)


def random_programme(seed):
    return Generator(seed).model()


def random_programme_of_a_marker(seed, evidence):
    """With rules, dependence and cut-offs. `evidence` is a marker's, and odd seeds have rates."""
    return MarkerGenerator(seed).model() | {"evidence": {"review": evidence}}


class Generator:
    def __init__(self, seed):
        self.seed, self.random = seed, random.Random(seed)
        # Seeds 2k and 2k + 1 share out the options, so that each pair has them all.
        half = set(random.Random(seed // 2).sample(OPTIONS, len(OPTIONS) // 2))
        dealt = set(OPTIONS) - half if seed % 2 else half
        self.options = dealt | {option for option in OPTIONS if self.random.random() < 0.2}
        self.years = 0.5 if self.has("half-yearly") else 1
        self.start_age, self.cycles = self.random.randint(45, 60), self.random.randint(7, 9)
        self.healthy = ["benign", "well"] if self.has("benign") else ["well"]
        self.true_states = ["early", "late", *self.healthy]
        self.traits = {}

    def has(self, option):
        assert option in OPTIONS
        return option in self.options

    def between(self, low, high):
        return round(self.random.uniform(low, high), 3)

    def age_after(self, fewest, most):
        """The age after a random number of cycles."""
        return self.start_age + self.span(fewest, most)

    def span(self, fewest, most):
        years = self.random.randint(fewest, most) * self.years
        return int(years) if years == int(years) else years

    def by_state(self, low, high, states=None):
        return {"by": "state"} | {s: self.between(low, high) for s in states or self.true_states}

    def by_trait(self, option, low, high):
        """A number in a range; or, with the option, a trait whose levels span that range."""
        if not self.has(option):
            return self.between(low, high)
        shares = {
            "habit": {"seldom": self.between(0.2, 0.4), "often": "rest"},
            "risk": {"slight": self.between(0.3, 0.5), "usual": 0.2, "raised": "rest"},
        }
        trait = "risk" if option == "onset by trait" else self.random.choice(list(shares))
        levels = self.traits.setdefault(trait, shares[trait])
        step = (high - low) / (len(levels) - 1)
        return {"by": trait} | {name: round(low + i * step, 3) for i, name in enumerate(levels)}

    def model(self):
        between = self.between
        shares = {"early": between(0.1, 0.2), "late": between(0.03, 0.1)}
        if self.has("benign"):
            shares["benign"] = between(0.1, 0.25)
        model = {
            "settings": {
                "draws": 10,
                "diseased": ["early", "late"],
                "discount": {"costs": between(0.1, 0.2), "qalys": between(0.03, 0.09)},
            },
            "states": shares | {"well": "rest"},
            "parameters": {
                "p_attend": self.by_trait("attendance by trait", 0.3, 0.95),
                "onset": self.by_trait("onset by trait", 0.04, 0.3),
                "care": self.by_trait("cost by trait", 100, 600),
                "p_other": f"{between(0.01, 0.03)} * exp(0.1 * (age - {self.start_age}))",
                "alive": "1 - p_other",
            },
            "markov": {"cancer": self.markov()},
            "tests": {"Stool": self.stool_test(), "Scope": self.scope()},
            "pathways": self.pathways(),
            "programmes": {"unscreened": {"markov": "cancer"}, "screening": self.programme()},
            "strategies": self.strategies(),
        }
        if self.traits:
            model["traits"] = self.traits
        if self.has("other end"):
            model["outcomes"] = {
                state: {"refer": {"cost": between(1000, 3000), "qalys": 2, "cohort": "none"}}
                for state in self.true_states
            }
        return model

    def markov(self):
        between = self.between

        def state(name, utility, cost, **moves):
            to = {"dead": "p_other", **moves, name: "rest"}
            return {"utility": utility, "cost": cost, "to": to}

        def chance(low, high):
            return f"alive * {between(low, high)}"

        def with_toll(low, high):
            toll = {"cost": between(500, 2000), "qalys": between(-0.3, -0.1)}
            return {"probability": chance(low, high)} | toll

        states = {
            "well": state("well", "0.9 - 0.02 * time", 0, early="alive * onset"),
            "early": state("early", 0.8, 0, late=chance(0.15, 0.3), treated=with_toll(0.05, 0.15)),
            "late": state("late", 0.6, between(50, 200), advanced=with_toll(0.25, 0.45)),
            "treated": state("treated", 0.75, "care", died_of_cancer=chance(0.01, 0.04)),
            "advanced": state("advanced", 0.4, "2 * care", died_of_cancer=chance(0.25, 0.4)),
            "dead": {"alive": False},
            "died_of_cancer": {"alive": False},
        }
        if self.has("benign"):
            # Those who are treated for a benign growth were never cases.
            moves = {"early": "alive * onset * 1.5", "treated": chance(0.03, 0.08)}
            states["benign"] = state("benign", 0.85, between(10, 50), **moves)
            states["well"]["to"]["benign"] = chance(0.05, 0.15)
        if self.has("return"):
            states["treated"]["to"][self.random.choice(["well", "early"])] = chance(0.2, 0.4)
        if self.has("regression"):
            states["early"]["to"]["well"] = chance(0.05, 0.15)
        if self.has("death undiagnosed"):
            states["late"]["to"]["died_of_cancer"] = chance(0.15, 0.3)
        if self.has("tunnel"):
            states["early"]["tunnel"] = 3
            states["early"]["to"]["late"] = f"{chance(0.1, 0.2)} * cycle_in_state"
            states["treated"] |= {"tunnel": 2, "cost": "care * ifelse(cycle_in_state == 1, 4, 1)"}
        return {
            "start_age": self.start_age,
            "cycles": self.cycles,
            "cycle_years": self.years,
            "counting": ["trapezoid", "start", "end"][self.seed % 3],
            "states": states,
        }

    def stool_test(self):
        between = self.between
        test = {"cost": self.by_trait("cost by trait", 50, 250)}
        test["persistence"] = self.by_state(0.3, 0.85)
        if self.has("failure"):
            test["failure"] = between(0.1, 0.2)
        in_early = self.by_trait("accuracy by trait", 0.25, 0.65)
        if self.has("three results"):
            high = {"early": in_early, "late": between(0.6, 0.7)}
            high |= {state: between(0.08, 0.2) for state in self.healthy}
            # The names give the order, whatever the order of writing.
            test["results"] = {
                state: {"medium": between(0.15, 0.25), "high": chance, "low": "rest"}
                for state, chance in high.items()
            }
        else:
            test["sensitivity"] = {"by": "state", "early": in_early, "late": between(0.7, 0.9)}
            test["specificity"] = self.by_state(0.65, 0.85, self.healthy)
        return test

    def scope(self):
        between = self.between
        test = {"cost": between(300, 800), "qalys": between(-0.1, -0.03), "persistence": 0}
        test |= {"sensitivity": between(0.65, 0.9), "specificity": self.random.choice([0.85, 1])}
        if self.has("persistent scope"):
            test["persistence"] = self.random.choice([between(0.4, 0.8), self.by_state(0.3, 0.8)])
        if self.has("age in rounds"):
            test["sensitivity"] = f"0.95 - 0.05 * (age - {self.start_age})"
        return test

    def stool_node(self, positive, unclear, negative):
        if self.has("three results"):
            node = {"test": "Stool", "high": positive, "medium": unclear, "low": negative}
        else:
            node = {"test": "Stool", "positive": positive, "negative": negative}
        if self.has("failure"):
            node["failed"] = unclear
        return node

    def pathways(self):
        between = self.between
        treat = "treat"
        if self.has("fatal harm"):
            treat = {"chance": between(0.05, 0.15), "then": "perforate", "else": "treat"}
        absent = "absent"
        if self.has("leaving"):
            absent = {"chance": between(0.2, 0.4), "then": "opt_out", "else": "absent"}
        invite = {"cost": between(20, 100), "chance": "p_attend", "else": absent}
        invite["then"] = self.stool_node("confirm", "watch", "discharge")
        if self.has("age in rounds"):
            invite["chance"] = f"p_attend * (1 - 0.04 * (age - {self.start_age}))"
            invite["cost"] = "20 * cycle + 30 * time"
        confirm = {"test": "Scope", "positive": treat, "negative": "watch"}
        pathways = {"invite": invite, "confirm": confirm}
        if self.has("asked again"):
            again = self.stool_node("watch", "watch", "discharge")
            pathways["confirm"] = confirm | {"negative": again}
        return pathways

    def programme(self):
        between = self.between
        routine = {"pathway": "invite", "every": self.span(2, 3), "to": self.age_after(5, 10)}
        if self.random.random() < 0.7:
            routine["from"] = self.age_after(-1, 2)
        recall = {"pathway": self.random.choice(["invite", "confirm"])}
        if self.has("listed ages"):
            cycles = sorted(self.random.sample(range(-1, self.cycles + 1), 5))
            recall["ages"] = [self.start_age + cycle * self.years for cycle in cycles]
        else:
            recall |= {"every": self.span(1, 1), "from": self.age_after(0, 3)}
        tracks = {"routine": routine, "recall": recall}

        treat = {"move": {"early": "treated", "late": self.random.choice(["treated", "advanced"])}}
        treat |= {"cost": self.by_state(500, 2500), "qalys": between(-0.2, -0.05)}
        if self.has("removal"):
            treat["move"] |= {"early": "well", "late": self.random.choice(["early", "treated"])}
        if self.has("benign"):
            treat["move"]["benign"] = self.random.choice(["well", "treated"])
        if self.has("age in rounds"):
            treat["qalys"] = f"-0.03 * (age - {self.start_age - 1})"
        if self.has("surveillance"):
            tracks["surveillance"] = {"pathway": "confirm", "every": self.span(1, 3)}
            treat["track"] = "surveillance"
        actions = {"treat": treat, "watch": {"track": "recall", "cost": between(20, 100)}}
        actions |= {"discharge": {"track": "routine"}, "absent": {}}
        if self.has("leaving"):
            actions["opt_out"] = {"track": "none"}
        if self.has("fatal harm"):
            actions["perforate"] = {"move": dict.fromkeys(self.true_states, "dead")}
        if self.has("listed ages") and self.random.random() < 0.5:
            tracks = {"recall": recall} | tracks
        return {"markov": "cancer", "tracks": tracks, "actions": actions}

    def strategies(self):
        screened, unscreened = {"programme": "screening"}, {"programme": "unscreened"}
        positive = screened
        if self.has("other end"):
            positive = {"chance": self.between(0.1, 0.3), "then": "refer", "else": screened}
        negative = {"chance": self.between(0.2, 0.6), "then": screened, "else": unscreened}
        schedule = {"screening.tracks.routine.every": "n"}
        schedule["screening.tracks.routine.to"] = self.age_after(4, 7)
        family = {"for": {"n": [self.span(1, 1), self.span(2, 4)]}, "with": schedule}
        return {
            "No screening": unscreened,
            "Every {n}": family | screened,
            "Tested first": self.stool_node(positive, screened, negative),
        }


class MarkerGenerator(Generator):
    """Stool and Strong are two cut-offs of one marker, and Scope and Scan depend on each other."""

    def __init__(self, seed):
        super().__init__(seed)
        self.of_rates = seed % 2 == 1
        self.options -= {"three results", "failure", "persistent scope"}
        self.options -= {"tunnel"} if self.of_rates else set()

    def model(self):
        model, between = super().model(), self.between
        model["settings"]["draws"] = 3
        marker = model["tests"]["Stool"]
        plain = {"sensitivity": between(0.4, 0.7), "specificity": between(0.7, 0.9), "cost": 90}
        model["tests"] |= {
            "Strong": marker | {"cutoff": between(30, 45)},
            "Breath": plain | {"persistence": between(0.3, 0.7)},
            "Scan": plain | {"persistence": 0},
        }
        pair = {"tests": ["Scope", "Scan"], "latent_correlation": between(0.6, 0.9)}
        if self.of_rates:
            model["parameters"]["p_other"] = self.by_cycle(model["parameters"]["p_other"])
        return model | {"dependence": {"pair": pair}}

    def stool_test(self):
        usual = super().stool_test()
        own = {key: usual[key] for key in ("cost", "persistence")}
        return own | {"evidence": "review", "cutoff": self.between(16, 22)}

    def rule(self, first, second):
        words = self.random.choice([" or ", " and ", " or not "])
        return {"rule": first + words + second, "parallel": self.random.random() < 0.3}

    def pathways(self):
        pathways = super().pathways()
        confirm = pathways["confirm"]
        del confirm["test"]
        confirm |= self.rule("Scope", "Scan")
        strong = {"test": "Strong", "positive": "confirm", "negative": "watch"}
        first = self.rule("Stool", "Breath") | {"positive": strong, "negative": "discharge"}
        pathways["invite"]["then"] = first
        return pathways

    def programme(self):
        programme = super().programme()
        older = f"age >= {self.age_after(2, 4)}"
        by_age = f"ifelse({older}, {self.between(12, 16)}, {self.between(22, 28)})"
        for track, cutoff in {"routine": by_age, "recall": self.between(40, 55)}.items():
            own = {"with": {"Stool.cutoff": cutoff}, "pathway": "invite"}
            programme["tracks"][track]["pathway"] = own
        return programme

    def markov(self):
        markov = super().markov()
        if not self.of_rates:
            return markov
        del markov["counting"]
        for state in (state for state in markov["states"].values() if "to" in state):
            state["utility"] = self.by_cycle(state["utility"])
            state["to"] = {to: self.as_rate(move) for to, move in state["to"].items()}
        return markov

    def as_rate(self, move):
        if isinstance(move, dict):
            return {key.replace("probability", "rate"): value for key, value in move.items()}
        return move if move == "rest" else {"rate": move}

    def by_cycle(self, formula):
        """The same at the start of each cycle, and level within it."""
        text = re.sub(r"\bage\b", f"({self.start_age} + time)", str(formula))
        return text.replace("time", f"(cycle - 1) * {self.years}")
