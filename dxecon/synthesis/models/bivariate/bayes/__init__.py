"""The priors and the posterior of a mixed model, for the collapsed sampler and for NUTS."""
