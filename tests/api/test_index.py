"""CenterIndex finds exactly the nearest centres, and so does predict on a few rows."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import hard_cases
import numpy as np
import pandas as pd
import pytest
import reference
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from fastkm import CenterIndex, KMeans, _kernels, fit_many
from fastkm._api import index as module


@pytest.fixture
def forced(precision, monkeypatch):
    monkeypatch.setattr(module, "_prepared", lambda c: _kernels.active.Tiles(c.kernel, precision))


def assert_finds(index, X, squares, n):
    distances, indices = index.search(X, n)
    assert_array_equal(indices, squares.argsort(axis=1, kind="stable")[:, :n])
    expected = np.sqrt(np.take_along_axis(squares, indices, 1)).astype(distances.dtype)
    assert_array_equal(distances, expected)


@pytest.mark.parametrize("name", hard_cases.CASES)
def test_close_calls_are_ordered_by_the_formula(forced, name):
    X, centers, squares = hard_cases.load(name)
    index = CenterIndex(centers)
    for n in {1, min(3, len(centers)), len(centers)}:
        assert_finds(index, X, squares, n)
    assert_array_equal(index.predict(X[:30]), squares[:30].argmin(axis=1))


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("offset", [0, 1e6])
def test_ties_across_slabs_go_by_index(forced, rng, offset, threads):
    centers, X = (rng.integers(3, size=(n, 7)) + np.float32(offset) for n in (4200, 60))
    index, squares = (
        CenterIndex(centers, n_threads=threads),
        reference.squared_distances(X, centers),
    )
    for n, size in (1, 1), (9, 1), (2, 60), (40, 60):
        assert_finds(index, X[:size], squares[:size], n)


@pytest.mark.parametrize("dtype", "dfeBb")
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("center_type", "df")
def test_any_batch_of_any_type_gets_the_labels_of_a_full_pass(
    build, rng, dtype, metric, center_type
):
    X = rng.uniform(0, 9, (600, 37)).astype(dtype)
    X[3] = 0
    raw = np.repeat(X[100:400], 2, axis=0) + rng.normal(0, 1e-6, (600, 37))
    for centers in raw, raw / np.linalg.norm(raw, axis=1, keepdims=True) * 1.001:
        model = KMeans.from_centers(centers.astype(center_type), metric=metric)
        index, expected = CenterIndex(model.cluster_centers_, metric=metric), model.predict(X)
        for size in 1, 5, 13, 64:
            assert_array_equal(model.predict(X[:size]), expected[:size])
            assert_array_equal(index.predict(X[:size]), expected[:size])
        distances, indices = index.search(X, 3)
        assert_array_equal(indices[:, 0], expected)
        full = model.transform(X)
        assert distances.dtype == full.dtype
        assert_allclose(distances, np.sort(full)[:, :3], rtol=1e-5)


@pytest.mark.parametrize("form", [np.asfortranarray, scipy.sparse.csr_array, np.ndarray.tolist])
def test_rows_in_any_form_give_the_same(form, rng):
    X, index = rng.poisson(1, (50, 4)) * 1.0, CenterIndex(rng.random((30, 4)))
    assert_array_equal(index.search(form(X), 4), index.search(X, 4))
    assert_array_equal(index.predict(form(X)), index.predict(X))


def test_an_index_keeps_its_own_centres_and_their_names(rng):
    frame = pd.DataFrame(rng.random((20, 2)), columns=["a", "b"])
    index = pickle.loads(pickle.dumps(CenterIndex(frame, metric="cosine")))
    assert index.search(frame, 1)[1].ravel().tolist() == list(range(20))
    with pytest.raises(ValueError, match="same order"):
        index.search(frame[["b", "a"]], 1)
    with pytest.raises(ValueError, match="read-only"):
        index.centers[0] = 0


def test_threads_share_an_index(rng):
    X, index = rng.random((16, 40, 32)), CenterIndex(rng.random((3000, 32)))
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(index.predict, X)), list(map(index.predict, X)))


@pytest.mark.parametrize(
    ("X", "n", "cause"),
    [
        (np.array([[0, 0], [0, np.nan]]), 1, "NaN in row 1, column 1"),
        (np.zeros((1, 3)), 1, "3 features"),
        (np.zeros(2), 1, "2-D"),
        (np.zeros((1, 2)), 3, "n must be at most 2"),
    ],
)
def test_bad_input_is_named(X, n, cause):
    with pytest.raises(ValueError, match=cause):
        CenterIndex(np.eye(2)).search(X, n)


@pytest.mark.parametrize("d", [1, 3, 8, 13, 16])
@pytest.mark.parametrize("dtype", "fdB")
def test_a_few_narrow_rows_get_their_nearest_centres(build, rng, d, dtype):
    centers, X = rng.integers(5, size=(77, d)).astype("f"), rng.uniform(0, 5, (9, d)).astype(dtype)
    for size in 1, 9:
        labels = KMeans.from_centers(centers).predict(X[:size])
        assert_array_equal(labels, reference.nearest(X[:size], centers))


@pytest.mark.parametrize("dtype", "df")
@pytest.mark.parametrize("center_type", "df")
@pytest.mark.filterwarnings("ignore:Table 0 has fewer")
@pytest.mark.parametrize("d", [1, 4, 5, 8, 13, 16, 17, 70])
def test_few_rows_far_from_the_first_are_told_from_near_ties(build, rng, dtype, center_type, d):
    """The first row is the origin, so the others' estimates are far coarser than these gaps."""
    X = (rng.normal(size=(64, d)) + 300 * rng.integers(2, size=(64, 1))).astype(dtype)
    centers = (X.repeat(9, axis=0) + rng.normal(0, 0.01, (576, d))).astype(center_type)[:-3]
    expected = reference.nearest(X, centers)
    models = fit_many([centers, centers], 573, init=centers, max_iter=1)
    models.cluster_centers_[:] = centers, centers[::-1]
    for size in 1, 2, 3, 5, 8, 20, 21, 64:
        assert_array_equal(KMeans.from_centers(centers).predict(X[:size]), expected[:size])
        labels = models.predict(np.array([X[:size], X[:size]]))
        assert_array_equal(labels, [expected[:size], reference.nearest(X[:size], centers[::-1])])


