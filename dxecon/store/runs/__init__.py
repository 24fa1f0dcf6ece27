"""run.nc: a whole run in one file, and the migration of earlier formats."""
