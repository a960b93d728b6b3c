"""metric="cosine" is k-means on rows scaled to length one, with centres of length one."""

import pickle
import tracemalloc

import numpy as np
import pytest
import reference
import scipy.sparse as sp
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

from fastkm import KMeans, sweep

forms = pytest.mark.parametrize("form", [np.asarray, sp.csr_array])


def cosine(k, **params):
    return KMeans(k, metric="cosine", **{"random_state": 0, **params})


def spherical(X):
    """Rows as the kernels see them: times one over their length."""
    X = np.asarray(X, np.float64)
    lengths = np.sqrt(reference.squared_distances(X, np.zeros((1, X.shape[1]))))
    return X * np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 0)


def directions(rng, n=600, d=27, k=5, noise=1.0):
    X = rng.normal(size=(k, d))[rng.integers(k, size=n)] + rng.normal(scale=noise, size=(n, d))
    return X * rng.lognormal(0, 2, (n, 1))


def assert_describes(model, X, dense, weights=None):
    centers, rows = model.cluster_centers_, spherical(dense)
    weights = np.any(dense, axis=1) * (1.0 if weights is None else weights)
    rtol = 1e-6 if centers.dtype == np.float32 else 1e-9
    assert_allclose(np.linalg.norm(centers, axis=1), 1, rtol=rtol)
    assert_array_equal(model.labels_, reference.nearest(rows, centers))
    assert_array_equal(model.predict(X), model.labels_)
    inertia = reference.inertia(rows, centers, weights)
    assert_allclose(model.inertia_, inertia, rtol=1e-9)
    assert_allclose(model.distortion_, inertia / weights.sum(), rtol=1e-9)
    assert_allclose(-model.score(X, sample_weight=weights), inertia, rtol=1e-9)
    chords = np.sqrt(reference.squared_distances(rows, centers))
    assert_allclose(model.transform(X), chords, rtol=10 * rtol)


def assert_follows_reference(X, dense, rng):
    weights, start = rng.random(len(dense)), dense[:6]
    centers = spherical(start)
    for n_iter in 1, 2, 3:
        labels = reference.nearest(spherical(dense), centers)
        centers = spherical(reference.means(spherical(dense), labels, centers, weights))
        model = cosine(6, init=start, max_iter=n_iter, tol=0).fit(X, sample_weight=weights)
        assert_allclose(
            model.cluster_centers_, centers, atol=np.finfo(model.cluster_centers_.dtype).eps * 20
        )
        assert_describes(model, X, dense, weights)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16, np.int8])
def test_dense_iterations_equal_the_reference(dtype, precision, pruner, rng):
    dense = directions(rng, 300).clip(-100, 100)
    dense = (rng.integers(-128, 128, dense.shape) if dtype is np.int8 else dense).astype(dtype)
    assert_follows_reference(dense, dense, rng)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_sparse_iterations_equal_the_reference(dtype, build, rng):
    dense = (directions(rng) * (rng.random((600, 27)) < 0.5)).astype(dtype)
    assert_follows_reference(sp.csr_array(dense), dense, rng)


@forms
@pytest.mark.parametrize("n", [200, 6000])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_every_algorithm_describes_its_centres_on_any_threads(algorithm, form, n, dtype, rng):
    dense, weights = directions(rng, n).astype(dtype), rng.integers(3, size=n)
    dense[::9] = 0
    X = form(dense)
    model, other = (
        cosine(3, algorithm=algorithm, n_threads=threads).fit(X, sample_weight=weights)
        for threads in (1, 3)
    )
    assert_describes(model, X, dense, weights)
    assert_array_equal(model.cluster_centers_, other.cluster_centers_)


@forms
def test_many_centres_are_trained_on_two_levels(form, rng):
    dense = directions(rng, 1500, 8).astype(np.float32)
    dense[:100] = 0
    assert_describes(cosine(512, algorithm="fast").fit(form(dense)), form(dense), dense)


def test_repeated_rows_are_merged_without_changing_their_meaning(rng):
    pixels = rng.integers(6, size=(140_000, 3), dtype=np.uint8)
    assert_describes(cosine(4).fit(pixels), pixels, pixels)


@forms
def test_lengths_change_nothing_even_where_their_squares_overflow(form, build, rng):
    dense = directions(rng)
    scaled = dense * 2.0 ** rng.integers(-900, 900, (len(dense), 1))
    model, expected = (cosine(5).fit(form(X)) for X in (scaled, dense))
    assert_array_equal(model.labels_, expected.labels_)
    assert_allclose(model.cluster_centers_, expected.cluster_centers_, atol=1e-14)


@forms
def test_extreme_rows_have_directions_unless_one_over_their_length_overflows(form):
    X = np.array([[1e-308, 0], [0, 1e-308], [1.7e308, 1e308], [1e308, 1.7e308]])
    model = KMeans.from_centers(np.eye(2), metric="cosine")
    assert model.predict(form(X)).tolist() == [0, 1, 0, 1]
    with pytest.raises(ValueError, match="too small to scale in row 1"):
        model.predict(form(np.array([[1, 0], [5e-324, 0]])))


@forms
def test_j_is_twice_the_mean_cosine_distance(form, rng):
    dense = directions(rng)
    model = cosine(5).fit(form(dense))
    cosines = spherical(dense) @ model.cluster_centers_.T
    assert_allclose(model.distortion_, 2 * (1 - cosines.max(axis=1)).mean())
    assert_allclose(1 - model.transform(form(dense)) ** 2 / 2, cosines, atol=1e-12)


