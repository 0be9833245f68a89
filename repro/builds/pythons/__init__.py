"""Interpreters, the packages that go beside torch, and the test that an environment must pass."""
