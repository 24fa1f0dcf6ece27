"""fit.nc: where each field of a fit is stored, and the groups of the file."""
