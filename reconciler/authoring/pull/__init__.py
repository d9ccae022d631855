"""Brings what was changed in a service into the entries."""
