"""Survival curves, as the mean hazard that each gives over a span of time."""

from dxecon.decision.markov.hazards import check_curves

__all__ = ["check_curves"]
