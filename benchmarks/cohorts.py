"""Markov cohorts and the CEAC against heormodel.

The Sick-Sicker PSA has 10,000 draws. heormodel's time is scaled up from 1,000, and it is given its
inputs. The CEAC and EVPI are of 10,000 draws, 20 strategies and 201 values of willingness to pay.
Both sets of results must agree. The large cohort is 100,000 draws of 20 states over 480 cycles,
and must give the same means as the release 7993e12.

dxecon is charged for drawing the Sick-Sicker inputs, which is a fifth of its time in a profile.
Two fifths is passes over memory in the cycles, so this ratio varies with the processor. Of the CEAC
and EVPI, two fifths is following each draw from one best strategy to the next, a third is adding up
those spells by batch, for the Monte Carlo errors, and most of the rest is making the tables. Of the
large cohort, two fifths is working out and checking each cycle's probabilities, a third the
recurrence, and a sixth the sums of the trace.

All of it is numpy. A trial of the recurrence in numba saved a third of its time, but took 0.4 s to
load once compiled. That is about what the recurrence takes in a whole report of the usual size.
"""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.earlier import RELEASE, checked_out
from benchmarks.measuring import CASES, HERE, need_python, python, sized, timed
from benchmarks.section import Section
from dxecon import evaluate, load_model, read_psa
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


def large_cohort(**env: object) -> tuple[float, float, list[float]]:
    """Its seconds, peak MB and mean totals."""
    used = python("-P", HERE / "large_cohort.py", sized(100_000), env=env)
    seconds, *totals = map(float, used.printed.split())
    return seconds, used.megabytes, totals


def measure(section: Section) -> None:
    need_python("heormodel")
    warnings.filterwarnings("ignore", ".*still alive")
    jobs = {
        "Sick-Sicker PSA": (*sick_sicker(min(DRAWS, sized(1_000))), 150),
        "CEAC and EVPI": (*acceptability(), 30),
    }
    section.ratios("heormodel", jobs)
    with checked_out() as release:
        then, _, expected = large_cohort(PYTHONPATH=release)
    now, megabytes, totals = large_cohort()
    np.testing.assert_allclose(totals, expected, rtol=1e-12)
    section.text(f"The large cohort takes {now:.1f} s, and {then:.1f} s at the release {RELEASE}.")
    section.at_most("The large cohort's share of the release's time", now / then, 0.2)
    section.at_most("Its peak MB", megabytes, 1_000)
