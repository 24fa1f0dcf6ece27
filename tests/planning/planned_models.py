"""Small illustrative models with a budget and a capacity."""

from dxecon import Model

CONFIRMED = {
    "test": "Scan",
    "positive": {"test": "Scope", "positive": "treat", "negative": "discharge"},
    "negative": "discharge",
}
BUDGET = {
    "years": 3,
    "people": 1000,
    "current": {"None": "rest"},
    "proposed": {"Scan": [0.2, 0.5, 0.7], "None": "rest"},
    "outcome_costs": "at_entry",
}
STATES = {
    "ill": {
        "cost": {"drugs": 300},
        "utility": 0.8,
        "to": {"worse": {"rate": "r", "cost": 2000}, "dead": {"rate": 0.3}, "ill": "rest"},
    },
    "worse": {"cost": 4000, "utility": 0.4, "to": {"dead": {"rate": 0.6}, "worse": "rest"}},
    "dead": {"alive": False},
}


def sections(**changes):
    base = {
        "settings": {"draws": 40, "wtp": 20_000},
        "prevalence": "beta(20, 180)",
        "parameters": {"r": "gamma(mean=0.2, se=0.03)"},
        "tests": {
            "Scan": {"sensitivity": "beta(80, 20)", "specificity": 0.9, "cost": 40},
            "Scope": {"sensitivity": 0.98, "specificity": 1, "cost": 600},
        },
        "strategies": {"None": "discharge", "Scan": CONFIRMED, "Scope all": "Scope"},
        "markov": {"m": {"cycles": 12, "states": STATES}},
        "cohorts": {
            "early": {"markov": "m", "start": "ill", "with": {"r": "r * 0.4"}},
            "late": {"markov": "m", "start": "ill"},
        },
        "outcomes": {
            "diseased": {
                "treat": {"cohort": "early", "cost": 1500},
                "discharge": {"cohort": "late"},
            },
            "healthy": {"treat": {"cost": 1500}, "discharge": {}},
        },
        "budget": BUDGET,
        "capacity": {"people": 1000, "limits": {"Scope": 60}},
    }
    return {key: value for key, value in (base | changes).items() if value is not None}


def planned(**changes):
    return Model(**sections(**changes))


def screened(counting="trapezoid", **changes):
    """Independent rounds at 61, 63 and 65."""

    def state(name, **to):
        return {"utility": 0.8, "to": {"dead": 0.02, **to, name: "rest"}}

    states = {
        "well": state("well", hidden=0.05),
        "hidden": state("hidden", advanced=0.3),
        "cured": state("cured", well=0.2),
        "advanced": state("advanced") | {"cost": 9000},
        "dead": {"alive": False},
    }
    rounds = {
        "markov": "disease",
        "tracks": {"routine": {"pathway": CONFIRMED, "from": 61, "to": 65, "every": 2}},
        "actions": {"treat": {"move": {"hidden": "cured"}, "cost": 4000}, "discharge": {}},
    }
    base = {
        "settings": {"draws": 4, "diseased": ["hidden"]},
        "states": {"hidden": 0.1, "well": "rest"},
        "markov": {
            "disease": {"start_age": 60, "cycles": 7, "counting": counting, "states": states}
        },
        "tests": {
            "Scan": {"sensitivity": 0.7, "specificity": 0.9, "cost": 10, "persistence": 0},
            "Scope": {"sensitivity": 1, "specificity": 1, "cost": 500, "persistence": 0},
        },
        "programmes": {"nothing": {"markov": "disease"}, "screening": rounds},
        "strategies": {"None": {"programme": "nothing"}, "Scan": {"programme": "screening"}},
        "budget": BUDGET,
    }
    return Model(**base | changes)


def _delayed(counting=None, **found):
    missed = {"cohort": "late", "found": {"then": "Scope", "independent": True, **found}}
    diseased = {"treat": {"cohort": "early", "cost": 1500}, "discharge": missed}
    chain = {"cycles": 24, "cycle_years": 0.5, "states": STATES}
    return {
        "markov": {"m": chain | ({"counting": counting} if counting else {})},
        "strategies": {"None": "discharge", "Scan": "Scan"},
        "outcomes": {"diseased": diseased, "healthy": {"treat": {"cost": 9}, "discharge": {}}},
    }


def _partitioned(**timing):
    curves = {"ill": "weibull(shape=1.3, scale=0.2 / r)", "worse": "weibull(shape=1.2, scale=4)"}
    states = {name: {k: v for k, v in own.items() if k != "to"} for name, own in STATES.items()}
    chain = {"cycles": 12, "partition": curves, "gives_way": "earlier", "states": states}
    return {"markov": {"m": chain | timing}}


# Sections for other kinds of model. Each has a horizon of 12 years.
KINDS = {
    "delay": _delayed(rate=0.7),
    "delay by cycles": _delayed("trapezoid", after=1.25, visits=1),
    "partition": _partitioned(),
    "partition by cycles": _partitioned(cycles=30, cycle_years=0.4, counting="trapezoid"),
    "perspective": {"settings": {"perspectives": {"Payer": {"without": ["drugs"]}, "All": "all"}}},
    "life years as the effect": {"settings": {"effect": "life_years", "wtp": 20_000}},
}
