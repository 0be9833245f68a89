"""A bug that is a number: time, memory, or one that the target prints.

`metric` reads it off a run. `levels` guesses where it steps, and only a `duel` of new runs can confirm that.
"""
