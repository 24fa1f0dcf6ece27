"""R-hat and effective sample sizes, after Vehtari et al. (2021), Bayesian Anal 16:667.

They are computed here because importing ArviZ takes longer than a fit.
"""

import numpy as np
import scipy

from dxecon.graph.streams import Array
from dxecon.special import ndtri

CHAIN, DRAW = -2, -1
MAX_RHAT = 1.01
TAILS = (0.025, 0.975)


def diagnose_one(chains: Array) -> tuple[float, float, float]:
    """R-hat, and the effective sizes of the bulk and of the tails."""
    split = _split(chains)
    lower, upper = np.quantile(chains, TAILS)
    with np.errstate(divide="ignore", invalid="ignore"):  # chains that never move give NaN
        tail = np.minimum(_effective_size(split <= lower), _effective_size(split <= upper))
        bulk = _normal_scores(split)
        return _larger_rhat(split, bulk), _effective_size(bulk), tail


def rank_rhat(chains: Array) -> float:
    """R-hat alone."""
    split = _split(chains)
    return _larger_rhat(split, _normal_scores(split))


def _split(chains: Array) -> Array:
    half = chains.shape[DRAW] // 2
    return np.concatenate([chains[:, :half], chains[:, -half:]])


def _larger_rhat(split: Array, bulk: Array) -> float:
    """Of the normal scores `bulk`, and of those of the distances from the median."""
    return np.maximum(_rhat(bulk), _rhat(_normal_scores(abs(split - np.median(split)))))


def _normal_scores(chains: Array) -> Array:
    """Normal quantiles of the ranks (equation 14); ties share their mean rank."""
    _, which, ties = np.unique(chains.ravel(), return_inverse=True, return_counts=True)
    ranks = ties.cumsum() - (ties - 1) / 2
    return np.asarray(ndtri((ranks - 3 / 8) / (chains.size + 1 / 4))[which].reshape(chains.shape))


def _variances(chains: Array) -> tuple[float, float]:
    """The variance within chains, and the estimate of the whole variance (equation 3)."""
    within = chains.var(axis=DRAW, ddof=1).mean()
    return within, within * (1 - 1 / chains.shape[DRAW]) + chains.mean(axis=DRAW).var(ddof=1)


def _rhat(chains: Array) -> float:
    within, whole = _variances(chains)
    return float(np.sqrt(whole / within))


def _effective_size(chains: Array) -> float:
    """Equations 10 to 13: autocorrelations summed in pairs while positive and falling."""
    length = chains.shape[DRAW]
    padded = scipy.fft.next_fast_len(2 * length, real=True)
    spectrum = scipy.fft.rfft(chains - chains.mean(axis=DRAW, keepdims=True), padded)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=CHAIN)
    within, whole = _variances(chains)
    rho = 1 - (within - scipy.fft.irfft(power, padded)[:length] / length) / whole
    rho[0] = 1
    pairs = rho[: (length - 1) // 2 * 2].reshape(-1, 2).sum(axis=-1)
    end = np.append(np.flatnonzero(~(pairs > 0)), len(pairs) - 1)[0]
    time = 2 * np.minimum.accumulate(pairs[:end]).sum() - 1 + max(rho[2 * end], 0)
    return float(chains.size / max(time, 1 / np.log10(chains.size))) if whole > 0 else np.nan
