"""The sections that vary a model: sensitivity analyses, the search and further research."""
