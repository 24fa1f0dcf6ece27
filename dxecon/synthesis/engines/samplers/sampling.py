"""The one loop that every sampler runs in: run, diagnose, and try again while that may help."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

from dxecon.graph.streams import Array
from dxecon.synthesis.engines.samplers.diagnostics import diagnose_columns, failures
from dxecon.synthesis.engines.verdict import Verdict, verdict

Draws = Mapping[str, Array]  # each array's first axis holds equal chains, end to end


class Run(NamedTuple):
    """One run of a sampler: its draws, how many diverged, and any faults that only it can see."""

    draws: Draws
    divergences: int = 0
    faults: tuple[str, ...] = ()


@dataclass(frozen=True)
class Posterior:
    """The last run of a sampler, with the verdict on it."""

    sampler: str
    chains: int  # among the draws asked for: 1 if those cannot be shared equally
    draws: Draws  # at least as many as were asked for
    table: pd.DataFrame  # the reported quantities
    diagnostics: pd.DataFrame  # of those that vary
    faults: tuple[str, ...] = ()  # why the run failed, each a clause
    diverged: bool = False  # whether too many divergences are among them
    notes: tuple[str, ...] = ()
    advice: str = ""  # what to try if there are faults, as sentences

    def verdict(self, *notes: str) -> Verdict:
        """What a `Fit` says of its sampling, with the model's own `notes` last."""
        found = verdict(self.faults, (*self.notes, *notes), self.advice)
        return found | {
            "sampler": self.sampler,
            "chains": self.chains,
            "diagnostics": self.diagnostics,
        }


class Sampler(Protocol):
    """A way to draw from one density. It learns as it runs, so each serves one call of `sample`."""

    name: str
    chains: int
    # Shares of transitions that diverge: above the first a fit has a note, above the second fails.
    divergence_limits: tuple[float, float]

    def run(self, draws: int, rng: np.random.Generator) -> Run:
        """Make at least `draws` draws."""

    def revise(self, failed: Posterior) -> bool:
        """Prepare a better run than the last, or return False if none is worth making."""


def sample(
    sampler: Sampler,
    *,
    draws: int,
    rng: np.random.Generator,
    report: Callable[[Draws], Draws] = dict,
    check: Callable[[pd.DataFrame], Sequence[str]] = lambda table: (),
    advice: str = "Try narrower priors on the SDs, or a simpler model.",
) -> Posterior:
    """Run a sampler until its chains meet the standards of `diagnostics`, or it gives up.

    Parameters
    ----------
    sampler
        An `IndependenceMetropolis`, a `Hamiltonian` or a `Nuts`, which holds the density.
    draws
        The fewest draws wanted.
    rng
        The source of every random number.
    report
        From the draws to the quantities to judge. One with more axes becomes the columns
        ``name[0]``, ``name[1]``. Default: everything drawn.
    check
        From the table of those quantities to any further faults.
    advice
        What the user of this model could change if it fails.

    Returns
    -------
    Posterior
        The last run with its faults, for the caller to refuse or allow.
    """
    noted, failing = sampler.divergence_limits
    for attempt in count():
        run = sampler.run(draws, rng)
        table = _columns(report(run.draws))
        diagnostics = diagnose_columns(table, sampler.chains)
        faults, notes = [*check(table), *failures(diagnostics), *run.faults], []
        divergences = f"{run.divergences:,} of {len(table):,} transitions of the sampler diverged"
        if diverged := run.divergences > failing * len(table):
            faults.append(divergences)
        if not faults and run.divergences > noted * len(table):
            notes.append(f"{divergences}, so a tail may be a little short.")
        posterior = Posterior(
            sampler.name,
            sampler.chains if draws % sampler.chains == 0 else 1,
            run.draws,
            table,
            diagnostics,
            tuple(faults),
            diverged,
            tuple(notes),
            f"Longer runs with shorter steps did no better. {advice}" if attempt else advice,
        )
        if not faults or not sampler.revise(posterior):
            break
    return posterior


def _columns(quantities: Draws) -> pd.DataFrame:
    columns = {}
    for name, values in quantities.items():
        for index in np.ndindex(values.shape[1:]):
            label = f"{name}[{','.join(map(str, index))}]" if index else name
            columns[label] = values[:, *index]
    return pd.DataFrame(columns)
