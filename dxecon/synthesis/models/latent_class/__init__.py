"""Latent class models: the accuracy of tests when no reference standard can be trusted."""
