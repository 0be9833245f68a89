"""Criteria for a bug that is a number: time, memory, or a value that the target prints.

`metric` reads it from a run. `levels` guesses between which builds it jumps, and `paired` confirms each jump
with new runs.
"""
