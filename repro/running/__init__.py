"""Runs a target in a separate process with a chosen torch, and records what it did."""
