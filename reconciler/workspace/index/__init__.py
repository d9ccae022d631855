"""A cache that lets a command parse only the feedback files that it needs."""
