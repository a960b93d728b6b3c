"""Where pickles of format 1 look for their class."""

from ._api.sweep_result import SweepResult

__all__ = ["SweepResult"]
