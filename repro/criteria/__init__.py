"""Criteria define what the bug is, and judge runs by that. Nothing here reads, writes or runs anything."""
