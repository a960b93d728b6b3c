"""Kernels that serve one algorithm each."""
