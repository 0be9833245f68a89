"""`repro shrink`. `command` is the way in, `baseline` finds the bug, and `reducing` keeps it."""
