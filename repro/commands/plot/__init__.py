"""`repro plot`: draws how a documented bug's error grows with the size of the problem."""
