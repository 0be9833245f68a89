"""Verdicts and the search. Pure: nothing here reads, writes or runs anything."""
