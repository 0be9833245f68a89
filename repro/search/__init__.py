"""Where to run next. It sees only verdicts, costs and requests, and keeps no state."""