@pytest.mark.parametrize("scale", [1e-25, 1e17, 1e30])
@pytest.mark.parametrize("d", [3, 40])
def test_few_rows_beyond_the_range_of_float32_squares(build, rng, scale, d):
    X, centers = (np.float32(scale * rng.normal(size=(n, d))) for n in (7, 200))
    assert_array_equal(KMeans.from_centers(centers).predict(X), reference.nearest(X, centers))


@pytest.mark.parametrize("apart", [0, 1e3])
def test_codes_are_given_up_only_where_they_are_too_coarse(build, rng, monkeypatch, apart):
    raised = []

    class Noted(_kernels.active.TooCoarse):
        def __init__(self):
            raised.append(self)

    monkeypatch.setattr(_kernels.active, "TooCoarse", Noted)
    X = rng.normal(size=(2064, 200)).astype(np.float32)
    X[:, 0] += apart * rng.choice([-1, 1], len(X))
    assert_array_equal(
        KMeans.from_centers(X[64:]).predict(X[:64]), reference.nearest(X[:64], X[64:])
    )
    assert bool(raised) == (apart > 0 and _kernels.active.suits_bytes(200))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("apart", [0, 1e3], ids=["codes serve", "codes are too coarse"])
@pytest.mark.parametrize("k", [200, 1100, 9000])
def test_a_few_dozen_wide_rows_get_their_nearest_centres(build, rng, metric, apart, k):
    X = rng.normal(size=(k + 64, 70 if k < 9000 else 500))
    X[:, 0] += apart * rng.choice([-1, 1], len(X))
    X = np.float32(X / np.linalg.norm(X, axis=1, keepdims=True))
    X, centers = X[:64], X[64:]
    model = KMeans.from_centers(centers, metric=metric, n_threads=3)
    index = CenterIndex(centers, metric=metric, n_threads=3)
    expected = model.predict(np.asfortranarray(X))  # which takes a general pass
    if metric == "euclidean":
        assert_array_equal(expected[:8], reference.nearest(X[:8], centers))
    for size in 21, 47, 64:
        assert_array_equal(model.predict(X[:size]), expected[:size])
        assert_array_equal(index.predict(X[:size]), expected[:size])


@pytest.mark.parametrize("d", [3, 4, 8, 9])
@pytest.mark.parametrize("k", [250, 256, 4100])
@pytest.mark.parametrize("gap", [0, 4], ids=["end to end", "apart"])
def test_narrow_centres_are_read_wherever_they_lie(build, rng, d, k, gap):
    centers = (1000 + rng.integers(6, size=(k, d + gap))).astype(np.float32)[:, :d]
    X = (1000 + rng.integers(12, size=(9, d)) / 2).astype(np.float32)  # with many ties
    model = KMeans.from_centers(centers)
    model.cluster_centers_ = centers
    for size in 1, 2, 9:
        assert_array_equal(model.predict(X[:size]), reference.nearest(X[:size], centers))


@pytest.mark.parametrize("dtype", ["float64", "float32", "float16", "uint8"])
@pytest.mark.parametrize(("n", "k", "d"), [(150, 3, 4), (1, 108, 8), (20, 7, 50), (1, 1, 1720)])
def test_tiny_jobs_get_their_nearest_centres(build, rng, dtype, n, k, d):
    X, centers = rng.integers(3, size=(n, d)).astype(dtype), rng.integers(3, size=(k, d)) * 1.0
    assert_array_equal(KMeans.from_centers(centers).predict(X), reference.nearest(X, centers))
