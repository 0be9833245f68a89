"""The startup hooks behind `repro diff`: `record` and `replay`. They use whichever torch they are given."""
