"""`repro plot`."""
