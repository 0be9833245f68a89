"""The proxy, the certificates and the other settings by which the user's pip and uv reach a server."""
