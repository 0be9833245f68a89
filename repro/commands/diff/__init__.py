"""`repro diff`: which operators differ between two builds."""
