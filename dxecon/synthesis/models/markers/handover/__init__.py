"""A cohort with a row a person, as evidence for a decision model."""
