"""The best cut-offs of markers in a cohort, and how far choosing them there flatters them."""
