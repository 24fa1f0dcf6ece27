"""Posterior draws from a likelihood that is computed for many rows at once.

`tempering` carries particles from the prior to the posterior, and `chains` makes the draws from
them. Both use the `moves` that a fitted `mixture` of `components` proposes. Between the two,
`modes` puts back any that were lost.
"""

from dxecon.decision.calibration.sampler.sampling import (
    MAX_DIMENSIONS,
    REVISION,
    Posterior,
    sample_posterior,
)

__all__ = ["MAX_DIMENSIONS", "REVISION", "Posterior", "sample_posterior"]
