"""Finds Python interpreters, installs other packages with torch, and smoke-tests new environments."""
