"""Picks the fastest build of the kernels that this processor runs."""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from . import _cpu


def runnable_builds() -> list[str]:
    """The builds that were compiled and that this processor runs, fastest first."""
    return [name for name in _cpu.runnable_builds() if find_spec(f".targets.{name}", __name__)]


_name = os.environ.get("FASTKM_BUILD") or runnable_builds()[0]
if _name not in runnable_builds():
    raise ImportError(f"FASTKM_BUILD is {_name!r}, but only {runnable_builds()} run here.")

if TYPE_CHECKING:
    from .targets import baseline

    active = baseline
else:
    active = import_module(f".targets.{_name}", __name__)


def kernel_build() -> str:
    """Return the name of the kernel build in use, such as ``"avx2"``.

    The environment variable ``FASTKM_BUILD``, read at import, overrides the choice.

    Examples
    --------
    >>> kernel_build() in ("avx512vnni", "avx512", "avx2vnni", "avx2", "dotprod", "baseline")
    True
    """
    return active.__name__.rpartition(".")[2]
