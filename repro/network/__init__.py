"""Connects to servers with the same proxy, certificates and other settings as the user's pip and uv."""
