"""The public functions and their results; the commands call these."""
