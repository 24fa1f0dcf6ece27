"""The figures of each kind of fit."""
