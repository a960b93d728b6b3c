import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

from fastkm import KMeans, _kernels
from fastkm._algorithms import breathing
from fastkm._algorithms.hartigan import hartigan_moves
from fastkm._algorithms.seeding import seeds_at
from fastkm._data import as_rows
from fastkm._engine.lloyd import StoppingRule, lloyd
from fastkm._engine.local import LocalAssignment
from fastkm._runtime.random import generator


def settled(X, centers):
    assignment = LocalAssignment(as_rows(X, None, 1), np.array(centers, float))
    lloyd(assignment, StoppingRule(50, 0))
    return assignment


def test_a_cluster_with_most_of_the_error_gets_several_distinct_splits(build, rng):
    X = np.vstack([rng.normal(0, 10, (500, 2)), rng.normal(99, 0.1, (50, 2))])
    grown = breathing.grow(settled(X, [[0, 0], [99, 99]]), 4, generator(0))
    assert np.abs(grown.centers[2:]).max() < 10
    assert len(np.unique(grown.centers, axis=0)) == 6


def test_a_clustering_is_clear_only_if_no_centre_is_spare(rng):
    means = np.array([[0, 0], [20, 0], [40, 0]])
    X = rng.normal(means.repeat(100, axis=0))
    assert breathing.is_clear(settled(X, means), 2)
    assert not breathing.is_clear(settled(X, [[-1, 0], [1, 0], [30, 0]]), 2)


@pytest.mark.parametrize("form", [np.array, scipy.sparse.csr_array])
@pytest.mark.parametrize(("algorithm", "most"), [("auto", 0.3), ("fast", 0.5)])
def test_empty_texts_do_not_draw_most_rows_into_their_cluster(rng, form, algorithm, most):
    n, topics = 3000, 10
    X = np.zeros((n, 900))
    np.put_along_axis(X, rng.integers(topics, 900, size=(n, 5)), 1, axis=1)
    X[np.arange(n), np.arange(n) % topics] = 1
    X[::21] = 0
    for seed in range(3):
        model = KMeans(topics, algorithm=algorithm, random_state=seed).fit(form(X))
        assert model.cluster_sizes_.max() < most * n


@pytest.mark.parametrize("shape", [(1, 1), (40, 1), (200, 5), (30, 70)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_centres_are_ordered_by_their_columns_and_not_by_rounding(build, rng, shape, dtype):
    whole = (rng.random(shape) < 0.1) * rng.choice([-1, 1], shape)
    centers = (whole + rng.normal(0, 1e-13, shape)).astype(dtype)
    assert_array_equal(_kernels.active.lexicographic(centers, 1.0), np.lexsort(whole.T[::-1]))


@pytest.mark.parametrize("algorithm", ["auto", "best"])
def test_many_small_groups_of_wide_rows_each_get_a_centre(rng, algorithm):
    sizes = [1500] * 6 + [12] * 30
    means = rng.normal(0, 1.6, (len(sizes), 48))
    X = rng.normal(means.repeat(sizes, axis=0))
    ideal = KMeans(len(means), init=means).fit(X)
    for seed in range(3):
        model = KMeans(len(means), algorithm=algorithm, random_state=seed).fit(X)
        assert model.distortion_ < 1.004 * ideal.distortion_


@pytest.mark.parametrize("form", [np.array, scipy.sparse.csr_array])
def test_known_labels_give_the_distances_that_a_search_does(build, rng, form):
    rows = as_rows(form(rng.random((3000, 30))), rng.random(3000), 2)
    assignment = LocalAssignment(rows, rows.take(np.arange(70)))
    given = rows, assignment.centers, assignment.precision
    assert_array_equal(seeds_at(*given, labels=assignment.labels).squares, seeds_at(*given).squares)


@pytest.mark.parametrize("offset", [0, 1e6])
@pytest.mark.parametrize("weight", [1, 1e-3])
def test_hartigan_makes_a_move_that_lloyd_cannot(build, offset, weight):
    X = np.array([[0.0], [4], [7], [7.2], *[[-99 - offset]] * 5])
    assignment = LocalAssignment(as_rows(X, np.full(9, weight), 1), np.array([[2], [7.1], X[-1]]))
    assert lloyd(assignment, StoppingRule(9, 0)) == (1, True)
    hartigan_moves(assignment, StoppingRule(9, 0))
    assert assignment.labels[:4].tolist() == [0, 1, 1, 1]


def test_no_centre_is_added_where_every_row_of_any_weight_has_one(build):
    X = np.array([[9.0], [0], [1], [1]])
    assignment = LocalAssignment(as_rows(X, [0, 1, 1, 1], 1), X[1:3])
    trial = breathing.breathe(assignment, 1, 1, StoppingRule(5, 0), generator(0))
    assert trial.centers.tolist() == [[0], [1]]
    assert len(breathing.grow(assignment, 1, generator(0), far=1).centers) == 2
