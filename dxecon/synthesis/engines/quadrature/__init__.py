"""The likelihood of a binomial mixed model, with the study effects integrated out."""
