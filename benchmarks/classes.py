"""Model 4 against JAGS.

The data are 29 studies of Xpert and culture (Kohli et al. 2018), under the priors of Menten and
Lesaffre. Each time is scaled to 5,000 effective draws of the slowest mean, SD or correlation.
dxecon makes 10,000 draws, is charged for its warm-up and diagnostics, and has the mean of three
seeds. JAGS's adaptation and burn-in count as setting up.
"""

import statistics
import time
from functools import partial

import numpy as np

from benchmarks.measuring import Rate, jags, need_r, peak_megabytes, shared, sized, timed
from benchmarks.section import Section
from dxecon.synthesis.engines.tape.replay import packed, replayed
from dxecon.synthesis.models.latent_class.bayes.problem import LONG, BayesianProblem
from dxecon.synthesis.models.latent_class.data import LatentClassData, read
from dxecon.synthesis.models.latent_class.options import LatentClassOptions, design_of

OPTIONS = LatentClassOptions(paper_priors=True)


def set_up(data: LatentClassData) -> tuple[BayesianProblem, float]:
    """The problem, and the CPU seconds that it takes to make its sampler."""
    problem = BayesianProblem(data, design_of(data.tests, OPTIONS), OPTIONS)
    problem.inputs()  # finds the modes, which is no part of compiling
    began = time.process_time()
    program = problem.sampler(LONG).program
    replayed(packed(program.tape), np.array(program.starts))
    return problem, time.process_time() - began


def measure(section: Section) -> None:
    need_r("rjags")
    data = read(shared("patterns/xpert_tb_meningitis.csv"), OPTIONS)
    problem, compiling = set_up(data)
    seeds = range(1, 1 + sized(3))
    runs = [timed(partial(problem.sample, np.random.default_rng(seed), LONG)) for seed in seeds]
    assert not any(run.faults for _, run in runs)
    seconds = statistics.mean(seconds for seconds, _ in runs)
    sizes = sum(run.diagnostics["ess_bulk"] for _, run in runs) / len(runs)
    other = LatentClassData(data.table.assign(count=data.table["count"] + 1), data.tests)
    counts = data.table.pivot_table("count", "study", list(data.tests), fill_value=0)
    patterns = counts.reindex(columns=[(1, 1), (1, 0), (0, 1), (0, 0)], fill_value=0)
    patterns.columns = ["11", "10", "01", "00"]
    section.samplers(
        Rate("dxecon", seconds, sizes, compiling),
        [one.rate for one in jags("classes.R", patterns, sized(5_000, least=100))],
        most_share=0.1,
    )
    section.at_most("Peak MB", peak_megabytes(), 2_000)
    section.at_most("Seconds of setting up for new counts", set_up(other)[1], 1)
