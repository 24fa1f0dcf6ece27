"""Inputs kept in a sheet, a row for each: `rows` reads them, and `placing` puts them in a model."""
