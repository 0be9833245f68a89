"""The worker: the process that runs the user's code, and the only part of the tool that imports torch.

It runs on each release's own Python, so it keeps to Python 3.7, the standard library and relative imports.
"""
