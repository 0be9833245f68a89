"""Criteria for a bug that is a number: time, memory, or a value that the target prints.

`metric` reads it from a run. `levels` guesses where it steps, and `paired` confirms that with new runs.
"""
