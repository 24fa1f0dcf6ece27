"""A PSA made by other software, read from its tables."""
