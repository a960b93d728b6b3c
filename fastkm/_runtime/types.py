"""Type names that the modules share."""

from typing import Any

import numpy as np

type Array = np.ndarray[Any, np.dtype[Any]]
