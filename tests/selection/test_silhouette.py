"""Silhouette widths equal scikit-learn's, however the rows fall into blocks."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn import metrics

from fastkm import silhouette_samples
from fastkm._selection import silhouette


@pytest.mark.parametrize("k", [2, 7, 150])
@pytest.mark.parametrize("form", [np.array, np.float32, scipy.sparse.csr_array])
@pytest.mark.parametrize("block", [5, 4096])
def test_widths_are_scikit_learns(build, rng, monkeypatch, k, form, block):
    monkeypatch.setattr(silhouette, "BLOCK_ROWS", (1, block))
    X, labels = rng.poisson(0.7, (300, 9)).astype(float), rng.integers(k, size=300) * 3 - 5
    expected = metrics.silhouette_samples(X, labels)
    assert_allclose(silhouette_samples(form(X), labels), expected, atol=1e-6)


def test_an_offset_changes_nothing(rng):
    X, labels = rng.integers(9, size=(200, 3)), rng.integers(4, size=200)
    assert_allclose(silhouette_samples(X + 10**12, labels), silhouette_samples(X, labels))


def test_memory_follows_the_rows_whatever_k(rng):
    X = rng.normal(size=(6000, 2))
    tracemalloc.start()
    silhouette_samples(X, np.arange(6000) // 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 600 * len(X)


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ([0, 1], "has shape"),
        ([1, 1, 1], "names 1 clusters"),
        ([0, 1, 2], "names 3 clusters"),
        ([0, np.nan, 0], "missing"),
        (["a", None, "a"], "missing"),
    ],
)
def test_bad_labels_are_named(labels, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        silhouette_samples([[0], [1], [5]], labels)
