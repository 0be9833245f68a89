"""Where builds come from: an index, conda-forge, or the user's own environments."""
