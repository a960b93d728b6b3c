"""Sparse rows give what their dense copy gives, and are neither changed nor made dense."""

import tracemalloc

import dask.array as da
import numpy as np
import pytest
import reference
import scipy.sparse as sp
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

from fastkm import KMeans, kmeans_plusplus, sweep


def table(rng, n=400, d=37, density=0.15, dtype=np.float64):
    return (rng.normal(size=(n, d)) * (rng.random((n, d)) < density)).astype(dtype)


def topics(rng, n):
    """Four groups, each with ten columns of its own."""
    own = np.arange(40) // 10 == rng.integers(4, size=(n, 1))
    return own * rng.normal(5, 0.5, (n, 40))


def assert_describes(model, X, dense, weights=None):
    reference.assert_describes(model, dense, weights)
    assert_array_equal(model.predict(X), model.labels_)
    assert_allclose(-model.score(X, sample_weight=weights), model.inertia_, rtol=1e-9)
    squares = reference.squared_distances(dense, model.cluster_centers_)
    rtol = 1e-6 if model.cluster_centers_.dtype == np.float32 else 1e-9
    assert_allclose(model.transform(X), np.sqrt(squares), rtol=rtol)


def wide_indices(dense):
    X = sp.csr_array(dense)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def untidy(dense):
    """Each value in two halves, with the columns in falling order, and a stored zero."""
    columns = [np.r_[row.nonzero()[0][::-1], row.nonzero()[0], 0] for row in dense]
    values = [np.r_[row[own[:-1]] / 2, 0] for row, own in zip(dense, columns, strict=True)]
    starts = np.cumsum([0, *map(len, columns)])
    return sp.csr_matrix((np.concatenate(values), np.concatenate(columns), starts), dense.shape)


def read_only(dense):
    X = sp.csr_array(dense)
    X.data.flags.writeable = X.indices.flags.writeable = X.indptr.flags.writeable = False
    return X


FORMS = [sp.csr_array, sp.csr_matrix, sp.csc_array, sp.coo_matrix, sp.lil_array, sp.dok_array]
FORMS += [sp.bsr_array, wide_indices, untidy, read_only]


@pytest.mark.parametrize("form", FORMS)
def test_every_format_gives_the_same_bits(form, rng):
    dense = table(rng)
    X, expected = form(dense), KMeans(5, random_state=0).fit(sp.csr_array(dense))
    model = KMeans(5, random_state=0).fit(X)
    assert_array_equal(model.cluster_centers_, expected.cluster_centers_)
    assert_describes(model, X, dense)


@pytest.mark.parametrize("form", [sp.csr_array, sp.csc_array, wide_indices, untidy])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_the_stored_arrays_are_never_changed(form, metric, rng):
    X = form(table(rng))
    before = [array.copy() for array in (X.data, X.indices, X.indptr)]

    def careless(rows, k, random_state):
        centers = rows[:k].toarray()
        rows.data[:] = 0
        return centers

    KMeans(3, init=careless, metric=metric).fit(X).transform(X)
    for array, copy in zip((X.data, X.indices, X.indptr), before, strict=True):
        assert_array_equal(array, copy, strict=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("n", "d", "k"), [(1, 1, 1), (67, 1, 3), (131, 9, 17), (300, 131, 33)])
