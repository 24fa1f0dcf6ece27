"""Figures of a run's results. Those of fits are in the folder above."""
