"""Summaries, tables and plots."""

from .summary import Summary

__all__ = ["Summary"]  # pickles of format 1 name it here
