"""`repro shrink`. `command` is the entry point, `baseline` finds the bug, and `reducing` cuts the script."""
