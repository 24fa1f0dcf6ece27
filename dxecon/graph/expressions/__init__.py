"""The graph itself: its `nodes`, `substitution` in them, and `rows`, the numpy back end."""
