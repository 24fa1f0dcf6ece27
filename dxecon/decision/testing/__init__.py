"""Tests: their results, their operating points and the dependence between them."""
