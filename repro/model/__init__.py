"""The frozen data types that every package shares: points, observations, judgements and results."""
