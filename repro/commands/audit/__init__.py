"""`repro audit`."""
