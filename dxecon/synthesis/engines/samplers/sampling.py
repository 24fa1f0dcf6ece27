"""NUTS for any model: the one adapter to PyMC and nutpie, which are imported only when needed.

A model is a module-level function of its data. It runs inside a `pm.Model`, and returns by name
the tensors whose draws are wanted:

    def _model(data, sd_prior):  # data: name -> tensor of known shape, `tensor.type.shape`
        import pymc as pm
        import pytensor.tensor as pt

        mean = variable("mean", "normal(0, 1.69)")
        sd = variable("sd", sd_prior)
        eta = mean + sd * pm.Normal("z", shape=data["y"].type.shape)
        pm.Potential("studies", data["y"] * eta - data["n"] * pt.softplus(eta))
        return {"mean": mean, "sd": sd, "eta": eta}

    posterior = sample(
        _model, {"y": y, "n": n}, settings=("uniform(0, 2)",), draws=10_000, rng=rng,
        report=lambda kept: {"sensitivity": expit(kept["mean"]), "sd": kept["sd"]},
    )
    posterior.draws["eta"]  # (draw, study), as CHAINS equal consecutive chains
    posterior.table  # what `report` made: a column for each quantity, all of them judged
    posterior.faults  # empty if the fit can be trusted

Compiling. A model's graph is kept under its function, its `settings`, and the shapes and kinds of
its data, so new data of the same shape do not build it again. All that may change from one fit to
the next therefore belongs in `data` (integer arrays serve as indices), and all that shapes the
graph in `settings`, which must be hashable: pass priors as text. The graph runs as a `tape`, so it
may use only the operations that `tape.tracing` knows. PyTensor rewrites nothing: write `softplus`
and `log1p` where digits matter, and leave to `report` what numpy can work out from the draws.

Starting. Each chain starts within `jitter` of each variable's `initval`, on its unconstrained
scale. An `initval` may be an expression of the data, and of `starts`: further data with a row for
each chain, of which the model sees one row. The density must not rest on those.

Judging. The reported quantities must meet the standards of `diagnostics`, few transitions may
diverge, and `check` may add faults of its own. A run that fails is repeated with shorter steps and
for longer. The last run is returned with its faults, for the caller to refuse or allow.
"""

import logging
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from dxecon.graph.streams import Array
from dxecon.synthesis.engines.samplers.compiling import Builder, compile_model, without_compiler
from dxecon.synthesis.engines.samplers.diagnostics import (
    MIN_ESS,
    diagnose,
    effective_sizes,
    failures,
)
from dxecon.synthesis.fit import FAILED

logger = logging.getLogger(__name__)

CHAINS = 4
MOST_DIVERGENT = 0.005  # share of draws
MOST_GROWTH = 4  # in length, from one run to the next
MOST_NUMBERS = 25_000_000  # in a repeated run's trace, of which nutpie holds several copies

Draws = Mapping[str, Array]


@dataclass(frozen=True)
class Effort:
    """How hard to try. `Effort(acceptances=(0.8,), shortest=400)` is one quick run."""

    acceptances: tuple[float, ...] = (0.85, 0.95, 0.99)  # the target of each attempt
    shortest: int = 8_000  # draws over all chains: fewer would seldom pass the diagnostics
    warm_up: int = 600  # for each chain in the first attempt, and more in later ones


@dataclass(frozen=True)
class Posterior:
    """At least the draws asked for, as CHAINS equal consecutive chains."""

    draws: Draws  # what the model returned, with draws along a new first axis
    table: pd.DataFrame  # the reported quantities
    diagnostics: pd.DataFrame  # of those that vary
    faults: tuple[str, ...]  # why the fit failed, each a clause; empty if it passed
    remedy: str  # what to try, as sentences; empty if it passed
    notes: tuple[str, ...]
    divergences: int
    attempts: int
    compile_seconds: float  # CPU time, imports included; about 0 for a model already built
    sample_seconds: float  # CPU time of every attempt, warm-up included

    def fields(self, *notes: str) -> dict[str, Any]:
        """What a `Fit` says of its sampling, with these further notes."""
        failed = (f"{FAILED}{'; '.join(self.faults)}. {self.remedy}",) * bool(self.faults)
        return {
            "sampler": "nuts",
            "chains": CHAINS,
            "diagnostics": self.diagnostics,
            "passed": not self.faults,
            "notes": (*failed, *self.notes, *notes),
        }


