"""Loads targets, the things that repro runs: scripts, commands, tests, bug reports and documented bugs."""
