"""Finds operators that are less accurate than their inputs allow, and wrong results of `torch.compile`."""