def sample(
    build: Builder,
    data: Mapping[str, ArrayLike],
    *,
    settings: tuple[Hashable, ...] = (),
    draws: int,
    rng: np.random.Generator,
    starts: Mapping[str, ArrayLike] | None = None,
    jitter: float = 1.0,
    report: Callable[[Draws], Draws] | None = None,
    check: Callable[[pd.DataFrame], Sequence[str]] | None = None,
    advice: str = "Try narrower priors on the SDs, or a simpler model.",
    effort: Effort | None = None,
) -> Posterior:
    """Draws from `build(data, *settings)`.

    `report` turns the draws into the quantities to judge (by default all of them); one with more
    axes becomes columns `name[0]`, `name[1]`. `check` gets their table and returns further faults.
    `advice` is what the user of this model could change if it fails.
    """
    effort = effort or Effort()
    arrays = {name: _plain(values) for name, values in data.items()}
    rows = {name: _plain(values) for name, values in (starts or {}).items()}
    chains = [
        arrays | {name: values[chain, ...] for name, values in rows.items()}
        for chain in range(CHAINS)
    ]
    layout = tuple((name, values.shape, values.dtype.name) for name, values in chains[0].items())
    began = time.process_time()
    with without_compiler():
        program = compile_model(build, settings, layout).program(chains)
        compiled = time.process_time()
        length = -(-max(draws, effort.shortest) // CHAINS)
        longest = max(length, MOST_NUMBERS // (CHAINS * program.width))
        for attempt, acceptance in enumerate(effort.acceptances, start=1):
            logger.info("Sampling %d chains of %s draws", CHAINS, f"{length:,}")
            kept, divergent = program.run(
                jitter,
                rng,
                draws=length,
                tune=effort.warm_up * attempt,
                target_accept=acceptance,
            )
            table = _columns(report(kept) if report else kept)
            diagnostics = judge(table)
            faults = [*(check(table) if check else ()), *failures(diagnostics)]
            diverged = f"{divergent:,} of {len(table):,} NUTS transitions diverged"
            if diverges := divergent > MOST_DIVERGENT * len(table):
                faults.append(diverged)
            size = effective_sizes(diagnostics).min()
            # Shorter steps cure only divergences, and a slow chain's last run would be the longest.
            hopeless = attempt > 1 and not diverges and MOST_GROWTH * size < MIN_ESS
            if not faults or hopeless or attempt == len(effort.acceptances):
                break
            logger.info("Trying again with shorter steps, as %s", "; ".join(faults))
            growth = np.clip(1.8 * MIN_ESS / max(size, 1), 1.25, MOST_GROWTH)  # with a margin
            length = min(int(length * growth), longest)
    tried = "Longer runs with shorter steps did no better. " if attempt > 1 else ""
    return Posterior(
        draws=kept,
        table=table,
        diagnostics=diagnostics,
        faults=tuple(faults),
        remedy=tried + advice if faults else "",
        notes=(f"{diverged}, so a tail may be a little short.",) * bool(divergent and not faults),
        divergences=divergent,
        attempts=attempt,
        compile_seconds=compiled - began,
        sample_seconds=time.process_time() - compiled,
    )


def judge(table: pd.DataFrame) -> pd.DataFrame:
    """The diagnostics of each column that is not one constant throughout."""
    varying = table.loc[:, (table != table.iloc[0]).any()]
    if varying.empty:
        varying = table
    chains = varying.to_numpy().T.reshape(varying.shape[1], CHAINS, -1)
    return diagnose(chains, list(varying.columns))


def _plain(values: ArrayLike) -> NDArray[Any]:
    """Signed integers stay indices; anything else is a float."""
    array = np.asarray(values)
    return np.array(array, dtype=np.int64 if array.dtype.kind in "iu" else np.float64, order="C")


def _columns(quantities: Draws) -> pd.DataFrame:
    columns = {}
    for name, values in quantities.items():
        for index in np.ndindex(values.shape[1:]):
            label = f"{name}[{','.join(map(str, index))}]" if index else name
            columns[label] = values[(slice(None), *index)]
    return pd.DataFrame(columns)
