"""Tuning uncertain values to observed targets: one more source of correlated draws."""
