"""Finds builds of torch, and installs each into a Python environment in the cache."""
