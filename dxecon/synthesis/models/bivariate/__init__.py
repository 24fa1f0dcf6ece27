"""The bivariate model, and its extensions to covariates and to several tests.

The bivariate likelihood is `log_likelihood` in ``engines/quadrature/likelihood.py``, because the
model of two tests at several cut-offs uses it too.
"""
