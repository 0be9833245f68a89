"""PyTorch's git history: suspect commits, and commits as builds."""
