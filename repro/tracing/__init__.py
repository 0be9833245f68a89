"""Finds the operators whose results differ between two builds of torch, for `repro diff`.

The part that imports torch is in `running/worker/tracing/`.
"""
