"""Few clusters get the optima that restarts find, and "fast" sees what a plain sample misses."""

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose

from fastkm import KMeans, _kernels
from fastkm._data import as_rows
from fastkm._engine.local import LocalAssignment


@pytest.mark.parametrize("k", [3, 4, 5])
def test_the_default_is_as_good_as_ten_restarts_where_a_few_rows_lie_far_out(build, k):
    ratios = []
    for seed in range(8):
        X = np.random.default_rng(seed).standard_t(3, (600, 8))
        restarted = KMeans(k, algorithm="lloyd", n_init=10, random_state=seed).fit(X)
        ratios.append(KMeans(k, random_state=seed).fit(X).inertia_ / restarted.inertia_)
    assert np.mean(ratios) <= 1


@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
def test_a_trial_reports_the_inertia_of_its_centres(build, rng, scale):
    X, weights = scale * (rng.normal(size=(333, 11)) + 50), rng.integers(4, size=333)
    population = _kernels.active.Population(as_rows(X, weights, 1).kernel, 7, 5)
    for parents in [-1] * 5, [0] * 5:
        population.plan(parents, 1, 2, 1.5)
        _kernels.active.advance([population])
        expected = [reference.inertia(X, population.centers(i), weights) for i in range(5)]
        assert_allclose(population.inertias, expected, rtol=1e-4)


@pytest.mark.parametrize("d", [1, 2, 7, 16, 33])
@pytest.mark.parametrize("k", [2, 3, 5, 32, 33])
@pytest.mark.parametrize("far", [0, 3e4], ids=["integers serve", "one row makes them too coarse"])
def test_a_trial_ends_on_the_means_of_its_nearest_rows(build, rng, d, k, far):
    X = rng.normal(size=(150, d)) + 3
    X[0] += far
    population = _kernels.active.Population(as_rows(X, None, 1).kernel, k, 2)
    population.plan([-1, -1], 1, 100, 1.8)
    _kernels.active.advance([population])
    centers = population.centers(0)
    labels = reference.nearest(X, centers)
    assert_allclose([X[labels == j].mean(axis=0) for j in range(k)], centers, 1e-5, 1e-2)
    assert_allclose(population.inertias[0], reference.inertia(X, centers), rtol=2e-3)


def test_detail_too_fine_for_integers_is_searched_as_well(build, rng):
    X = 4 * rng.normal(size=(8, 40))[rng.integers(8, size=1500)] + rng.normal(size=(1500, 40))
    X[:750] += 3e4
    ours = [KMeans(8, random_state=seed).fit(X).inertia_ for seed in range(8)]
    restarted = KMeans(8, algorithm="lloyd", n_init=10, random_state=0).fit(X)
    assert np.mean(ours) <= 1.02 * restarted.inertia_


def test_groups_too_distant_for_float32_are_still_resolved(rng):
    X = rng.normal(size=(400, 2)) + np.repeat([[0], [9], [1e12], [1e12 + 9]], 100, axis=0)
    assert KMeans(4, random_state=0).fit(X).cluster_sizes_.tolist() == [100] * 4


@pytest.mark.parametrize("k", [20, 60, 512])
def test_fast_follows_a_heavy_tail(rng, k):
    X = np.exp(2 * rng.normal(size=(150_000, 2)))
    fast, auto = (KMeans(k, algorithm=a, random_state=0).fit(X) for a in ("fast", "auto"))
    assert fast.inertia_ <= 1.25 * auto.inertia_


def test_a_spherical_centre_overshoots_by_its_own_step(build):
    X, start = np.array([[1.0, 3], [1, -3]]), np.array([[np.cos(0.01), np.sin(0.01)]])
    sums = LocalAssignment(as_rows(X, None, 1, "cosine"), start).sums
    assert_allclose(sums.advance(start, 1.5)[0][0, 1], -0.005, rtol=1e-3)


def test_extra_iterations_lower_the_distortion_of_two_levels(rng):
    X = rng.normal(size=(30_000, 12)).astype(np.float32)
    plain, more = (
        KMeans(512, algorithm="fast", extra_iter=n, random_state=0).fit(X) for n in (0, 5)
    )
    assert more.n_iter_ == plain.n_iter_ + 5
    assert more.inertia_ < 0.995 * plain.inertia_


def test_a_centre_whose_rows_change_keeps_part_of_its_last_step(build):
    X, start = np.arange(10.0)[:, None], np.array([[0.0], [1.0]])
    assignment = LocalAssignment(as_rows(X, None, 1), start)
    first = assignment.sums.advance(start, 1.2, 0.5)[0]
    assert_allclose(first, [[0], [5.8]])
    assignment.move(first)
    assert_allclose(assignment.sums.advance(first, 1.2, 0.5)[0], [[1.2], [6.04 + 2.4]])
