"""Priors: reading them, choosing each parameter's, and giving them to PyMC."""
