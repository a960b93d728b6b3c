"""Choosing K: the curve J(K), the verdict on its elbow, and the other criteria."""
