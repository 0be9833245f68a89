"""The steps of each command, from targets and builds to a result document."""
