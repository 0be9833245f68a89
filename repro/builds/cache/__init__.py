"""The folder that holds environments: its layout, its locks and its limit."""
