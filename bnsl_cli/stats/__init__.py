"""Counting, special functions and random numbers, for kernels."""
