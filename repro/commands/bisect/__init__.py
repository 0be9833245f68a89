"""`repro bisect`. `command` is the entry point, `search` runs the search, and `answer` makes the result."""
