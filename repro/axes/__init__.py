"""What a search varies. A new thing to search is a new axis, and the search stays as it is."""
