"""Every way to label a row agrees with the deciding formula."""

import hard_cases
import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal

from fastkm import KMeans, _kernels
from fastkm._data import as_rows
from fastkm._engine import nearest
from fastkm._engine.packing import find_pivots, pack, probe
from fastkm._runtime import cost

STORAGE = [np.float64, np.float32, np.float16, np.uint8, np.int8]
SHAPES = [(1, 1, 1), (1, 19, 5), (67, 1, 7), (13, 3, 13), (131, 17, 1), (65, 5, 6), (97, 67, 71)]
hard = pytest.mark.parametrize("name", hard_cases.CASES)


def stored(rng, shape, dtype):
    low = 0 if dtype is np.uint8 else -128
    return rng.uniform(low, low + 255.9, shape).astype(dtype)


@pytest.mark.parametrize("dtype", STORAGE)
def test_a_squared_distance_is_the_formula_to_the_bit(build, rng, dtype):
    for d in [*range(1, 19), 31, 64, 257]:
        X = stored(rng, (3, d), dtype)
        model = KMeans.from_centers(rng.normal(size=(1, d)).astype(np.result_type(dtype, "f")))
        expected = reference.squared_distances(X, model.cluster_centers_)[:, 0]
        assert [-model.score(row[None]) for row in X] == expected.tolist()


@hard
def test_close_calls_go_to_the_nearest_centre(precision, name):
    X, centers, squares = hard_cases.load(name)
    assert_array_equal(KMeans.from_centers(centers).predict(X), squares.argmin(axis=1))


@hard
def test_labels_do_not_depend_on_the_batch(build, name):
    X, centers, squares = hard_cases.load(name)
    model = KMeans.from_centers(centers)
    for size in (1, 8, 9, len(X)):
        batches = [model.predict(X[start : start + size]) for start in range(0, len(X), size)]
        assert_array_equal(np.concatenate(batches), squares.argmin(axis=1))


@hard
def test_seeding_keeps_the_exact_distance_to_the_nearest_seed(precision, name):
    X, centers, squares = hard_cases.load(name)
    rows = as_rows(X, None, 1)
    potential = _kernels.active.Potential(rows.kernel)
    for k in range(len(centers)):
        potential.absorb(pack(rows, centers[k : k + 1], precision))
    assert_array_equal(potential.squares, squares.min(axis=1))


@hard
def test_transform_keeps_its_digits(build, name):
    X, centers, squares = hard_cases.load(name)
    distances = KMeans.from_centers(centers).transform(X)
    assert distances.dtype == X.dtype
    rtol = (X.shape[1] + 4) * np.finfo(X.dtype).eps
    assert_allclose(distances, np.sqrt(squares), rtol=rtol)


@pytest.mark.parametrize("dtype", STORAGE)
def test_shapes_that_fit_no_tile(precision, rng, dtype):
    for n, d, k in SHAPES:
        X = stored(rng, (n, d), dtype)
        for center_type in (np.float32, np.float64):
            centers = (stored(rng, (k, d), dtype) + rng.random((k, d))).astype(center_type)
            model, squares = KMeans.from_centers(centers), reference.squared_distances(X, centers)
            assert_array_equal(model.predict(X), squares.argmin(axis=1))
            assert_allclose(model.transform(X), np.sqrt(squares), rtol=1e-5)
            assert_allclose(-model.score(X), squares.min(axis=1).sum(), rtol=1e-13)


def test_every_finite_float16_is_read_exactly(build):
    values = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    X = values[np.isfinite(values)][:, None]
    assert_array_equal(KMeans.from_centers([[-1.0]]).transform(X), np.abs(X.astype("d") + 1))


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16])
def test_what_lies_beside_a_view_is_never_counted(precision, rng, dtype):
    for d in (1, 3, 9, 21):
        surroundings = np.full((72, d + 2), np.nan, dtype)
        X = surroundings[1:-1, 1:-1]
        X[:] = rng.normal(size=X.shape)
        reference.assert_describes(KMeans(3, init=X[:3]).fit(X), X)


