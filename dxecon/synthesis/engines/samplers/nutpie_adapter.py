"""The only calls to nutpie, which is imported when first needed.

Its public door for other code calls Python at each step, one chain at a time. So this fills in
`CompiledPyMCModel`, which calls machine code but which nutpie does not publish. Hence the upper
bound on its version in pyproject.toml: raise that only when `pytest -m versions` passes.
"""

import logging
import time
from contextlib import suppress
from dataclasses import fields
from functools import partial
from typing import Any

import numpy as np

from dxecon.errors import FitError
from dxecon.graph.streams import Array
from dxecon.synthesis.engines.samplers.compiling import Program
from dxecon.synthesis.engines.samplers.sampling import Run

logger = logging.getLogger(__name__)

PROGRESS_SECONDS = 30


def run_chains(
    program: Program, rng: np.random.Generator, *, jitter: float, **settings: float
) -> Run:
    """Run a chain from within `jitter` of each start. `settings` are those of `nutpie.sample`."""
    chains: list[Any] = []
    try:
        # nutpie does not tell chains apart when it asks for a start, so each runs by itself.
        for start in program.starts:
            chains.append(
                _start(program, start, jitter, seed=int(rng.integers(1, 2**31)), **settings)
            )
        began, runs, divergences = time.monotonic(), [], 0
        while chains:
            trace = _wait(chains[0], began)
            runs.append(trace["posterior"]["kept"].to_numpy()[0])
            divergences += int(trace["sample_stats"]["diverging"].sum())
            chains.pop(0)
    finally:
        for chain in chains:
            with suppress(RuntimeError, ValueError):  # a chain that failed has stopped already
                chain.cancel()
    return Run(program.named(runs), divergences)


def _start(program: Program, start: Array, jitter: float, **settings: float) -> Any:
    import nutpie
    from nutpie.compile_pymc import CompiledPyMCModel

    from dxecon.synthesis.engines.tape import replay

    needed = {
        "compiled_logp_func": replay.density,
        "compiled_expand_func": replay.kept,
        "user_data": replay.packed(program.tape),
        "initial_point_func": partial(_near, start, jitter),
        "_n_dim": len(start),
        "n_expanded": program.width,
        "shape_info": (["kept"], [slice(program.width)], [(program.width,)]),
        "_coords": {},
    }
    blank = dict.fromkeys(field.name for field in fields(CompiledPyMCModel))
    return nutpie.sample(
        CompiledPyMCModel(**blank | needed),
        chains=1,
        save_warmup=False,
        progress_bar=False,
        blocking=False,  # a blocking run would turn Ctrl-C into a short trace
        **settings,
    )


def _near(point: Array, jitter: float, seed: int) -> Array:
    return point + np.random.default_rng(seed).uniform(-jitter, jitter, point.shape)


def _wait(chain: Any, began: float) -> Any:
    while True:
        try:
            return chain.wait(timeout=PROGRESS_SECONDS)
        except TimeoutError:
            logger.info("Still sampling after %.0f s", time.monotonic() - began)
        except RuntimeError as error:
            raise FitError(
                f"NUTS could not run ({str(error).strip().splitlines()[0]}). Check that the "
                "priors allow values at which the data are possible."
            ) from error
