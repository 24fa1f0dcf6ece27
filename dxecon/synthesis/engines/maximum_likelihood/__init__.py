"""The likelihood search that every model shares."""