@forms
def test_ties_and_near_ties_are_decided_by_the_formula(form, precision, rng):
    dense = (rng.random((400, 40)) < 0.1) * rng.integers(1, 9, (400, 1)) * 1.0
    centers = spherical(np.vstack([np.eye(40)[:20], np.eye(40)[:3], np.ones((2, 40))]))
    dense[200:] += 1e-13 * rng.random((200, 40))
    labels = KMeans.from_centers(centers, metric="cosine").predict(form(dense))
    assert_array_equal(labels, reference.nearest(spherical(dense), centers))


@forms
def test_rows_that_point_almost_one_way_keep_their_digits(form, build, rng):
    dense = rng.normal(size=(300, 9)) + 1e5
    assert_describes(cosine(3).fit(form(dense)), form(dense), dense)


@forms
def test_a_zero_row_weighs_nothing_and_is_at_distance_one(form, rng):
    dense = directions(rng)
    padded = np.vstack([np.zeros((50, 27)), dense])
    model, expected = (cosine(5, init=dense[:5]).fit(form(X)) for X in (padded, dense))
    assert_allclose(model.cluster_centers_, expected.cluster_centers_, atol=1e-14)
    assert_allclose(model.distortion_, expected.distortion_)
    assert model.cluster_sizes_.sum() == len(padded)
    assert_allclose(model.transform(form(padded[:1])), 1)
    assert model.score(form(padded[:1])) == 0


@forms
def test_rows_that_cancel_still_get_a_centre_of_length_one(form, algorithm):
    dense = np.array([[3.0, 0], [-2, 0]])
    model = cosine(1, algorithm=algorithm).fit(form(dense))
    assert_describes(model, form(dense), dense)
    assert model.distortion_ == 2


@forms
def test_a_sweep_has_centres_of_length_one_where_the_first_row_is_zero(form):
    dense = np.array([[0, 0], [3.0, 0], [-2, 0]])
    result = sweep(form(dense), [1, 2], metric="cosine", random_state=0)
    assert_allclose(result.distortions, [2, 0])


@forms
def test_too_few_directions_give_a_warning(form, algorithm):
    dense = np.array([[1.0, 0], [4, 0], [0, 2], [0, 8], [0, 0]])
    with pytest.warns(UserWarning, match="distinct clusters"):
        model = cosine(3, algorithm=algorithm).fit(form(dense))
    assert_describes(model, form(dense), dense)


@forms
def test_one_column_is_split_by_sign(form, algorithm, rng):
    dense = rng.normal(size=(50, 1))
    model = cosine(2, algorithm=algorithm).fit(form(dense))
    assert_array_equal(model.labels_, dense[:, 0] > 0)


@forms
@pytest.mark.parametrize(("bad", "word"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_a_bad_value_is_named_by_row_and_column(form, bad, word, algorithm, build, rng):
    dense = directions(rng, 5000)
    dense[4321, 5] = bad
    fitted = KMeans.from_centers(dense[:3], metric="cosine")
    for call in cosine(3, algorithm=algorithm).fit, fitted.predict, fitted.transform, fitted.score:
        with pytest.raises(ValueError, match=f"{word} in row 4321, column 5"):
            call(form(dense))


@forms
def test_what_has_no_direction_is_refused(form):
    with pytest.raises(ValueError, match="none has a direction"):
        cosine(1).fit(form(np.zeros((3, 2))))
    with pytest.raises(ValueError, match="Centre 1 is zero"):
        cosine(2, init=[[1, 0], [0, 0]]).fit(form(np.eye(2)))


def test_given_centres_count_by_direction_and_a_pickle_keeps_the_metric(rng):
    X = directions(rng)
    model = pickle.loads(pickle.dumps(KMeans.from_centers(X[:4], metric="cosine")))
    assert_array_equal(model.predict(X), (X @ spherical(X[:4]).T).argmax(axis=1))


def test_no_scaled_copy_is_made(algorithm, rng):
    X = directions(rng, 40_000, 128, noise=0.1).astype(np.float32)
    X.flags.writeable = False
    tracemalloc.start()
    cosine(2, algorithm=algorithm).fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2 + 48 * len(X)


@pytest.mark.parametrize("criterion", ["elbow", "calinski_harabasz", "bic", "silhouette", "gap"])
def test_a_sweep_finds_the_directions(criterion, rng):
    X = (np.eye(9)[rng.integers(4, size=500)] + rng.normal(0, 0.05, (500, 9))) * rng.lognormal(
        0, 2, (500, 1)
    )
    X[::50] = 0
    result = sweep(X, range(1, 7), criterion=criterion, metric="cosine", random_state=0)
    assert result.best_k == 4
    assert_allclose(np.linalg.norm(result[4].cluster_centers_, axis=1), 1)


def test_a_plot_shows_directions_and_a_summary_the_rows_as_given(rng):
    X = directions(rng, d=2)
    model = cosine(3).fit(X)
    dots = model.plot(X, Figure().subplots()).collections[0].get_offsets()
    assert_allclose(np.hypot(*dots.T), 1)
    assert_allclose(model.summary(X).means[0], X[model.labels_ == 0].mean(axis=0))
