"""Vectors, memory, arrays as they lie, and the formula that decides every label."""
