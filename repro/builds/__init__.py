"""Where torch builds come from, and how they become environments."""
