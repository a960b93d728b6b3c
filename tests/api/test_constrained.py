"""Limits on size are met, at the cost that a linear programme finds."""

import pickle

import dask.array as da
import numpy as np
import pytest
import reference
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linprog
from sklearn.utils.estimator_checks import check_estimator

from fastkm import ConstrainedKMeans, KMeans


def cheapest(squares, least, most, weights):
    """The least cost, if rows may be split."""
    n, k = squares.shape
    sizes = scipy.sparse.kron(weights[None], scipy.sparse.eye(k))
    rows = scipy.sparse.kron(scipy.sparse.eye(n), np.ones((1, k)))
    limits = np.concatenate([np.broadcast_to(most, k), -np.broadcast_to(least, k)])
    costs = (squares * weights[:, None]).ravel()
    return linprog(costs, scipy.sparse.vstack([sizes, -sizes]), limits, rows, np.ones(n)).fun


def costs_of(model, X, least, most, weights=None):
    weights = np.ones(len(X)) if weights is None else weights
    if model.metric == "cosine":
        X = X / np.linalg.norm(X, axis=1, keepdims=True)
    squares = reference.squared_distances(X, model.cluster_centers_)
    sizes = np.bincount(model.labels_, weights, model.n_clusters)
    assert (sizes >= np.subtract(least, 1e-9)).all()
    assert (sizes <= np.add(most, 1e-9)).all()
    cost = squares[np.arange(len(X)), model.labels_] @ weights
    assert_allclose(model.inertia_, cost, rtol=1e-9, atol=1e-12)
    return cost, cheapest(squares, least, most, weights)


