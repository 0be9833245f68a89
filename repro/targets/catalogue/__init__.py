"""Documented bugs: each a reproducer, its issue.toml and its write-up."""
