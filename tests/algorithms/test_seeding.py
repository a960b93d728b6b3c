"""k-means++ draws with the textbook's odds, although it draws in batches."""

import itertools

import numpy as np
import pytest
import reference
from numpy.testing import assert_array_equal

from fastkm import KMeans, _kernels, kmeans_plusplus
from fastkm._data import as_rows


@pytest.mark.parametrize("k", [1, 2, 37, 131])
def test_seeds_are_distinct_rows(precision, rng, k):
    X = rng.normal(size=(131, 27)).astype(np.float32)
    centers, indices = kmeans_plusplus(X, k, random_state=0)
    assert len(set(indices)) == k
    assert_array_equal(centers, X[indices])
    assert not np.shares_memory(centers, X)


def test_seeds_repeat_only_once_the_distinct_rows_run_out():
    X = np.repeat(np.eye(3), [200, 1, 1], axis=0)
    centers, _ = kmeans_plusplus(X, 5, random_state=0)
    assert (len(centers), len(np.unique(centers, axis=0))) == (5, 3)


def test_rows_of_weight_zero_are_never_seeds(rng):
    X, weights = rng.random((500, 2)), np.arange(500) % 50 == 7
    for seed in range(10):
        _, indices = kmeans_plusplus(X, 10, sample_weight=weights, random_state=seed)
        assert sorted(indices) == np.flatnonzero(weights).tolist()


def test_each_seed_is_drawn_by_weight_times_squared_distance():
    X = np.array([[0], [0.3], [3], [3.4], [7], [7.2], [12]])
    weights, k, draws = np.array([1, 2, 1, 3, 1, 1, 0.5]), 5, 3000
    squares, expected, seen = reference.squared_distances(X, X), *np.zeros((2, k, len(X)))
    for order in itertools.permutations(range(len(X)), k):
        odds = 1
        for place, row in enumerate(order):
            mass = weights * (squares[list(order[:place])].min(axis=0) if place else 1)
            odds *= mass[row] / mass.sum()
        expected[range(k), order] += draws * odds
    for seed in range(draws):
        _, order = kmeans_plusplus(X, k, sample_weight=weights, n_local_trials=1, random_state=seed)
        seen[range(k), order] += 1
    assert (abs(seen - expected) < 4 * np.sqrt(expected)).all()


@pytest.mark.parametrize(("scale", "gap"), [(1, 0), (1e-20, 0), (1, 1e7)])
def test_greedy_trials_lower_the_inertia(rng, scale, gap):
    X = rng.normal(rng.uniform(0, 100, (30, 4)).repeat(30, axis=0), 3) * scale
    X[:450] += gap

    def mean_inertia(trials):
        seeds = (kmeans_plusplus(X, 30, n_local_trials=trials, random_state=s) for s in range(99))
        return np.mean([reference.inertia(X, centers) for centers, _ in seeds])

    assert mean_inertia(None) < 0.7 * mean_inertia(1)


def test_very_many_trials_find_the_best_next_seed():
    X = np.array([[0.0], [0], [0], [9], [10], [11], [100], [100], [101], [102], [102]])
    weights = [1e9, *[1] * 10]
    centers, _ = kmeans_plusplus(X, 3, sample_weight=weights, n_local_trials=10**5, random_state=0)
    assert centers.ravel().tolist() == [0, 101, 10]


def test_seeds_follow_the_seed_and_not_the_threads(rng):
    X = rng.normal(size=(20_000, 30))
    one, three, other = (
        kmeans_plusplus(X, 100, random_state=seed, n_threads=threads)[1].tolist()
        for seed, threads in [(0, 1), (0, 3), (1, 1)]
    )
    assert one == three != other


def test_a_callable_init_gets_the_rows_k_and_a_random_state(rng):
    X, calls = rng.random((40, 2)), []

    def init(rows, k, random_state):
        calls.append((rows.tolist(), k, type(random_state)))
        return rows[:k]

    model = KMeans(3, init=init, n_init=1).fit(X)
    assert calls == [(X.tolist(), 3, np.random.RandomState)]
    assert_array_equal(model.labels_, KMeans(3, init=X[:3]).fit(X).labels_)


@pytest.mark.parametrize(
    "params",
    [{"n_clusters": 0}, {"n_clusters": 4}, {"n_local_trials": 0}, {"n_local_trials": 2**61}],
)
def test_a_bad_count_is_named(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        kmeans_plusplus(np.eye(3), **{"n_clusters": 2, **params})


def test_draws_are_the_same_on_any_threads_and_stand_for_all_the_weight(build, rng):
    X, weights = rng.random((50_000, 2)), rng.integers(3, size=50_000)
    weights *= np.arange(50_000) % 1000 < 700
    draws = []
    for threads in 1, 3:
        potential = _kernels.active.Potential(as_rows(X, weights, threads).kernel)
        potential.lift(1)
        draws.append(np.array(potential.draw(7, 9000)))
    assert draws[0].tolist() == draws[1].tolist()
    assert weights[draws[0][0].astype(int)].all()
    assert draws[0][1].sum() == pytest.approx(weights.sum())


def test_the_random_numbers_of_neighbouring_seeds_are_uniform_and_unrelated(build):
    seeds = [*range(30), 2**64, 2**100]
    draws = np.array([_kernels.active.RandomGenerator(seed).random(20_000) for seed in seeds])
    counts = np.bincount((draws * 100).astype(int).ravel())
    assert len(counts) == 100
    assert (abs(counts - counts.mean()) < 4.5 * np.sqrt(counts.mean())).all()
    shifted = np.vstack([draws[:, 1:], draws[:, :-1]])
    assert abs(np.corrcoef(shifted) - np.eye(len(shifted))).max() < 5 / np.sqrt(20_000)
