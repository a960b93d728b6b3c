"""Type names that the modules share."""

from typing import Any

import numpy as np

lazy from ._kernels import _baseline

type Array = np.ndarray[Any, np.dtype[Any]]
type Luck = _baseline.Luck  # each build has a class of its own
