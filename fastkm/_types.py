"""Type names that the modules share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

Array: TypeAlias = "np.ndarray[Any, np.dtype[Any]]"

if TYPE_CHECKING:  # each build has a class of its own
    from ._kernels import _baseline

    Luck: TypeAlias = _baseline.Luck
else:
    Luck = Any
