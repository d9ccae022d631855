"""Revises existing entries and the names that they use: edit, remove and rename."""
