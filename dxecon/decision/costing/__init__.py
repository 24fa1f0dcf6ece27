"""Which costs count, and at what prices."""
