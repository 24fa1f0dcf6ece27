"""Draws from a posterior, and whether they have converged.

Three samplers take any model's density, and `sampling.sample` runs any of them until it passes:
`metropolis` for a few parameters and no gradient, `hamiltonian` for a gradient written in numpy,
and `nuts` for a model written in PyMC. `conditional` draws one study's effects given the rest.
"""
