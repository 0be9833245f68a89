"""Decides where to run next, from only verdicts, costs and requests for runs. It keeps no state."""
