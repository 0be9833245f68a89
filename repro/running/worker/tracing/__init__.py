"""The two preludes behind `repro diff`: `record` and `replay`. They use whichever torch they are given."""
