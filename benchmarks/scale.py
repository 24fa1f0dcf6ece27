"""Ten times the usual size.

A whole `dxecon run` of a simulated model, fit and report included, with no fit cached. It has a
bivariate synthesis, three tests in sequences at several points of the first one's curve, and two
Markov cohorts. The usual size is 50 studies, 10,000 draws, 20 strategies, 50 points in each of the
grids of prevalence, willingness to pay and a price, and 60 cycles. Each axis in turn is made ten
times that. Leave-one-out runs at 50 studies and not at 500.

In a profile, what 200 strategies add is passes over their draws in many analyses: about a quarter
in the dependence sweep, a sixth in switching values, and a tenth each in the checks and in required
accuracy.
"""

import itertools
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.measuring import Usage, dxecon, sized
from benchmarks.section import Section

USUAL = {"studies": 50, "draws": 10_000, "strategies": 20, "points": 50, "cycles": 60}
RULES = (
    "Marker",
    "Marker and Scan",
    "Marker or Score",
    "Score and Marker",
    "Marker and Score and Scan",
    "(Marker or Score) and Scan",
)


def simulated_studies(count: int) -> pd.DataFrame:
    rng = np.random.default_rng(1)
    logits = rng.multivariate_normal([1.6, 1.8], [[0.4, -0.2], [-0.2, 0.5]], count)
    people = rng.integers([20, 80], [150, 600], (count, 2))
    (tp, tn), (diseased, healthy) = rng.binomial(people, expit(logits)).T, people.T
    names = [f"Simulated {at + 1}" for at in range(count)]
    return pd.DataFrame(
        {"study": names, "tp": tp, "fp": healthy - tn, "fn": diseased - tp, "tn": tn}
    )


def pathways(count: int) -> dict[str, object]:
    points = np.linspace(0.03, 0.4, -(-(count - 2) // len(RULES))).round(3).tolist()
    found = {"No testing": "discharge", "Scan": "Scan"} | {
        f"{rule} at {fpf}": {"rule": rule, "with": {"Marker.fpf": fpf}}
        for fpf, rule in itertools.product(points, RULES)
    }
    return dict(itertools.islice(found.items(), count))


def course(cycles: int) -> dict[str, object]:
    """Thirty years, however many cycles they are cut into."""

    def state(cost: str, utility: str, **rates: str) -> dict[str, object]:
        to = {name: f"probability({rate}, 30 / {cycles})" for name, rate in rates.items()}
        return {"cost": cost, "utility": utility, "to": to}

    states = {
        "missed": state("0", "u_early", advanced="r_worsen", treated="r_found", dead="r_death"),
        "treated": state("c_care", "u_early", advanced="hr_care * r_worsen", dead="r_death"),
        "advanced": state("c_advanced", "u_advanced", dead="3 * r_death"),
    }
    for name, own in states.items():
        own["to"][name] = "rest"
    states["dead"] = {"alive": False}
    return {"cycles": cycles, "cycle_years": f"30 / {cycles}", "start_age": 55, "states": states}


def write_model(
    folder: Path, *, studies: int, draws: int, strategies: int, points: int, cycles: int
) -> Path:
    def span(low: float, high: float) -> dict[str, float]:
        return {"from": low, "to": high, "points": points}

    model = {
        "title": "A simulated model with illustrative costs",
        "settings": {
            "draws": draws,
            "prevalence_grid": span(0.005, 0.25),
            "wtp_grid": span(0, 60_000),
        },
        "evidence": {"review": {"studies": "studies.csv"}},
        "parameters": {
            "c_work_up": "gamma(mean=500, se=60)",
            "c_care": "gamma(mean=300, se=40)",
            "c_advanced": "gamma(mean=2500, se=300)",
            "u_early": "beta(mean=0.82, se=0.02)",
            "u_advanced": "beta(mean=0.6, se=0.04)",
            "r_worsen": "gamma(mean=0.08, se=0.01)",
            "r_found": "gamma(mean=0.2, se=0.03)",
            "hr_care": "lognormal(median=0.6, lower=0.48, upper=0.75)",
            "level": "gamma(mean=1e-4, se=1e-5)",
            "r_death": "level * exp(0.075 * age)",
        },
        "markov": {"course": course(cycles)},
        "cohorts": {
            "early": {"markov": "course", "start": "treated"},
            "late": {"markov": "course", "start": "missed"},
        },
        "prevalence": "beta(mean=0.05, se=0.008)",
        "tests": {
            "Marker": {"evidence": "review", "cost": 20},
            "Score": {"sensitivity": "beta(70, 30)", "specificity": "beta(160, 40)", "cost": 5},
            "Scan": {"sensitivity": "beta(92, 8)", "specificity": "beta(185, 15)", "cost": 160},
        },
        "strategies": pathways(strategies),
        "outcomes": {
            "diseased": {
                "treat": {"cohort": "early", "cost": "c_work_up"},
                "discharge": {"cohort": "late"},
            },
            "healthy": {"treat": {"cost": "c_work_up"}, "discharge": {}},
        },
        "sweeps": {"The price of a scan": {"Scan.cost": span(20, 300)}},
    }
    simulated_studies(studies).to_csv(folder / "studies.csv", index=False)
    (path := folder / "model.yaml").write_text(json.dumps(model, indent=1))  # JSON is YAML too
    return path


def whole_run(sizes: dict[str, int]) -> Usage:
    with tempfile.TemporaryDirectory() as folder:
        model = write_model(Path(folder), **sizes)
        return dxecon("run", model, "--out", f"{folder}/results", env={"DXECON_CACHE": folder})


def measure(section: Section) -> None:
    usual = {axis: sized(size, least=3) for axis, size in USUAL.items()}
    runs = {"The usual": (first := whole_run(usual))}
    for axis, size in usual.items():
        runs[f"{10 * size:,} {axis}"] = whole_run(usual | {axis: 10 * size})
    section.table(
        {
            "Size": name,
            "Seconds": used.seconds,
            "Times the usual": used.seconds / first.seconds,
            "Peak MB": used.megabytes,
        }
        for name, used in runs.items()
    )
    slowest = max(used.seconds for used in runs.values())
    many = runs[f"{10 * usual['strategies']:,} strategies"]
    section.at_most("Growth in time with the strategies", many.seconds / first.seconds, 2)
    section.at_most("Most growth in time", slowest / first.seconds, 12)
    section.at_most("Highest peak MB", max(used.megabytes for used in runs.values()), 2_000)
