"""What is computed: a graph of `expressions`, and the named values that a `Scope` turns into it."""
