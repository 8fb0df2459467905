"""Searches that change one arc at a time."""
