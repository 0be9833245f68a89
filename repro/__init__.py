"""Reproduce and bisect PyTorch bugs across releases."""
