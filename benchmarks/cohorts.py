"""Markov cohorts and the CEAC against heormodel.

The Sick-Sicker PSA has 10,000 draws. heormodel's time is scaled up from 1,000, and it is given its
inputs. The CEAC and EVPI are of 10,000 draws, 20 strategies and 201 values of willingness to pay.
Both sets of results must agree. The large cohort is 100,000 draws of 20 states over 480 cycles.

dxecon is charged for drawing the Sick-Sicker inputs. In a profile, scipy's gamma and beta quantiles
take two fifths of its time, and they stay exact so that a changed distribution keeps each draw's
rank. The rest is passes over memory in the cycles, so this ratio varies with the processor.
"""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.measuring import CASES, need_python, peak_megabytes, sized, timed
from benchmarks.section import Section
from dxecon import Model, evaluate, load_model, read_psa
from dxecon.psa import PSA

DRAWS = 10_000


def matrices(p: pd.Series, strategy: str) -> Any:
    from heormodel.models import CohortSpec

    on_a, on_b = strategy in ("A", "AB"), strategy in ("B", "AB")
    die = 1 - np.exp(-p["r_death"] * np.array([1, p["hr_sick"], p["hr_sicker"]]))
    rates = [p["r_fall_sick"], p["r_recover"], p["r_worsen"] * p["hr_b"] ** on_b]
    moves = np.zeros((4, 4))
    moves[[0, 1, 1], [1, 0, 2]] = (1 - die[[0, 1, 1]]) * (1 - np.exp(-np.array(rates)))
    moves[:3, 3] = die
    moves += np.diag(1 - moves.sum(axis=1))
    drugs = on_a * p["c_a"] + on_b * p["c_b"]
    costs = [p["c_healthy"], p["c_sick"] + drugs, p["c_sicker"] + drugs, 0]
    utilities = [p["u_healthy"], p["u_sick_on_a" if on_a else "u_sick"], p["u_sicker"], 0]
    return CohortSpec(moves, np.array(costs), np.array(utilities))


def sick_sicker(peer_draws: int) -> tuple[float, float]:
    from heormodel.models import MarkovModel
    from heormodel.run import run_psa

    model = load_model(CASES / "sick_sicker" / "model.yaml")
    run = evaluate(model)
    peer = MarkovModel(
        states=("H", "S1", "S2", "D"),
        interventions=run.strategies,
        transitions_and_rewards=matrices,
        n_cycles=75,
        cycle_correction="half_cycle",
    )
    draws = run.draws.filter(regex=r"^\w+$").head(peer_draws).rename_axis("iteration")
    ours = theirs = np.inf
    for _ in range(sized(7)):  # in turn, so that a change in the machine's speed falls on both
        ours = min(ours, timed(lambda: evaluate(model))[0])
        seconds, found = timed(lambda: run_psa(peer, draws, sequential=True, progress=False))
        theirs = min(theirs, seconds)
    costs = found.outcomes.costs_wide()[list(run.strategies)]
    np.testing.assert_allclose(costs, run.draws.filter(like="cost.").iloc[:peer_draws, -4:])
    return ours, theirs * DRAWS / peer_draws


def acceptability() -> tuple[float, float]:
    from heormodel.cea import ceac
    from heormodel.models import Outcomes
    from heormodel.voi import evpi

    generator, names = np.random.default_rng(1), [f"S{at}" for at in range(20)]
    steps, grid = np.arange(20), np.linspace(0, 100_000, 201)
    cost = pd.DataFrame(generator.normal(1_000 * steps, 1_500, (DRAWS, 20)), columns=names)
    qalys = pd.DataFrame(generator.normal(0.2 * steps**0.5, 0.1, (DRAWS, 20)), columns=names)
    psa = read_psa(pd.concat([cost.add_prefix("cost."), qalys.add_prefix("qalys.")], axis=1))

    def both() -> Any:
        fresh = PSA(replace(psa.simulation, wtp_grid=list(grid)))
        return fresh.ceac(), fresh.evpi()

    outcomes = Outcomes.from_wide(cost, qalys)
    ours, (curves, values) = timed(both, 5)
    theirs, (peer_curves, peer_values) = timed(
        lambda: (ceac(outcomes, grid), evpi(outcomes, grid)), sized(5)
    )
    np.testing.assert_allclose(curves.table["probability_best"], np.ravel(peer_curves[names]))
    np.testing.assert_allclose(values.table["evpi"], peer_values, atol=1e-8)
    return ours, theirs


def large_cohort() -> float:
    states: dict[str, Any] = {
        f"s{at}": {
            "cost": f"gamma(mean={200 + 50 * at}, se=40)",
            "utility": f"beta({90 - 3 * at}, {10 + 3 * at})",
            "to": {
                "dead": f"death * {1 + at / 5}",
                **({f"s{at + 1}": "beta(20, 980)"} if at < 18 else {}),
                f"s{at}": "rest",
            },
        }
        for at in range(19)
    }
    model = Model(
        parameters={"level": "gamma(mean=1e-5, se=1e-6)", "death": "level * exp(0.08 * age)"},
        markov={
            "course": {
                **{"cycles": 480, "cycle_years": "1 / 12", "start_age": 55},
                "states": states | {"dead": {"alive": False}},
            }
        },
        cohorts={"all": {"markov": "course", "start": "s0"}},
        states={"person": 1},
        strategies={"Care": "care"},
        outcomes={"person": {"care": {"cohort": "all"}}},
    )
    return timed(lambda: evaluate(model, draws=sized(100_000)))[0]


def measure(section: Section) -> None:
    need_python("heormodel")
    warnings.filterwarnings("ignore", ".*still alive")
    jobs = {
        "Sick-Sicker PSA": (*sick_sicker(min(DRAWS, sized(1_000))), 50),
        "CEAC and EVPI": (*acceptability(), 10),
    }
    section.ratios("heormodel", jobs)
    section.text(f"The large cohort takes {large_cohort():.0f} s.")
    section.at_most("Peak MB, with the large cohort", peak_megabytes(), 1_000)
