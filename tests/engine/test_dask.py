"""Dask arrays give what the same rows give in memory. test_dask_workers.py has real workers."""

import pickle
import pickletools

import dask
import dask.array as da
import numpy as np
import pytest
import reference
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from fastkm import KMeans, kmeans_plusplus, sweep
from fastkm._data import as_source
from fastkm._data import dask as dask_rows
from fastkm._engine.chunk_tasks import ChunkAssignment
from fastkm._selection import curve


@pytest.fixture(autouse=True)
def one_task_at_a_time():
    with dask.config.set(scheduler="synchronous"):
        yield


def blobs(rng, n=3000, d=5, k=6, spread=4):
    return rng.normal(size=(n, d)) + rng.normal(scale=spread, size=(k, d))[rng.integers(k, size=n)]


def chunked(X):
    """Uneven chunks, among them empty ones and one of a single row."""
    third = len(X) // 3
    return da.from_array(X, ((0, third, 1, 0, len(X) - third - 1, 0), *X.shape[1:]))


def unknown(X):
    """Chunks whose lengths Dask does not know."""
    lazy = chunked(X)
    return lazy[da.ones(len(X), dtype=bool, chunks=lazy.chunks[:1])]


def assert_describes(model, X, weights=None):
    assert isinstance(model.labels_, da.Array)
    model.labels_ = model.labels_.compute()
    reference.assert_describes(model, X, weights)


def assert_same_fit(model, expected, rtol=1e-11):
    assert_allclose(model.cluster_centers_, expected.cluster_centers_, rtol=rtol, atol=rtol)
    assert_array_equal(model.labels_.compute(), expected.labels_)
    assert_array_equal(model.cluster_sizes_, expected.cluster_sizes_)
    assert_allclose(model.inertia_, expected.inertia_, rtol=1e-9)
    assert_allclose(model.distortion_, expected.distortion_, rtol=1e-9)
    assert (model.n_iter_, model.converged_) == (expected.n_iter_, expected.converged_)
    assert model.cluster_centers_.dtype == expected.cluster_centers_.dtype


