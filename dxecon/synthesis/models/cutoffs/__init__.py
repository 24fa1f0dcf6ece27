"""Accuracy at every cut-off of a marker, from studies that report one cut-off or many."""
