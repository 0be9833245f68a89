"""Decides which build to run next, and how often, from the verdicts so far. It keeps no state."""
