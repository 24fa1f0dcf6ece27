"""Users' tables of studies and of paired results, read and checked once."""