LAYOUTS = {
    "uneven": chunked,
    "unknown lengths": unknown,
    "split columns": lambda X: da.from_array(X, (700, 2)),
    "recomputed": lambda X: chunked(X).map_blocks(np.asfortranarray),
    "many chunks": lambda X: da.from_array(X, (len(X) // (dask_rows.FAN_IN + 3), -1)),
    "sparse": lambda X: chunked(X).map_blocks(scipy.sparse.csr_array),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_from_the_same_centres_every_layout_gives_the_fit_in_memory(layout, metric, rng):
    X = blobs(rng)
    weights = rng.random(len(X)) * (np.arange(len(X)) > 1000)  # two chunks weigh nothing
    params = {"init": X[:7], "metric": metric, "max_iter": 12}
    expected = KMeans(7, **params).fit(X, sample_weight=weights)
    lazy = LAYOUTS[layout](X)
    model = KMeans(7, **params).fit(lazy, sample_weight=weights)
    assert_same_fit(model, expected)
    assert_array_equal(model.predict(lazy).compute(), expected.labels_)
    assert_allclose(model.transform(lazy).compute(), model.transform(X), rtol=1e-9)
    assert_allclose(model.score(lazy), model.score(X), rtol=1e-12)


@pytest.mark.parametrize("dtype", ["float32", "float16", "uint8", "int64", "bool"])
def test_each_type_gives_the_fit_in_memory(dtype, build, rng):
    X = np.abs(blobs(rng, 900, 30) * 5).astype(int).astype(dtype)
    params = {"init": X[:4] + rng.random((4, 30)), "max_iter": 4}
    model = KMeans(4, **params).fit(chunked(X))
    assert_same_fit(model, KMeans(4, **params).fit(X), rtol=1e-6)
    distances = model.transform(chunked(X))
    assert distances.dtype == distances.compute().dtype == model.transform(X).dtype


@pytest.mark.parametrize(
    "form", [np.asarray, list, chunked, unknown, lambda w: da.from_array(w, 77)]
)
@pytest.mark.parametrize("layout", [chunked, unknown])
def test_weights_may_be_chunked_in_any_way(form, layout, rng):
    X, weights = blobs(rng, 600), rng.integers(4, size=600)
    model = KMeans(3, init=X[:3]).fit(layout(X), sample_weight=form(weights))
    assert_same_fit(model, KMeans(3, init=X[:3]).fit(X, sample_weight=weights))


@pytest.mark.parametrize("n", [300, 12_000])
@pytest.mark.parametrize("init", ["k-means++", "random", lambda X, k, random_state: X[:k]])
def test_every_algorithm_describes_its_centres(algorithm, init, n, rng):
    X, weights = blobs(rng, n), rng.random(n)
    model = KMeans(4, algorithm=algorithm, init=init, n_init=2, random_state=0)
    assert_describes(model.fit(chunked(X), sample_weight=weights), X, weights)
    assert model.cluster_sizes_.all()


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("layout", ["uneven", "sparse"])
def test_seeded_fits_find_the_clusters_and_number_them_alike(algorithm, metric, layout, rng):
    X = blobs(rng, 12_000, spread=40)
    X = X[X[:, 0].argsort()]  # each chunk sees only some of the clusters
    params = {"algorithm": algorithm, "metric": metric, "random_state": 0}
    model = KMeans(6, **params).fit(LAYOUTS[layout](X))
    assert_array_equal(model.labels_.compute(), KMeans(6, **params).fit(X).labels_)


def test_chunks_of_zero_rows_weigh_nothing_under_cosine(algorithm, rng):
    X = blobs(rng, 12_000, spread=40)
    X[:4001] = 0
    params = {"algorithm": algorithm, "metric": "cosine", "random_state": 0}
    model, expected = KMeans(6, **params).fit(chunked(X)), KMeans(6, **params).fit(X[4001:])
    assert_array_equal(model.labels_.compute()[4001:], expected.labels_)
    assert_allclose(model.distortion_, -model.score(X[4001:]) / 7999, rtol=1e-9)


def test_a_chunk_long_enough_to_be_summed_in_stripes(rng):
    X = blobs(rng, 300_000) + 1e6
    params = {"init": X[:4] + 1e4 * np.eye(4, 5), "max_iter": 3}
    assert_same_fit(KMeans(4, **params).fit(chunked(X)), KMeans(4, **params).fit(X))


def test_many_centres_are_trained_on_two_levels(rng):
    X = rng.random((3000, 2))
    assert_describes(KMeans(512, algorithm="fast", random_state=0).fit(chunked(X)), X)


def test_one_column_is_searched_like_any_other(rng):
    X = blobs(rng, 9000, d=1, k=3, spread=50)
    model = KMeans(3, random_state=0).fit(chunked(X))
    assert_allclose(model.inertia_, KMeans(3).fit(X).inertia_, rtol=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_a_small_distant_group_is_found_and_the_sample_stays_small(seed, rng, monkeypatch):
    X = rng.normal(size=(200_000, 2))
    X[150_000:150_003] += 1000
    sizes, stack = [], dask_rows.stack
    monkeypatch.setattr(dask_rows, "stack", lambda p: sizes.append(sum(map(len, p))) or stack(p))
    model = KMeans(3, random_state=seed, max_iter=2).fit(da.from_array(X, (20_000, 2)))
    assert model.cluster_sizes_.min() == 3
    assert 0 < sum(sizes) < 2000


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_empty_clusters_take_the_farthest_rows(metric, rng):
    X = blobs(rng)
    params = {"init": X[[0, 0, 1, 1, 1, 2]], "metric": metric, "max_iter": 3}
    assert_same_fit(KMeans(6, **params).fit(chunked(X)), KMeans(6, **params).fit(X))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_too_few_distinct_rows_give_a_warning(algorithm, metric, rng):
    X = rng.normal(size=(3, 4))[rng.integers(3, size=5000)]
    with pytest.warns(UserWarning, match="distinct clusters"):
        model = KMeans(5, algorithm=algorithm, metric=metric, random_state=0).fit(chunked(X))
    assert np.count_nonzero(model.cluster_sizes_) == 3
    assert model.inertia_ < 1e-20


@pytest.mark.parametrize("layout", ["uneven", "sparse"])
def test_sums_keep_their_digits_far_from_the_origin_and_after_an_outlier(layout, rng):
    X = blobs(rng) + 1e9
    X[2000] = 1e17
    start = np.vstack([X[:3], np.zeros(5)])
    model = KMeans(4, init=start, tol=0).fit(LAYOUTS[layout](X))
    assert_allclose(
        model.cluster_centers_, KMeans(4, init=start, tol=0).fit(X).cluster_centers_, 1e-13
    )
    assert_describes(model, X)


@pytest.mark.parametrize("seed", range(6))
def test_ties_go_to_the_lowest_index_after_renumbering(seed):
    X = np.random.default_rng(seed).integers(4, size=(200, 2)) * 1.0
    model = KMeans(5, algorithm="lloyd", init="random", n_init=1, max_iter=1, random_state=seed)
    assert_describes(model.fit(chunked(X)), X)


def test_what_workers_remember_and_the_order_of_tasks_change_no_bit(pruner, rng, monkeypatch):
    X = rng.random((20_000, 40))
    built, build = [], ChunkAssignment.__init__
    monkeypatch.setattr(ChunkAssignment, "__init__", lambda *a: built.append(1) or build(*a))
    params = {"n_clusters": 20, "algorithm": "lloyd", "max_iter": 6, "random_state": 0}
    kept = KMeans(**params).fit(chunked(X))
    assert len(built) == 3  # once a chunk
    with dask.config.set(scheduler="threads", num_workers=3):
        forgotten = KMeans(**params).fit(chunked(X).map_blocks(np.copy))
    assert len(built) >= 3 * 7
    assert_array_equal(kept.cluster_centers_, forgotten.cluster_centers_)
    assert kept.inertia_ == forgotten.inertia_


def test_predict_and_transform_compute_nothing_and_keep_their_own_centres(rng):
    X = blobs(rng)
    model = KMeans(3, random_state=0).fit(chunked(X))
    expected = model.predict(X)
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed")):
        labels, distances = model.predict(unknown(X)), model.transform(unknown(X))
    model.cluster_centers_[:] = 0
    assert_array_equal(model.labels_.compute(), expected)
    assert_array_equal(labels.compute(), expected)
    assert_array_equal(distances.compute().argmin(axis=1), expected)


def test_a_pickle_holds_neither_the_rows_nor_dask(rng):
    X = blobs(rng)
    model = KMeans(3, random_state=0).fit(chunked(X))
    stored = pickle.dumps(model)
    words = [word for _, word, _ in pickletools.genops(stored) if isinstance(word, str)]
    assert not [word for word in words if word.startswith(("dask", "fastkm."))]
    assert len(stored) < 2000
    assert_array_equal(pickle.loads(stored).predict(X), model.labels_.compute())


@pytest.mark.parametrize(("bad", "word"), [(np.nan, "NaN"), (np.inf, "infinity"), (1e200, "large")])
@pytest.mark.parametrize("layout", ["uneven", "unknown lengths", "sparse"])
def test_a_bad_value_is_named_by_its_row_in_the_whole_array(algorithm, bad, word, layout, rng):
    X = blobs(rng, 9000)
    X[[3000, 7777], [2, 1]] = bad
    with pytest.raises(ValueError, match=f"{word}.* row 3000, column 2"):
        KMeans(3, algorithm=algorithm, random_state=0).fit(LAYOUTS[layout](X))


def test_a_bad_value_is_named_by_a_fitted_model_too(rng):
    X = blobs(rng)
    model = KMeans.from_centers(X[:3])
    X[2500, 4] = np.nan
    for lazy in model.predict(chunked(X)), model.transform(chunked(X)):
        with pytest.raises(ValueError, match="NaN in row 2500, column 4"):
            lazy.compute()
    with pytest.raises(ValueError, match="NaN in row 2500, column 4"):
        model.score(unknown(X))
    with pytest.raises(ValueError, match="In chunk 4, X contains NaN in row 1499, column 4"):
        model.predict(unknown(X)).compute()


ONES = np.ones((30, 2))
LATE = np.arange(30) == 25


@pytest.mark.parametrize(
    ("X", "weights", "message"),
    [
        (da.ones(30), None, "2-D"),
        (da.ones((0, 2)), None, "0 sample"),
        (chunked(ONES)[chunked(ONES)[:, 0] < 0], None, "0 sample"),
        (unknown(ONES[:2]), None, "n_samples=2 should be >= n_clusters=3"),
        (chunked(ONES.astype(str)), None, "text"),
        (chunked(ONES * 1j), None, "Complex"),
        (chunked(np.ma.array(ONES, mask=ONES * LATE[:, None])), None, "masked entry in row 25"),
        (chunked(LATE[:, None] * (2**60 + 1)), None, "integer .* in row 25"),
        (chunked(np.arange(60.0).reshape(30, 2) * 1e-170), None, "too little"),
        (chunked(ONES), chunked(1.0 - 2 * LATE), "-1.0 in row 25"),
        (chunked(ONES), da.zeros(30), "zero for every row"),
        (unknown(ONES), da.ones(29), r"shape \(29,\), but X has 30 rows"),
        (chunked(ONES), np.ones(29), r"shape \(29,\), but X has 30 rows"),
    ],
)
def test_bad_input_is_refused_with_its_cause(X, weights, message):
    with pytest.raises(ValueError, match=message):
        KMeans(3, random_state=0).fit(X, sample_weight=weights)


def test_what_needs_all_rows_in_one_place_is_refused(rng):
    X = chunked(blobs(rng))
    model = KMeans(3, random_state=0).fit(X)
    for call in model.partial_fit, model.summary, lambda X: kmeans_plusplus(X, 3):
        with pytest.raises(TypeError, match="X is a Dask array"):
            call(X)


def test_a_summary_of_computed_rows_uses_the_lazy_labels(rng):
    X = blobs(rng)
    model = KMeans(3, random_state=0).fit(unknown(X))
    assert_array_equal(model.summary(X).sizes, model.cluster_sizes_)


def test_a_plot_shows_a_sample(rng):
    from matplotlib.figure import Figure

    X = chunked(blobs(rng, 50_000))
    ax = KMeans(6, random_state=0).fit(X).plot(X, Figure().subplots())
    assert ax.get_title().endswith("of 50,000 rows")


@pytest.mark.parametrize("criterion", ["elbow", "calinski_harabasz", "bic", "silhouette", "gap"])
def test_a_sweep_finds_k_with_true_distortions(criterion, rng):
    X = rng.normal(size=(20_000, 4)) + 12 * np.eye(4)[rng.integers(4, size=20_000)]
    weights = rng.random(len(X))
    result = sweep(
        unknown(X), range(1, 7), criterion=criterion, sample_weight=weights, random_state=0
    )
    assert result.best_k == 4
    assert (np.diff(result.distortions) <= 0).all()
    true = [reference.inertia(X, result[k].cluster_centers_, weights) for k in result]
    assert_allclose(result.distortions * weights.sum(), true, rtol=1e-9)


@pytest.mark.parametrize("criterion", ["calinski_harabasz", "bic", "silhouette"])
@pytest.mark.parametrize("whole", [True, False])
def test_a_small_sweep_scores_as_in_memory(criterion, whole, algorithm, rng):
    X, weights = blobs(rng, 150, k=3, spread=30), rng.integers(1, 4, 150) / (1 if whole else 3)
    params = {"criterion": criterion, "sample_weight": weights, "algorithm": algorithm}
    lazy, expected = (sweep(rows, [2, 3], random_state=0, **params) for rows in (chunked(X), X))
    assert_allclose(lazy.scores, expected.scores, rtol=1e-9)


def test_a_curve_that_would_rise_is_extended_from_the_last_centres(rng):
    X = blobs(rng)
    assignment = curve._extend(as_source(chunked(X), None, 1), X[:3], 5, 0, rng)
    assert assignment.sums.sizes.all()
    assert_array_equal(assignment.centers[:3], X[:3])
    assert assignment.inertia < reference.inertia(X, X[:3])
