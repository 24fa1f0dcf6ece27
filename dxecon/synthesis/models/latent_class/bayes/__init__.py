"""The Bayesian fit of latent classes: its priors, its PyMC model and its draws."""
