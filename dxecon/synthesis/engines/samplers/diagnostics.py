"""Whether the chains of a fit have converged."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from dxecon.graph.distributions.chain_mixing import MAX_RHAT as MAX_RHAT
from dxecon.graph.distributions.chain_mixing import diagnose_one
from dxecon.synthesis.engines.quadrature.likelihood import Array

COLUMNS = ["rhat", "ess_bulk", "ess_tail"]
MIN_ESS = 1000


def diagnose(chains: Array, names: Sequence[str]) -> pd.DataFrame:
    """A row for each parameter of `chains`, which is (parameter, chain, draw)."""
    rows = [diagnose_one(one) for one in chains]
    return pd.DataFrame(rows, index=pd.Index(names, name="parameter"), columns=COLUMNS, dtype=float)


def no_diagnostics() -> pd.DataFrame:
    return diagnose(np.empty(0), [])


def effective_sizes(diagnostics: pd.DataFrame) -> pd.Series:
    """Each parameter's smaller effective size, or 0 where it has none."""
    return diagnostics[["ess_bulk", "ess_tail"]].fillna(0).min(axis="columns")


def failures(diagnostics: pd.DataFrame) -> list[str]:
    """The worst breach of each standard, in words; empty if the chains pass."""
    rhat = diagnostics["rhat"].fillna(np.inf)
    size = effective_sizes(diagnostics)
    found = []
    if rhat.max() > MAX_RHAT:
        found.append(f"R-hat of {rhat.idxmax()} is {rhat.max():.3f}, above {MAX_RHAT}")
    if size.min() < MIN_ESS:
        found.append(
            f"the effective size of {size.idxmin()} is {size.min():.0f}, under {MIN_ESS:,}"
        )
    return found
