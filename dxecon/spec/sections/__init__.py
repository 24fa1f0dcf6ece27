"""The keys of a model, a file for each section. A key is declared here and nowhere else."""
