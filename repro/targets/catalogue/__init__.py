"""The catalogue of documented bugs. Each entry is a folder with reproducer.py, issue.toml and a write-up."""
