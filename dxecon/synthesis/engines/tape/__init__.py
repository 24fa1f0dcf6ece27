"""A PyMC model's density and its gradient, with no machine code made for that model.

PyTensor takes a minute or two to compile each model, and most of ours then sample in seconds.
So `tracing` writes the graph down as a list of scalar steps, `recording` keeps that list short,
and `replay` runs any such list: forwards for the density, and backwards for the gradient
(Griewank and Walther 2008, Evaluating Derivatives, chapter 3). numba compiles `replay` once and
keeps it on disk.
"""

from typing import Any

Tensor = Any  # a variable of PyTensor, which has no types to check
