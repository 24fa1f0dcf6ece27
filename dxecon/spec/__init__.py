"""What the user said: YAML as plain data, the records that check it, and where each part stands."""
