"""The search for a screening programme's best ages, and its cut-offs with them."""
