"""The part of `repro diff` that runs inside torch's process: it records operator calls, and reruns them."""
