"""The catalogue: one folder for each documented bug."""
