"""Patched operators."""
