"""A fit's source of random numbers."""

from typing import Any

import numpy as np

from .. import _kernels
lazy from .._kernels.targets import baseline

type RandomGenerator = baseline.RandomGenerator  # each build has a class of its own


def generator(seed: Any) -> RandomGenerator:
    """As in scikit-learn, None follows ``numpy.random.seed``, and a generator is advanced."""
    if not isinstance(seed, int):
        if isinstance(seed, _kernels.active.RandomGenerator):
            return seed
        seed = int((seed or np.random).random() * 2**53)
    return _kernels.active.RandomGenerator(seed)
