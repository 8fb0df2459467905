"""Searches over orderings of the variables."""
