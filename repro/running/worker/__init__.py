"""The only part of the tool that runs beside torch: Python 3.7+, the standard library, relative imports."""
