"""Graphs, DAGs and equivalence classes."""
