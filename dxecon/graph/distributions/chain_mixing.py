"""R-hat and effective sample sizes, after Vehtari et al. (2021), Bayesian Anal 16:667.

They are computed here because importing ArviZ takes longer than a fit.
"""

from functools import lru_cache

import numpy as np
import scipy

from dxecon.graph.streams import Array, Integers
from dxecon.special import ndtri

CHAIN, DRAW = -2, -1
MAX_RHAT = 1.01
TAILS = (0.025, 0.975)
NEAR_LAGS = 16  # chains that mix well need no more, and so no Fourier transform


def diagnose_one(chains: Array) -> tuple[float, float, float]:
    """R-hat, and the effective sizes of the bulk and of the tails."""
    split = _split(chains)
    order = split.argsort(axis=None)
    ordered = split.take(order)
    # Halving an odd chain drops its middle draw, which the quantiles still count.
    lower, upper = np.quantile(ordered if split.size == chains.size else chains, TAILS)
    with np.errstate(divide="ignore", invalid="ignore"):  # chains that never move give NaN
        tail = np.minimum(_effective_size(split <= lower), _effective_size(split <= upper))
        bulk = _normal_scores(ordered, order).reshape(split.shape)
        return _larger_rhat(ordered, order, bulk), _effective_size(bulk), tail


def rank_rhat(chains: Array) -> float:
    """R-hat alone."""
    split = _split(chains)
    order = split.argsort(axis=None)
    ordered = split.take(order)
    return _larger_rhat(ordered, order, _normal_scores(ordered, order).reshape(split.shape))


def _split(chains: Array) -> Array:
    half = chains.shape[DRAW] // 2
    return np.concatenate([chains[:, :half], chains[:, -half:]])


def _larger_rhat(ordered: Array, order: Integers, bulk: Array) -> float:
    """Of the normal scores `bulk`, and of those of the distances from the median."""
    median = (ordered[(len(order) - 1) // 2] + ordered[len(order) // 2]) / 2
    distances = abs(ordered - median)
    merged = distances.argsort(kind="stable")  # quick, as they fall and then rise
    folded = _normal_scores(distances[merged], order[merged]).reshape(bulk.shape)
    return np.maximum(_rhat(bulk), _rhat(folded))


def _normal_scores(ordered: Array, order: Integers) -> Array:
    """Normal quantiles of the ranks (equation 14); ties share their mean rank.

    The score of `ordered[i]` is put at `order[i]`.
    """
    edges = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]]))
    first, after = edges[:-1], edges[1:]
    scores = np.empty(len(order))
    scores[order] = _score_table(len(order))[first + after - 1].repeat(after - first)
    return scores


@lru_cache(maxsize=2)
def _score_table(size: int) -> Array:
    """The scores of the ranks 1, 1.5, 2 and so on."""
    return ndtri((np.arange(2, 2 * size + 1) / 2 - 3 / 8) / (size + 1 / 4))


def _variances(chains: Array) -> tuple[Array, float, float]:
    """Centred chains, the variance within them, and the estimate of the whole (equation 3)."""
    count, length = chains.shape
    means = chains.sum(axis=DRAW) / length
    centred, between = chains - means[:, None], means - means.sum() / count
    within = np.vdot(centred, centred) / (count * (length - 1))
    return centred, within, within * (1 - 1 / length) + between @ between / (count - 1)


def _rhat(chains: Array) -> float:
    _, within, whole = _variances(chains)
    return float(np.sqrt(whole / within))


def _effective_size(chains: Array) -> float:
    """Equations 10 to 13: autocorrelations summed in pairs while positive and falling."""
    centred, within, whole = _variances(chains)
    length = chains.shape[DRAW]
    for lags in (min(NEAR_LAGS, length), min(4 * NEAR_LAGS, length), length):
        rho = 1 - (within - _autocovariances(centred, lags)) / whole
        rho[0] = 1
        pairs = rho[: (lags - 1) // 2 * 2].reshape(-1, 2).sum(axis=-1)
        if (ends := np.flatnonzero(~(pairs > 0))).size:
            break
    end = ends[0] if ends.size else len(pairs) - 1
    time = 2 * np.minimum.accumulate(pairs[:end]).sum() - 1 + max(rho[2 * end], 0)
    return float(chains.size / max(time, 1 / np.log10(chains.size))) if whole > 0 else np.nan


def _autocovariances(centred: Array, lags: int) -> Array:
    """At the first lags, averaged over the chains."""
    count, length = centred.shape
    if lags < length:
        spaced = np.zeros((count, length + lags))  # so that no lag reaches the next chain
        spaced[:, :length] = centred
        return np.correlate(spaced.ravel(), spaced.ravel()[: spaced.size - lags + 1]) / centred.size
    padded = scipy.fft.next_fast_len(2 * length, real=True)
    spectrum = scipy.fft.rfft(centred, padded)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=CHAIN)
    return scipy.fft.irfft(power, padded)[:length] / length
