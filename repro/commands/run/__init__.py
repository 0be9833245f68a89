"""`repro run`. `command` is the way in, `matrix` does the running, and `rows` the judging."""
