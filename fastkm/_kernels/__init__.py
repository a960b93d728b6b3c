"""Picks the fastest build of the kernels that this processor runs."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from ._cpu import runnable_builds

_name = os.environ.get("FASTKM_BUILD") or runnable_builds()[0]
if _name not in runnable_builds():
    raise ImportError(f"FASTKM_BUILD is {_name!r}, but this processor runs {runnable_builds()}.")

if TYPE_CHECKING:
    from . import _baseline

    active = _baseline
else:
    active = import_module(f"._{_name}", __name__)


def kernel_build() -> str:
    """Return the name of the kernel build in use, such as ``"avx2"``.

    The environment variable ``FASTKM_BUILD``, read at import, overrides the choice.
    """
    return active.__name__.rpartition("._")[2]
