import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal

from fastkm import KMeans
from fastkm._algorithms import deduplicate
from fastkm._data import as_rows


@pytest.fixture(autouse=True)
def short_stripes(monkeypatch):
    monkeypatch.setattr(deduplicate, "STRIPE_ROWS", 256)
    monkeypatch.setattr(deduplicate, "PROBED_ROWS", 256)


def picture(rng, d=3, dtype=np.uint8, colours=100):
    return rng.integers(100, size=(colours, d))[rng.integers(colours, size=5003)].astype(dtype)


@pytest.mark.parametrize(
    ("d", "dtype"), [(1, "B"), (3, "B"), (32, "b"), (5, "e"), (3, "f"), (4, "d")]
)
def test_identical_rows_become_one_with_their_weight(build, rng, d, dtype):
    X = picture(rng, d + 1, dtype)[:, :d]  # what lies between the rows must not count
    X[::2, :-1] = 0  # many differ in their last column alone
    weights = rng.integers(4, size=len(X))
    fewer = deduplicate.deduplicated(as_rows(X, weights, 2))
    distinct, groups = np.unique(X, axis=0, return_inverse=True)
    order = np.lexsort(fewer.array.T[::-1])
    assert_array_equal(fewer.array[order], distinct)
    assert_array_equal(fewer.weights[order], np.bincount(groups.ravel(), weights))


def test_rows_that_seldom_repeat_or_are_wide_are_left_alone(rng):
    for X in (rng.random((5000, 2)), picture(rng, colours=2000), picture(rng, 5, np.float64)):
        assert deduplicate.deduplicated(as_rows(X, None, 2)) is None


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_merged_fit_has_converged_on_all_rows(rng, metric):
    X = picture(rng, dtype=np.float64)
    model, alone = (
        KMeans(7, tol=0, metric=metric, random_state=0, n_threads=n).fit(X) for n in (3, 1)
    )
    assert_array_equal(model.cluster_centers_, alone.cluster_centers_)
    again = KMeans(7, init=model.cluster_centers_, metric=metric, max_iter=1).fit(X)
    assert_allclose(again.cluster_centers_, model.cluster_centers_)
    assert_array_equal(again.cluster_sizes_, model.cluster_sizes_)
    assert model.converged_
    if metric == "euclidean":
        reference.assert_describes(model, X)


def test_nan_among_repeats_is_refused_with_its_own_row(rng):
    X = picture(rng, dtype=np.float32)
    X[4001, 2] = np.nan
    with pytest.raises(ValueError, match="NaN in row 4001, column 2"):
        KMeans(3).fit(X)


def test_fewer_colours_than_clusters_give_a_warning(rng):
    with pytest.warns(UserWarning, match=r"distinct clusters \(2\)"):
        assert KMeans(3).fit(picture(rng, colours=2)).inertia_ == 0
