"""`repro vary`: which setting changes the result, on one build."""
