"""Type names that the modules share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

Array: TypeAlias = "np.ndarray[Any, np.dtype[Any]]"

if TYPE_CHECKING:  # numpy.random takes milliseconds to import
    Generator: TypeAlias = np.random.Generator
else:
    Generator = Any
