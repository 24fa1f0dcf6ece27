"""Tests, their dependence and the pathways through them, as cost and QALYs for each strategy."""

from dxecon.decision.model import Model
from dxecon.decision.testing.combination import (
    combine_tests,
    pattern_probabilities,
    simulate_results,
)
from dxecon.decision.testing.repeated_screen import repeated_screen

__all__ = ["Model", "combine_tests", "pattern_probabilities", "repeated_screen", "simulate_results"]
