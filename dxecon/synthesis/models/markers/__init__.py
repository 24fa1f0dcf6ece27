"""Markers measured in each person of one cohort, and scores made of them."""
