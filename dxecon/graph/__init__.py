"""Formulas, distributions and the graph of named values. Nothing here is public."""

__all__: list[str] = []
