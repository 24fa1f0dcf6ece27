"""Maximum likelihood: a model brings its likelihood and its starts, and the rest is here.

``search`` finds one maximum and judges it, ``newton`` finds thousands at once, and ``intervals``
turns a maximum into limits and draws. ``mixed_model``, ``restrictions``, ``bootstrap`` and ``pql``
apply them to the binomial mixed models, of which the bivariate model is the simplest.
"""
