"""The base case: net benefit, the frontier, the CEAC, accuracy and the breakdown."""
