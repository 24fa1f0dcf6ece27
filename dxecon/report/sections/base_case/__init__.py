"""The sections that describe a model, its main results and how they were made."""