def test_each_iteration_equals_the_reference(n, d, k, dtype, build, rng):
    dense, weights = table(rng, n, d, 0.5, dtype), rng.random(n)
    X, start = sp.csr_array(dense), np.unique(dense, axis=0)[:: max(n // k // 3, 1)][:k]
    steps = reference.lloyd(dense, start, weights)
    for n_iter in 1, 2, 3:
        model = KMeans(k, init=start, max_iter=n_iter, tol=0).fit(X, sample_weight=weights)
        assert_allclose(model.cluster_centers_, next(steps)[0], atol=np.finfo(dtype).eps * 20)
        assert_describes(model, X, dense, weights)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int8", "int32", "int64", "float32"])
def test_each_type_gives_the_centres_of_its_dense_copy(dtype, rng):
    dense = np.abs(table(rng) * 9).astype(dtype)
    start = rng.random((4, 37))
    model, expected = (KMeans(4, init=start).fit(X) for X in (sp.csr_array(dense), dense))
    assert model.cluster_centers_.dtype == expected.cluster_centers_.dtype
    assert_allclose(model.cluster_centers_, expected.cluster_centers_, atol=1e-5)


@pytest.mark.parametrize("n", [200, 6000])
@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_every_algorithm_describes_its_centres_on_any_threads(algorithm, init, n, rng):
    dense, weights = table(rng, n), rng.integers(3, size=n)
    X, params = sp.csr_array(dense), {"algorithm": algorithm, "init": init, "random_state": 0}
    model, other = (
        KMeans(3, n_init=1, n_threads=threads, **params).fit(X, sample_weight=weights)
        for threads in (1, 3)
    )
    assert_describes(model, X, dense, weights)
    assert_array_equal(model.cluster_centers_, other.cluster_centers_)


def test_many_centres_are_trained_on_two_levels(rng):
    dense = table(rng, 1500, 20, 0.4)
    X = sp.csr_array(dense)
    assert_describes(KMeans(512, algorithm="fast", random_state=0).fit(X), X, dense)


def test_ties_go_to_the_lowest_index(build, rng):
    dense = (rng.random((500, 70)) < 0.04) * 0.1
    centers = np.vstack([dense[:40], np.full((2, 70), 0.1 / 3), dense[:3]])
    labels = KMeans.from_centers(centers).predict(sp.csr_array(dense))
    assert_array_equal(labels, reference.nearest(dense, centers))


@pytest.mark.parametrize("offset", [1e4, 1e9, 1e14])
def test_a_column_far_from_zero_costs_no_digits(offset, build, rng):
    dense = table(rng)
    dense[:, 3] += offset
    X = sp.csr_array(dense)
    assert_describes(KMeans(4, random_state=0).fit(X), X, dense)


def test_an_outlier_that_passes_through_a_cluster_leaves_no_trace(rng):
    dense = table(rng)
    dense[7, 2] = 1e17
    X = sp.csr_array(dense)
    model = KMeans(3, init=dense[:3], tol=0).fit(X)
    means = reference.means(dense, model.labels_, model.cluster_centers_)
    assert_allclose(model.cluster_centers_, means, atol=1e-12)
    assert_describes(model, X, dense)


@pytest.mark.parametrize("stored", [0, 1])
def test_empty_rows_are_rows_at_the_origin(stored, algorithm):
    dense = np.zeros((50, 4))
    dense[:stored, 1] = 2
    with pytest.warns(UserWarning, match="distinct clusters"):
        model = KMeans(3, algorithm=algorithm, random_state=0).fit(sp.csr_array(dense))
    assert_describes(model, sp.csr_array(dense), dense)
    assert model.inertia_ == 0


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_rows_are_never_made_dense(algorithm, metric, rng):
    n, d = 3000, 20_000
    X = sp.csr_array(
        (rng.random(3 * n), (np.arange(3 * n) // 3, rng.integers(d, size=3 * n))), (n, d)
    )
    tracemalloc.start()
    KMeans(2, algorithm=algorithm, metric=metric, random_state=0).fit(X).transform(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < n * d * 8 / 20


@pytest.mark.parametrize(("bad", "word"), [(np.nan, "NaN"), (np.inf, "infinity"), (1e200, "large")])
def test_a_bad_value_is_named_by_row_and_column(bad, word, algorithm, build, rng):
    dense = table(rng, 5000)
    dense[4320], dense[4321, 5] = 0, bad
    X, fitted = sp.csr_array(dense), KMeans.from_centers(dense[:3])
    for call in KMeans(3, algorithm=algorithm).fit, fitted.predict, fitted.transform, fitted.score:
        with pytest.raises(ValueError, match=f"{word}.* row 4321, column 5"):
            call(X)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (sp.csr_array((0, 3)), "0 sample"),
        (sp.coo_array(np.ones(3)), "2-D"),
        (sp.csr_array(np.eye(3) * 1j), "Complex"),
        (sp.csr_array((3, 2**31)), "limit"),
        (sp.csr_array(np.eye(3) * 1e-170), "too little"),
        (sp.csr_array(np.array([[1, 1, 1], [0, 0, 2**60 + 1]])), "integer .* row 1, column 2"),
    ],
)
def test_bad_input_is_refused_with_its_cause(X, message):
    with pytest.raises(ValueError, match=message):
        KMeans(2).fit(X)


@pytest.mark.parametrize("dtype", ["uint8", "bool", "float32"])
def test_repeated_entries_add_up_as_scipy_adds_them(dtype):
    X = sp.csr_array((np.array([200, 200, 1], dtype), [0, 0, 1], [0, 2, 3]), (2, 2))
    assert_array_equal(KMeans(1).fit(X).cluster_centers_[0], X.toarray().mean(axis=0))


def test_seeds_are_rows(rng):
    dense = table(rng)
    centers, indices = kmeans_plusplus(sp.csr_array(dense), 6, random_state=0)
    assert_array_equal(centers, dense[indices])


def test_sparse_rows_may_be_the_first_centres(rng):
    X = sp.csr_array(table(rng))
    model, expected = (KMeans(3, init=start).fit(X) for start in (X[:3], X[:3].toarray()))
    assert_array_equal(model.cluster_centers_, expected.cluster_centers_)


@pytest.mark.parametrize("criterion", ["elbow", "calinski_harabasz", "bic", "silhouette", "gap"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_sweep_agrees_with_the_dense_one(criterion, metric, rng):
    dense, params = topics(rng, 300), {"criterion": criterion, "metric": metric, "random_state": 0}
    result, expected = (sweep(X, range(1, 6), **params) for X in (sp.csr_array(dense), dense))
    assert result.best_k == expected.best_k
    assert_allclose(result.distortions[3], expected.distortions[3], rtol=1e-9)


def test_summary_and_plot_read_sparse_rows(rng):
    dense = topics(rng, 300) * rng.choice([-1, 0, 1, 1, 1, 1], (300, 40))
    dense[:, 0] = 7
    X = untidy(dense)
    model = KMeans(4, random_state=0).fit(X)
    for figure, expected in zip(model.summary(X)[1:8], model.summary(dense)[1:8], strict=True):
        assert_allclose(figure, expected, atol=1e-12)
    plots = [model.plot(rows, Figure().subplots()) for rows in (X, dense)]
    assert_allclose(*(ax.collections[0].get_offsets() for ax in plots))


@pytest.mark.parametrize("index", [np.int32, np.int64])
@pytest.mark.parametrize(
    ("name", "place", "value"),
    [("indices", 0, -1), ("indices", -1, 37), ("indptr", 200, 10**6), ("indptr", 200, -1)],
)
def test_indices_out_of_bounds_are_refused(name, place, value, index, rng):
    X = sp.csr_array(table(rng))
    X.indices, X.indptr = X.indices.astype(index), X.indptr.astype(index)
    getattr(X, name)[place] = value
    with pytest.raises(ValueError, match="ind"):
        KMeans(2).fit(X)


@pytest.mark.parametrize("k", [3, 16, 25, 57, 110])
def test_any_number_of_centres_fills_the_vectors(k, build, rng):
    X, centers = table(rng), rng.normal(size=(k, 37))
    labels = KMeans.from_centers(centers).predict(sp.csr_array(X))
    assert_array_equal(labels, reference.nearest(X, centers))


@pytest.mark.parametrize("lacking", [0, 0.1])
@pytest.mark.parametrize("kind", [sp.csr_array, lambda X: da.from_array(sp.csr_array(X), 9000)])
def test_a_column_of_timestamps_costs_no_quality_and_no_digits(algorithm, kind, lacking, rng):
    dense = topics(rng, 20_000)
    dense[:, 7] = 1_700_000_000_123.4 * (rng.random(20_000) >= lacking)
    params = {"n_clusters": 8 if lacking else 4, "random_state": 0, "tol": 0}
    model = KMeans(algorithm=algorithm, n_init=3, **params).fit(kind(dense))
    assert model.inertia_ < 1.01 * KMeans(**params).fit(dense).inertia_
    assert_allclose(model.inertia_, reference.inertia(dense, model.cluster_centers_), rtol=1e-9)
    if model.converged_:
        means = reference.means(dense, np.asarray(model.labels_), model.cluster_centers_)
        assert_allclose(model.cluster_centers_, means, rtol=1e-15, atol=1e-12)


def hashed(dense, d, rng):
    """The columns, in order, spread among d."""
    X, places = sp.csr_array(dense), np.sort(rng.choice(d, dense.shape[1], replace=False))
    return sp.csr_array((X.data, places[X.indices], X.indptr), (len(dense), d))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_unused_columns_change_no_label_even_at_a_tie(metric, build, rng):
    X = hashed((rng.random((500, 70)) < 0.1) * rng.choice([0.1, 0.3, 0.7], (500, 70)), 1000, rng)
    centers = X[X.sum(axis=1) > 0][:40].toarray()
    centers[0, rng.integers(1000, size=9)] = 0.01  # in columns that no row uses
    model = KMeans.from_centers(centers, metric=metric)
    assert_array_equal(model.predict(X), model.predict(X.toarray()))
    sparse, dense = (KMeans(40, init=centers, metric=metric).fit(rows) for rows in (X, X.toarray()))
    assert_array_equal(sparse.labels_, sparse.predict(X.toarray()))
    assert_allclose(sparse.inertia_, dense.inertia_, rtol=0.02)


@pytest.mark.parametrize(
    ("call", "tables"),
    [
        (lambda X: KMeans(4, random_state=0).fit(X), 1),
        (lambda X: KMeans(4, init=X[:4]).fit(X), 3),
        (lambda X: sweep(X, random_state=0)[4], 1),
        (lambda X: KMeans(4, random_state=0).partial_fit(X), 4),
    ],
)
def test_memory_follows_the_columns_in_use(call, tables, rng):
    X = hashed(topics(rng, 1000), 2**20, rng)
    tracemalloc.start()
    model = call(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (tables + 0.5) * model.cluster_centers_.nbytes
    assert model.n_features_in_ == model.cluster_centers_.shape[1] == 2**20
    assert_allclose(-model.score(X), model.inertia_)
    assert model.distortion_ < 2.6


def test_a_bad_value_among_unused_columns_keeps_its_place():
    X = sp.csr_array(([1, np.nan, 2], [5, 900, 7], [0, 1, 2, 3]), (3, 1000))
    model = KMeans.from_centers(X[[0, 2]])
    for call in KMeans(2).fit, KMeans(2).partial_fit, model.predict, sweep:
        with pytest.raises(ValueError, match="NaN in row 1, column 900"):
            call(X)
    model.cluster_centers_[1, 333] = np.nan
    with pytest.raises(ValueError, match="NaN in row 1, column 333"):
        model.predict(X[:1])
