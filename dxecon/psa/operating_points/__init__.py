"""The best cut-off or false positive fraction of one test, or of two together."""
