"""`repro writeup`."""
