"""Reaching indexes and wheels, with the user's settings, retries and ranged reads."""
