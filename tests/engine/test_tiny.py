"""A tiny table gives the same fit without bounds as with them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastkm import KMeans
from fastkm._runtime import cost


@pytest.mark.parametrize("seed", range(12))
def test_bounds_change_nothing(build, monkeypatch, seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(5, size=(60, 2)) * 1.0 if seed % 2 else rng.normal(size=(60, 3))
    weights = rng.integers(4, size=60) if seed % 3 else None
    model = KMeans(6, algorithm="lloyd", init="random", n_init=1, random_state=seed)
    assert cost.is_tiny(60, 6, 3)
    tiny = vars(model.fit(X, sample_weight=weights)).copy()
    monkeypatch.setattr(cost, "is_tiny", lambda *_: False)
    model.fit(X, sample_weight=weights)
    assert_array_equal(tiny["labels_"], model.labels_)
    assert_allclose(tiny["cluster_centers_"], model.cluster_centers_, atol=1e-12)
    assert_allclose(tiny["history_"], model.history_)
