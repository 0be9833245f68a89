"""Finds the operators that are less accurate than their inputs allow, and checks compiled calls."""
