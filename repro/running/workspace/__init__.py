"""A run's view of the user's folders: it reads them as they are, and its writes there stay private."""
