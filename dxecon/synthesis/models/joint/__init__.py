"""Models of tests done in the same people, each of which draws the chance of every pattern."""
