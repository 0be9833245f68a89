"""Finds the operators that differ between two builds. `running/worker/tracing/` runs beside torch."""
