"""A run's view of the machine: it reads the user's files as they are, and none of its writes is real."""
