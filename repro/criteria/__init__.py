"""Criteria: the rules that say whether a run has the bug. Nothing here reads, writes or runs anything."""
