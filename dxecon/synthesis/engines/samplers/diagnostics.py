"""Whether the chains of a fit have converged."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
import pandas as pd

from dxecon.graph.distributions.chain_mixing import MAX_RHAT as MAX_RHAT
from dxecon.graph.distributions.chain_mixing import diagnose_one
from dxecon.graph.streams import Array

COLUMNS = ["rhat", "ess_bulk", "ess_tail"]
MIN_ESS = 1000
CHAINS = 4  # the fewest that Vehtari et al. (2021) recommend


def diagnose(chains: Array, names: Sequence[str]) -> pd.DataFrame:
    """A row for each parameter of `chains`, which is (parameter, chain, draw)."""
    rows = [diagnose_one(one) for one in chains]
    values = np.array(rows, float).reshape(-1, len(COLUMNS))
    return pd.DataFrame(values, pd.Index(names, name="parameter"), COLUMNS)


def diagnose_columns(table: pd.DataFrame, chains: int = CHAINS) -> pd.DataFrame:
    """A row for each column that varies, or for all if none does. Chains lie end to end."""
    values = table.to_numpy().T
    varies = (values != values[:, :1]).any(axis=-1)
    judged = varies if varies.any() else ~varies
    names = list(compress(table.columns.tolist(), judged))
    return diagnose(values[judged].reshape(len(names), chains, -1), names)


def no_diagnostics() -> pd.DataFrame:
    """The empty table of a fit that has no chains."""
    return diagnose(np.empty(0), [])


def smallest_effective_size(diagnostics: pd.DataFrame) -> float:
    """Over every parameter's bulk and tails. It is 0 if one of them has none."""
    return float(_effective_sizes(diagnostics).min())


def _effective_sizes(diagnostics: pd.DataFrame) -> Array:
    sizes = np.minimum(diagnostics["ess_bulk"].to_numpy(), diagnostics["ess_tail"].to_numpy())
    return np.where(np.isnan(sizes), 0, sizes)


def _rhats(diagnostics: pd.DataFrame) -> Array:
    rhats = diagnostics["rhat"].to_numpy()
    return np.where(np.isnan(rhats), np.inf, rhats)


def failures(diagnostics: pd.DataFrame) -> list[str]:
    """The worst breach of each standard, in words; empty if the chains pass."""
    names, rhat, size = diagnostics.index, _rhats(diagnostics), _effective_sizes(diagnostics)
    found = []
    if (rhat > MAX_RHAT).any():
        found.append(f"R-hat of {names[rhat.argmax()]} is {rhat.max():.3f}, above {MAX_RHAT}")
    if (size < MIN_ESS).any():
        found.append(
            f"the effective size of {names[size.argmin()]} is {size.min():.0f}, under {MIN_ESS:,}"
        )
    return found


def shortfall(diagnostics: pd.DataFrame) -> float:
    """How many times longer the chains should be. R-hat less 1 falls as one over the length."""
    size = smallest_effective_size(diagnostics)
    excess = _rhats(diagnostics).max() - 1
    return float(max(MIN_ESS / max(size, 1), excess / (MAX_RHAT - 1)))
