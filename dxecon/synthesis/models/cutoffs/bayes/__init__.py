"""The Bayesian fit over all cut-offs: its priors, its density and its draws."""
