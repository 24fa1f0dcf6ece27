"""Hamiltonian Monte Carlo on a PyMC model's tape, for a posterior that lies along a curved ridge.

NUTS ends a path when most coordinates have turned back, which is long before the few that follow
the ridge have crossed it, and it then takes a point from part way along. Paths of a set length
that are taken to their ends give about twice the effective draws for each gradient.
"""

import numpy as np

from dxecon.graph.streams import Array
from dxecon.synthesis.engines.samplers.compiling import Program
from dxecon.synthesis.engines.samplers.hamiltonian import CHAINS, LONGEST, Hamiltonian
from dxecon.synthesis.engines.samplers.nuts import MOST_NUMBERS, Nuts
from dxecon.synthesis.engines.samplers.sampling import Draws

REACH = 5.0
ACCEPTANCE = 0.85
MOST_DIVERGENT = Nuts.divergence_limits[1]
FIRST_SD = 0.3  # a guess for the leading coordinates, until the warm-up has learnt theirs


def fits_in_memory(program: Program, draws: int) -> bool:
    """Whether its longest run is small enough, as every coordinate of each draw is held."""
    return max(draws, CHAINS * LONGEST) * program.width <= MOST_NUMBERS


def long_paths(program: Program, *, leading: int, jitter: float) -> Hamiltonian:
    """A `Sampler` that makes one attempt, and fails if more paths diverge than NUTS allows.

    The metric is dense in the first `leading` coordinates. Chains begin within `jitter` of the
    program's starts.
    """
    from dxecon.synthesis.engines.tape.replay import packed, replayed

    block = packed(program.tape)

    def target(positions: Array, _: bool) -> tuple[Array, Array]:
        results = replayed(block, positions.T).T
        return results[-1], results[:-1]

    def start(chains: int, rng: np.random.Generator) -> tuple[Array, Array]:
        centres = np.transpose(program.starts)[:, np.arange(chains) % len(program.starts)]
        return centres + rng.uniform(-jitter, jitter, centres.shape), np.full(leading, FIRST_SD)

    def named(positions: Array) -> Draws:
        return program.named([replayed(block, positions.T, program.width)])

    sampler = Hamiltonian(target, start, named, [ACCEPTANCE], reach=REACH, keep_all=True)
    sampler.divergence_limits = (MOST_DIVERGENT, MOST_DIVERGENT)
    return sampler