@pytest.mark.parametrize("seed", range(40))
def test_labels_are_the_cheapest_within_random_limits(build, seed):
    rng = np.random.default_rng(seed)
    n, k, d = rng.integers(30, 150), rng.integers(1, 14), rng.integers(1, 6)
    X = rng.integers(1, 4, (n, d)) * 1.0 if seed % 2 else rng.lognormal(size=(n, d))
    X[: n // 5] += 1e3 * (seed % 3 == 0)
    sizes = 1 + rng.multinomial(n - k, rng.dirichlet(np.ones(k)))
    least, most = np.maximum(sizes - rng.integers(9, size=k), 1), sizes + rng.integers(3, size=k)
    metric = "cosine" if seed % 5 == 4 else "euclidean"
    params = {"algorithm": ["lloyd", "fast"][seed % 4 // 2], "max_iter": 1 + seed % 7}
    model = ConstrainedKMeans(k, size_min=least, size_max=most, metric=metric, **params)
    model.set_params(random_state=seed).fit(scipy.sparse.csr_array(X) if seed % 7 == 3 else X)
    assert_allclose(*costs_of(model, X, least, most), rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("n", [400, 30_001])
def test_sizes_differ_by_one_row_at_most_and_threads_change_nothing(n, rng):
    X = 1e7 + rng.lognormal(size=(n, 3))
    one, three = (ConstrainedKMeans(7, random_state=0, n_threads=t).fit(X) for t in (1, 3))
    assert np.ptp(one.cluster_sizes_) == 1
    assert_array_equal(one.labels_, pickle.loads(pickle.dumps(three)).labels_)
    assert_array_equal(one.predict(X[:3]), reference.nearest(X[:3], one.cluster_centers_))


@pytest.mark.parametrize("seed", range(6))
def test_limits_by_weight_are_met_near_the_relaxed_optimum(seed):
    rng = np.random.default_rng(seed)
    X, weights = rng.lognormal(size=(400, 2)), rng.integers(6, size=400) * 1.0
    most = np.ceil(weights.sum() / 8) + seed
    model = ConstrainedKMeans(8, size_max=most, random_state=0).fit(X, sample_weight=weights)
    cost, relaxed = costs_of(model, X, 0, most, weights)
    assert cost < 1.03 * relaxed
    equal = ConstrainedKMeans(8, random_state=0).fit(X, sample_weight=weights)
    assert np.ptp(np.bincount(equal.labels_, weights)) <= weights.max()


def test_a_limit_above_the_rows_is_none(rng):
    X = rng.normal(size=(200, 2)) + np.repeat([[0], [20], [40]], [150, 40, 10], axis=0)
    model = ConstrainedKMeans(3, size_max=10**9).fit(X)
    assert_array_equal(model.labels_, KMeans(3).fit(X).labels_)


@pytest.mark.parametrize(
    ("limits", "weights", "cause"),
    [
        ({"size_min": 2}, None, "asks for 4 in all, .* but X has only 3 rows"),
        ({"size_max": 1}, None, "allows 2 in all"),
        ({"size_min": [1, 2], "size_max": [2, 1]}, None, "No size lies between"),
        ({"size_max": [1, 2, 3]}, None, "or 2 of them"),
        ({"size_min": np.nan}, None, "at least 0"),
        ({"size_max": 4}, [1, 1, 5], "A row weighs 5"),
        ({"size_max": 3}, [2, 2, 2], "whole rows"),
    ],
)
def test_impossible_limits_are_refused_with_the_reason(limits, weights, cause):
    with pytest.raises(ValueError, match=cause):
        ConstrainedKMeans(2, **limits).fit([[0], [1], [2]], sample_weight=weights)


def test_what_needs_rows_in_pieces_is_refused_by_name():
    with pytest.raises(TypeError, match="ConstrainedKMeans needs rows on this machine"):
        ConstrainedKMeans(2).fit(da.ones((9, 2)))
    with pytest.raises(ValueError, match="partial_fit does not work with ConstrainedKMeans"):
        ConstrainedKMeans(2).partial_fit([[0], [1]])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model", [ConstrainedKMeans(3), KMeans(3, nan_policy="omit"), KMeans(3, trim=0.01)], ids=str
)
def test_scikit_learns_checks_pass(model):
    results = check_estimator(model, on_fail=None)
    failed = {each["check_name"] for each in results if each["status"] == "failed"}
    # As for scikit-learn's own KMeans, a weighted row and its repeats give other random draws.
    assert {name for name in failed if "sample_weight_equivalence" not in name} == set()


@pytest.mark.parametrize("seed", range(3))
def test_prices_from_far_centres_do_not_blur_the_last_assignment(seed):
    X = np.random.default_rng(seed).normal(size=(240, 2))
    model = ConstrainedKMeans(6, init=X[:6] * 1e9).fit(X)
    squares = reference.squared_distances(X, model.cluster_centers_)
    assert_allclose(model.inertia_, cheapest(squares, 40, 40, np.ones(240)))


@pytest.mark.parametrize("seed", [0, 1, 4, 20, 22, 29])
def test_weighted_duplicates_are_evened(seed):
    """Tied paths through a tiny share of a row once moved that share for ever."""
    rng = np.random.default_rng(seed)
    X, weights = rng.integers(0, 3, (50, 2)).astype(float), rng.integers(1, 4, 50)
    model = ConstrainedKMeans(6, random_state=0).fit(X, sample_weight=weights)
    assert np.ptp(np.bincount(model.labels_, weights)) <= 3


def test_centres_are_the_means_of_whole_weighted_rows():
    X = np.array(
        [97, -168, -11, 132, 50, -90, -80, 5, 140, -43, 99, -100, -37, -38, 72, 18, 138, -2]
    )
    weights = np.array([0, 2, 1, 3, 0, 3, 3, 3, 2, 3, 0, 3, 3, 3, 3, 2, 3, 1])
    limits = {"size_min": [2, 8, 4, 8, 6], "size_max": [6, 16, 10, 15, 12]}
    model = ConstrainedKMeans(5, **limits, random_state=116)
    labels = model.fit_predict(X[:, None] / 100, sample_weight=weights)
    means = np.bincount(labels, weights * X / 100) / np.bincount(labels, weights)
    assert_allclose(model.cluster_centers_[:, 0], means)


@pytest.mark.parametrize("seed", range(4))
def test_dense_clusters_beside_sparse_ones_get_the_cheapest_assignment(build, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(720, 3)) * 10 ** rng.uniform(-2, 2, (720, 1))
    model = ConstrainedKMeans(12, max_iter=2 + 50 * (seed % 2), random_state=0).fit(X)
    squares = reference.squared_distances(X, model.cluster_centers_)
    assert_allclose(model.inertia_, cheapest(squares, 60, 60, np.ones(720)), rtol=1e-9)
