"""Uses PyTorch's git history to rank the commits that may have caused a bug, and to patch or build them."""
