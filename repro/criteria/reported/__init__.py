"""Criteria for what a bug report says goes wrong.

`checking` makes one for each of the report's claims, and `confirming` chooses the one that runs support best.
"""
