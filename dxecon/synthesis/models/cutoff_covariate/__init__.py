"""Two tests at every cut-off, with the cut-off as a covariate of the quadrivariate model."""
