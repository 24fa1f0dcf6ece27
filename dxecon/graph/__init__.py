"""What is computed: one graph of expressions, the names that give them, and the numpy back end."""
