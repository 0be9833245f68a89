"""`repro run`. `command` is the entry point, `matrix` runs the targets, and `rows` judges the runs."""
