"""Sensitivity analysis: sweeps, switching values, the tornado, prices and scenarios."""
