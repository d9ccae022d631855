"""The files under queues/."""
