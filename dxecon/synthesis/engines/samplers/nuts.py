"""The No-U-Turn sampler (Hoffman and Gelman 2014, JMLR 15:1593), for a model written in PyMC.

A model is a module-level function of its data. It runs inside a `pm.Model`, and returns by name
the tensors whose draws are wanted. Its graph runs as a `tape`, so it may use only the operations
that `tape.tracing` knows. PyTensor rewrites nothing: write `softplus` and `log1p` where digits
matter, and leave to `sample`'s `report` what numpy can work out from the draws.
"""

import logging
import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dxecon.synthesis.engines.samplers.compiling import Builder, compile_model, without_compiler
from dxecon.synthesis.engines.samplers.diagnostics import CHAINS, MIN_ESS, smallest_effective_size
from dxecon.synthesis.engines.samplers.nutpie_adapter import run_chains
from dxecon.synthesis.engines.samplers.sampling import Posterior, Run

logger = logging.getLogger(__name__)

MOST_GROWTH = 4  # in length, from one run to the next
MOST_NUMBERS = 25_000_000  # in a repeated run's trace, of which nutpie holds several copies


@dataclass(frozen=True)
class Effort:
    """How hard to try. `Effort(acceptances=(0.8,), shortest=400)` is one quick run."""

    acceptances: tuple[float, ...] = (0.85, 0.95, 0.99)  # the target of each attempt
    shortest: int = 8_000  # draws over all chains: fewer would seldom pass the diagnostics
    warm_up: int = 600  # for each chain in the first attempt, and more in later ones


class Nuts:
    """A `Sampler` for `build(data, *settings)`. A failed run is repeated with shorter steps.

    Parameters
    ----------
    build
        The model. Its graph is built once for its settings and the shapes and kinds of its data.
    data
        All that may change from one fit to the next. Integer arrays serve as indices.
    settings
        All that shapes the graph. They must be hashable, so pass priors as text.
    starts
        Further data with a row for each chain, of which the model sees one row. An `initval` may
        rest on them, but the density must not.
    jitter
        How far from each `initval` a chain may start, on the unconstrained scale.
    effort
        The length and the step size of each attempt.

    Examples
    --------
    >>> def model(data, sd_prior):
    ...     mean, sd = variable("mean", "normal(0, 1.69)"), variable("sd", sd_prior)
    ...     eta = mean + sd * pm.Normal("z", shape=data["y"].type.shape)
    ...     pm.Potential("studies", data["y"] * eta - data["n"] * pt.softplus(eta))
    ...     return {"mean": mean, "sd": sd}
    >>> sampler = Nuts(model, {"y": y, "n": n}, settings=("uniform(0, 2)",))
    >>> sample(sampler, draws=10_000, rng=rng).table
    """

    name, chains, divergence_limits = "nuts", CHAINS, (0.0, 0.005)

    def __init__(
        self,
        build: Builder,
        data: Mapping[str, ArrayLike],
        *,
        settings: tuple[Hashable, ...] = (),
        starts: Mapping[str, ArrayLike] | None = None,
        jitter: float = 1.0,
        effort: Effort | None = None,
    ) -> None:
        arrays = {name: _plain(values) for name, values in data.items()}
        rows = {name: _plain(values) for name, values in (starts or {}).items()}
        each = [arrays | {name: rows[name][chain, ...] for name in rows} for chain in range(CHAINS)]
        layout = tuple((name, values.shape, values.dtype.name) for name, values in each[0].items())
        with without_compiler():
            self.program = compile_model(build, settings, layout).program(each)
        self._jitter, self._effort = jitter, effort or Effort()
        self._attempt, self._length = 1, math.ceil(self._effort.shortest / CHAINS)

    def run(self, draws: int, rng: np.random.Generator) -> Run:
        """Warm up new chains, and make at least `draws` draws."""
        self._length = max(self._length, math.ceil(draws / CHAINS))
        logger.info("Sampling %d chains of %s draws", CHAINS, f"{self._length:,}")
        with without_compiler():
            return run_chains(
                self.program,
                rng,
                jitter=self._jitter,
                draws=self._length,
                tune=self._effort.warm_up * self._attempt,
                target_accept=self._effort.acceptances[self._attempt - 1],
            )

    def revise(self, failed: Posterior) -> bool:
        """Shorten the steps, and lengthen the chains by what their effective size lacks."""
        size = smallest_effective_size(failed.diagnostics)
        # Shorter steps cure only divergences, and a slow chain's last run would be the longest.
        hopeless = self._attempt > 1 and not failed.diverged and MOST_GROWTH * size < MIN_ESS
        if hopeless or self._attempt == len(self._effort.acceptances):
            return False
        logger.info("Trying again with shorter steps, as %s", "; ".join(failed.faults))
        growth = np.clip(1.8 * MIN_ESS / max(size, 1), 1.25, MOST_GROWTH)  # with a margin
        longest = max(self._length, MOST_NUMBERS // (CHAINS * self.program.width))
        self._attempt, self._length = self._attempt + 1, min(int(self._length * growth), longest)
        return True


def _plain(values: ArrayLike) -> NDArray[np.int64 | np.float64]:
    """Integers stay indices; anything else is a float."""
    array = np.asarray(values)
    return np.array(array, dtype=np.int64 if array.dtype.kind in "iu" else np.float64, order="C")
