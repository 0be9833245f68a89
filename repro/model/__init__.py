"""The words that every part shares, as frozen data: points, observations, judgements and results."""
