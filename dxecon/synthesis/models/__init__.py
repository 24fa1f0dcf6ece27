"""One folder for each family of models: its likelihood, priors and quantities."""
