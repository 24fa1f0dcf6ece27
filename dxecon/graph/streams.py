"""Random streams by name, and the Monte Carlo error of what is made from them."""

import hashlib
import math
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from dxecon.formulas.operations import Array as Array

Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]
Z = NormalDist().inv_cdf(0.975)  # standard errors to a 95% limit; scipy is slow to import


def stream(seed: int, name: str) -> np.random.Generator:
    """The generator of one uncertain input, which no other input's presence can change."""
    digest = hashlib.sha256(f"{seed}:{name}".encode()).digest()
    return np.random.Generator(np.random.PCG64(int.from_bytes(digest)))


def uniforms(generator: np.random.Generator, shape: int | tuple[int, ...]) -> Array:
    """Uniform draws strictly between 0 and 1, so that every quantile of them is finite."""
    return (generator.integers(2**52, size=shape) + 0.5) / 2**52


def monte_carlo_error(draws: NDArray[np.floating] | NDArray[np.bool_]) -> Array:
    """The standard error of the mean along the last axis, by batch means.

    Batches of about sqrt(n) consecutive draws are nearly independent even when the draws come
    from a Markov chain (Jones et al. 2006, JASA 101:1537). One draw has no error to give: NaN.
    """
    return error_of_batches(batch_means(draws))


def batch_means(draws: NDArray[np.floating] | NDArray[np.bool_]) -> Array:
    count = draws.shape[-1]
    size = math.isqrt(count)
    return draws[..., : count - count % size].reshape(*draws.shape[:-1], -1, size).mean(axis=-1)


def error_of_batches(batches: Array) -> Array:
    count = batches.shape[-1]
    if count < 2:
        return np.full(batches.shape[:-1], np.nan)
    # Measured from the first batch, a constant has an error of exactly zero.
    gaps = batches - batches[..., :1].astype(float)
    gaps -= gaps.mean(axis=-1, keepdims=True)
    return np.sqrt(np.vecdot(gaps, gaps) / (count * (count - 1)))
