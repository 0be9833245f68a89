"""What can be run: catalogue entries, scripts, tests and bug reports."""
