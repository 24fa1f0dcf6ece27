"""What makes a model wrong as a whole, though each part can be read."""
