"""Protects the user's files from a run: it reads them as they are, but its writes go to a private copy."""
