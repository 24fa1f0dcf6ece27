"""From a file with a row for each person to a checked cohort."""