def test_rows_times_clusters_may_pass_int32():
    k = 1 << 15
    labels = np.arange(2 * k + 99) * 7 % k
    grid = np.column_stack(np.divmod(np.arange(k), 181)).astype(np.float32)
    assert_array_equal(KMeans.from_centers(grid).predict(grid[labels] + 0.25), labels)


@hard
def test_pivots_rule_out_no_nearest_centre(precision, name):
    X, centers, squares = hard_cases.load(name)
    packed = pack(as_rows(X, None, 1), centers, max(precision, cost.SINGLE))
    labels = np.empty(len(X), np.int32)
    _kernels.active.label(packed, labels, _kernels.active.Pivots(packed, centers[::3].copy()))
    assert_array_equal(labels, squares.argmin(axis=1))


@pytest.mark.parametrize(("d", "offset"), [(1, 0), (2, 1e8), (3, 0), (9, 0)])
def test_fits_that_start_by_pivots_keep_exact_labels_on_a_grid_of_ties(build, rng, d, offset):
    X = np.resize(rng.integers(900 if d == 1 else 40, size=(min(d, 2), 12_000)), (d, 12_000)).T
    X = np.ascontiguousarray(X + offset, float)
    rows, start = as_rows(X, None, 1), rng.permutation(np.unique(X, axis=0))[:500]
    assert find_pivots(rows, start, probe(rows, start)) is not None
    one, three = (KMeans(500, init=start, max_iter=4, n_threads=n).fit(X) for n in (1, 3))
    reference.assert_describes(one, X)
    assert_array_equal(one.cluster_centers_, three.cluster_centers_)


@pytest.mark.parametrize("d", [63, 64, 200])
def test_byte_sums_hold_rows_whose_values_are_all_extreme(precision, rng, d):
    centers = rng.choice(np.float32([-1, 1]), (40, d))
    X = np.vstack([centers, -centers, np.zeros((90, d), np.float32)])[rng.permutation(170)]
    assert_array_equal(KMeans.from_centers(centers).predict(X), reference.nearest(X, centers))


@pytest.mark.parametrize("k", [5, 6, 7, 12, 13, 23, 40])
def test_the_two_nearest_centres_may_stand_anywhere_in_the_list(precision, k):
    X = np.zeros((3, 6))
    for first, second in np.ndindex(k, k):
        for gap in 0, 1e-12, 0.5:
            centers = np.full((k, 6), 4.0)
            centers[second], centers[first] = 1 + gap, 1
            expected = first if gap else min(first, second)
            assert nearest.labels(as_rows(X, None, 1), centers).tolist() == [expected] * 3


@pytest.mark.parametrize("dtype", ["f", "d"])
@pytest.mark.parametrize(("d", "k"), [(3, 4500), (130, 301), (1100, 70)])
def test_a_few_rows_get_the_distances_that_they_get_among_many(build, rng, dtype, d, k):
    X = rng.normal(size=(k + 7, d)).astype(dtype)
    model = KMeans.from_centers(X[:k], n_threads=3)
    distances = model.transform(X)
    assert_allclose(distances[-7:], np.sqrt(reference.squared_distances(X[-7:], X[:k])), rtol=1e-5)
    for rows in slice(1), slice(-11, None), slice(k - 1):
        assert_array_equal(model.transform(X[rows]), distances[rows])


@pytest.mark.parametrize("d", [64, 2077])
@pytest.mark.parametrize("apart", [0, 3, 1e9])
def test_distances_of_wide_rows_keep_their_digits_in_any_batch(build, rng, d, apart):
    X = rng.normal(size=(90, d)) + apart * rng.integers(3, size=(90, 1)) + 1e6
    centers = np.vstack([X[:19], X[19:38] + 1e-7])
    model = KMeans.from_centers(centers)
    distances = model.transform(X)
    assert_allclose(distances, np.sqrt(reference.squared_distances(X, centers)), rtol=1e-13)
    assert_array_equal(model.transform(X[7:9]), distances[7:9])
