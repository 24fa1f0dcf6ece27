"""Screening programmes: rounds of a pathway, while people go through a Markov model."""
