"""Criteria from claims. `checking` makes one for each claim, and `confirming` chooses among them."""
