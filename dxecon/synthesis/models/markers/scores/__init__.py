"""Linear scores of several markers: how each kind is fitted, and how it is judged."""
