"""The cache folder that holds environments: its layout, its locks and its size limit."""
