"""The frozen data types that every package shares: torch builds, records of runs, verdicts and results."""
