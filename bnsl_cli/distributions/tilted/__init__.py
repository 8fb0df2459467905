"""Weak parents, which tilt a fitted distribution."""
