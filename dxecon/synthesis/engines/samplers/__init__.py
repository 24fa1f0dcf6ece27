"""Draws from a posterior, and whether they have converged."""
