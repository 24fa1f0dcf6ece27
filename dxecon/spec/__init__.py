"""What the user said: a model file or keyword arguments, checked once and held as a `ModelSpec`."""
