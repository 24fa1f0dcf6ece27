"""Delay to diagnosis: people live as one cohort until they are found, and then as another."""
