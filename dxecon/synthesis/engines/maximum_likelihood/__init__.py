"""Maximum likelihood: a model brings its likelihood and its starts, and the rest is here.

``search`` finds one maximum from a gradient, and judges it. ``newton`` finds thousands at once
where the Hessian is cheap. ``intervals`` turns a maximum into limits and draws.

``mixed_model``, ``restrictions``, ``bootstrap`` and ``pql`` apply them to the binomial mixed
models, of which the bivariate model is the simplest.
"""
