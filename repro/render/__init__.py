"""Results as terminal text, Markdown and pictures."""
