"""The bivariate model, and its extensions to covariates and to several tests."""
