"""`repro bisect`. `command` is the way in, `searching` the loop, and `answer` the way out."""
