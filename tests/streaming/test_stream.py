"""partial_fit ends near the full fit in any order, in bounded memory, and can be resumed."""

import pickle
import pickletools
from concurrent.futures import ThreadPoolExecutor

import dask.array as da
import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from fastkm import KMeans, sweep
from fastkm._streaming import stream


def blobs(n, k=12, d=6, spread=6):
    """Rows sorted by cluster, and their clusters."""
    rng = np.random.default_rng(1)
    labels = np.sort(rng.integers(k, size=n))
    return rng.normal(size=(k, d))[labels] * spread + rng.normal(size=(n, d)), labels


def feed(model, X, size, weights=None):
    for start in range(0, X.shape[0], size):
        part = slice(start, start + size)
        model.partial_fit(X[part], sample_weight=None if weights is None else weights[part])
    return model


def excess(model, X, weights=None):
    full = KMeans(model.n_clusters, metric=model.metric, random_state=0).fit(X, None, weights)
    return -model.score(X, None, weights) / full.inertia_ - 1


@pytest.mark.parametrize("size", [7, 500, 30_000])
@pytest.mark.parametrize("order", ["sorted", "shuffled"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("spread", [1, 6])
def test_a_stream_ends_near_the_full_fit(spread, metric, order, size, rng):
    X = blobs(3000 if size < 12 else 30_000, spread=spread)[0]
    X = X if order == "sorted" else rng.permutation(X)
    assert excess(feed(KMeans(12, metric=metric, random_state=0), X, size), X) < 0.05


@pytest.mark.parametrize("size", [100, 300, 1000, 4000])
@pytest.mark.parametrize("seed", range(3))
def test_a_stream_that_starts_between_the_clusters_finds_them(seed, size, rng):
    """The first rows draw every centre to a corner between four clusters of a grid."""
    noise = rng.normal(scale=0.25, size=(20_000, 2))
    X = (rng.integers(6, size=(20_000, 2)) + noise)[np.argsort(-np.hypot(*noise.T))]
    assert excess(feed(KMeans(36, random_state=seed), X, size), X) < 0.05


@pytest.mark.parametrize("size", [100, 1000, 4000])
@pytest.mark.parametrize("side", [3, 4, 5])
def test_groups_that_emerge_from_an_even_spread_are_found(side, size, rng):
    """Centres that tile the first rows fit the later ones no worse, and their means stay put."""
    noise = rng.normal(scale=0.25, size=(36_000, 2))
    X = (rng.integers(side, size=(36_000, 2)) + noise)[np.argsort(-np.hypot(*noise.T))]
    assert excess(feed(KMeans(side**2, random_state=0), X, size), X) < 0.05


def test_every_algorithm_follows_a_sorted_stream(algorithm):
    X = blobs(8000)[0]
    assert excess(feed(KMeans(12, algorithm=algorithm, random_state=0), X, 400), X) < 0.05


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_sparse_stream_keeps_a_sparse_sample(metric, rng):
    topics = np.sort(rng.integers(5, size=6000))
    columns = topics[:, None] * 1000 + rng.integers(12, size=(6000, 8))
    X = scipy.sparse.csr_array(
        (np.ones(48_000), columns.ravel(), np.arange(6001) * 8), (6000, 5000)
    )
    model = feed(KMeans(5, metric=metric, random_state=0), X, 300)
    assert excess(model, X) < 0.05
    assert len(pickle.dumps(model)) < 2_000_000  # a dense sample would take 80 MB
    model.partial_fit(X[:9].toarray())
    assert excess(feed(pickle.loads(pickle.dumps(model)), 3 * X, 2000), 2 * X) < 0.5


@pytest.mark.parametrize("place", [0, 20_000, 39_997])
def test_a_few_distant_rows_get_a_centre(place, rng):
    X = rng.permutation(blobs(40_000, k=4)[0])
    X[place : place + 3] += 1000
    assert excess(feed(KMeans(5, random_state=0), X, 1000), X) < 0.05


def test_weights_count(rng):
    X, labels = blobs(20_000, spread=2)
    weights = rng.exponential(size=len(X)) * np.where(labels % 3, 1e-3, 1) * (X[:, 0] < 3)
    weights[::100] += 1e-9
    assert excess(feed(KMeans(8, random_state=0), X, 500, weights), X, weights) < 0.05


@pytest.mark.parametrize("k", [1, 4])
def test_distinct_clusters_get_the_means_of_all_their_rows(k, rng):
    X = rng.permutation(blobs(50_000, k=k, spread=50)[0]) + 1e6
    model = feed(KMeans(k, tol=0, random_state=0), X, 1000)
    labels = model.predict(X)
    means = [X[labels == j].mean(axis=0) for j in range(k)]
    assert_allclose(model.cluster_centers_, means, rtol=0, atol=1e-7)


@pytest.mark.parametrize("tol", [0, 1e-4])
def test_wide_centres_lag_their_means_by_a_bounded_share_of_the_inertia(tol, rng):
    X = rng.permutation(blobs(4000, k=8, d=512)[0])
    model = feed(KMeans(8, tol=tol, random_state=0), X, 40)
    labels = model.predict(X)
    means = np.array([X[labels == j].mean(axis=0) for j in range(8)])
    assert -model.score(X) <= ((X - means[labels]) ** 2).sum() * (1 + 30 * tol + 1e-12)


@pytest.mark.parametrize("dtype", ["d", "f", "e", "B", "i"])
def test_attributes_describe_the_last_chunk_exactly(dtype, rng):
    model = KMeans(12, random_state=0)
    for chunk in np.split((blobs(3000)[0] + 60).astype(dtype), [1, 3, 9, 40, 500, 2000, 2001]):
        before = chunk.copy()
        model.partial_fit(chunk)
        assert model.cluster_centers_.shape == (12, 6)
        assert model.cluster_centers_.dtype == ("d" if dtype in "di" else "f")
        assert_array_equal(model.labels_, model.predict(chunk))
        assert_array_equal(model.cluster_sizes_, np.bincount(model.labels_, minlength=12))
        assert model.inertia_ == pytest.approx(-model.score(chunk))
        assert_array_equal(chunk, before)


def test_chunks_may_change_type_and_share_a_buffer():
    X = (blobs(6000)[0] + 60).round()
    model, buffers = KMeans(12, random_state=0), [np.empty((200, 6), code) for code in "Bbfde"]
    for i, chunk in enumerate(np.split(X, 30)):
        buffers[i % 5][:] = chunk
        model.partial_fit(buffers[i % 5])
    assert excess(model, X) < 0.05


def test_dense_chunks_of_any_type_mix_with_sparse_ones(rng):
    X, model = rng.permutation(blobs(12_000)[0] + 60).round(), KMeans(12, random_state=0)
    for chunk, code in zip(np.split(X, 12), "eBbi" * 3, strict=True):
        model.partial_fit(chunk[:500].astype(code)).partial_fit(scipy.sparse.csr_array(chunk[500:]))
    assert excess(model, X) < 0.05


def test_float32_chunks_never_narrow_float64_centres(rng):
    X = rng.permutation(blobs(3000, k=2)[0]).astype("f")
    model = feed(KMeans.from_centers(np.vstack([X[:2], np.full(6, 1e50)]), random_state=0), X, 500)
    assert model.cluster_centers_.dtype == np.float64
    assert excess(model, X) < 0.05


@pytest.mark.parametrize("size", [1, 500])
def test_rows_too_close_to_square_are_refused(size):
    with pytest.raises(ValueError, match="too little to square"):
        feed(KMeans(3, random_state=0), blobs(1000)[0] * 1e-170, size)


def test_the_largest_weights_that_a_fit_takes_serve_a_stream():
    X = blobs(12_000)[0]
    assert excess(feed(KMeans(12, random_state=0), X, 3000, np.full(len(X), 9e99)), X) < 0.05


def test_the_first_rows_become_the_centres():
    X = np.arange(10.0).reshape(5, 2) ** 2
    model = feed(KMeans(5, random_state=0), X[[0, 0, 1, 2, 2, 3, 4]], 1)
    assert_array_equal(np.sort(model.cluster_centers_, axis=0), X)


def test_zero_rows_teach_nothing_under_the_cosine_metric():
    model = KMeans(2, metric="cosine", random_state=0).partial_fit([[1.0, 0], [0, 1], [0, 0]])
    before = model.cluster_centers_.copy()
    assert_array_equal(model.partial_fit(np.zeros((3, 2))).cluster_centers_, before)


def test_clusters_keep_their_numbers(rng):
    X = rng.permutation(blobs(40_000)[0])
    model = feed(KMeans(12, random_state=0), X[:1000], 500)
    labels = model.predict(X)
    assert np.mean(feed(model, X[1000:], 500).predict(X) == labels) > 0.99


def test_memory_is_bounded(rng):
    model, sizes = KMeans(4, random_state=0), []
    for step in range(150):
        model.partial_fit(rng.normal(size=(2000, 4)) + step // 50 * 9)
        sizes.append(len(pickle.dumps(model)))
    assert max(sizes) < (stream.SLACK + 0.5) * stream.FEWEST_ROWS * (4 * 8 + 12)


def test_a_stream_goes_on_from_a_fit_and_a_fit_starts_afresh():
    X, labels = blobs(12_000)
    model = KMeans(12, random_state=0).fit(X[labels < 8])
    assert excess(feed(model, X[labels >= 8], 300), X) < 0.05
    fresh = KMeans(12, random_state=0).fit(X[:500])
    assert pickle.dumps(model.fit(X[:500])) == pickle.dumps(fresh)


def test_a_fit_weighs_as_much_as_its_rows():
    model = KMeans(1).fit([[0.0], [2.0]], sample_weight=[4, 4]).partial_fit([[10.0]])
    assert model.cluster_centers_.tolist() == [[2.0]]


@pytest.mark.parametrize("start", [KMeans.from_centers, lambda C: KMeans(3, init=C)])
def test_given_centres_are_kept_until_rows_say_otherwise(start, rng):
    model = start([[0.0], [10.0], [20.0]]).partial_fit([[11.0]])
    assert model.cluster_centers_.tolist() == [[0], [11], [20]]
    X = rng.normal(size=(3000, 1)) + rng.integers(3, size=(3000, 1)) * 9 + 11
    assert excess(feed(model, X, 100), X) < 0.05


def test_a_pickle_resumes_to_the_bit_on_any_number_of_threads(rng):
    X = blobs(30_000, d=30)[0]
    whole = feed(KMeans(12, random_state=0, n_threads=1), X, 5000)
    stored = pickle.dumps(feed(KMeans(12, random_state=0, n_threads=3), X[:15_000], 5000), 2)
    resumed = feed(pickle.loads(stored), X[15_000:], 5000)
    assert_array_equal(resumed.cluster_centers_, whole.cluster_centers_)
    classes = {name for op, name, _ in pickletools.genops(stored) if op.name == "GLOBAL"}
    assert {name for name in classes if not name.startswith(("numpy", "_codecs"))} == {
        "fastkm KMeans"
    }


def test_a_failed_call_changes_nothing(monkeypatch):
    X = blobs(3000)[0]
    for model in KMeans(12, random_state=0), feed(KMeans(12, random_state=0), X[:500], 100):
        before = pickle.dumps(model)
        for n in 2, 100:
            with pytest.raises(ValueError, match=f"NaN in row {n}, column 0"):
                model.partial_fit(np.vstack([X[:n], X[:1] * np.nan]))
        with monkeypatch.context() as patch:
            patch.setattr(stream, "search", lambda *_: 1 / 0)
            with pytest.raises(ZeroDivisionError):
                model.partial_fit(X)
        assert pickle.dumps(model) == before
    with pytest.raises(ValueError, match="n_clusters is 5, but the model has 12"):
        model.set_params(n_clusters=5).partial_fit(X)


def test_a_stream_refuses_centres_of_another_shape():
    X = blobs(300)[0]
    model = KMeans(4, random_state=0).partial_fit(X).set_params(n_clusters=9)
    model.cluster_centers_ = X[:9]
    with pytest.raises(ValueError, match="cluster_centers_ no longer has the shape"):
        model.partial_fit(X)


def test_centres_keep_length_one_when_their_type_widens(rng):
    X = rng.normal(size=(5000, 2))
    model = KMeans(20, metric="cosine", random_state=0).partial_fit(X.astype("f"))
    lengths = np.linalg.norm(model.partial_fit(X[:1]).cluster_centers_, axis=1)
    assert_allclose(lengths, 1, rtol=1e-15)


def test_a_summary_describes_any_rows_of_a_stream():
    X = blobs(3000)[0]
    model = feed(KMeans(12, random_state=0), X, 1000)
    for rows in X, X[:1000]:
        assert_array_equal(model.summary(rows).sizes, np.bincount(model.predict(rows), None, 12))


def test_a_steady_stream_needs_no_search_and_a_crowded_cluster_is_split(rng, monkeypatch):
    searches, search = [], stream._search
    monkeypatch.setattr(stream, "_search", lambda *given: searches.append(1) or search(*given))
    X = rng.random((40_000, 1))
    model = feed(KMeans(8, random_state=0), X[:20_000], 2000)
    searches.clear()
    feed(model, X[20_000:], 2000)
    assert not searches
    assert excess(feed(model, X / 8, 2000), np.vstack([X, X / 8])) < 0.05


@pytest.mark.parametrize(
    "start",
    [lambda X, w: KMeans(2).fit(X, None, w), lambda X, w: sweep(X, [2], sample_weight=w)[2]],
)
def test_each_cluster_of_a_fit_keeps_its_own_weight(start):
    model = pickle.loads(pickle.dumps(start([[0.0, 0], [100, 0]], [1, 999])))
    model.partial_fit([[2.0, 0], [110, 0]])
    assert_allclose(model.cluster_centers_, [[1, 0], [100.01, 0]])


def test_a_cosine_fit_goes_on_to_the_direction_of_all_rows():
    model = KMeans(1, metric="cosine").fit([[1.0, 0], [0, 1]]).partial_fit([[5.0, 0]])
    assert_allclose(model.cluster_centers_, [[2, 1]] / np.sqrt(5))


def test_threads_that_share_a_stream_lose_no_chunk():
    model = KMeans(1, random_state=0)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(model.partial_fit, [np.full((5000, 8), i) for i in range(60)]))
    assert_allclose(model.cluster_centers_, 29.5)


@pytest.mark.filterwarnings("ignore::fastkm.ConvergenceWarning")
@pytest.mark.parametrize("init", ["k-means++", "random"])
@pytest.mark.parametrize("steep", ["weights", "zero rows"])
def test_a_sample_may_have_fewer_rows_than_clusters(algorithm, init, steep, rng):
    X, weights, metric = rng.normal(size=(60_000, 3)), 0.5 ** np.arange(60_000.0), "euclidean"
    if steep == "zero rows":
        X[5:], weights, metric = 0, None, "cosine"
    params = {"algorithm": algorithm, "init": init, "metric": metric, "max_iter": 3, "n_init": 1}
    for model in (
        KMeans(50, **params).partial_fit(X, sample_weight=weights),
        KMeans(50, **params).fit(da.from_array(X, 20_000), sample_weight=weights),
        sweep(X, [3, 50], sample_weight=weights, **params)[50],
    ):
        assert -model.score(X, sample_weight=weights) < 1e-3


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("form", [scipy.sparse.csr_array, np.float16, np.uint8])
def test_a_steady_stream_of_any_kind_passes_the_check_of_its_spreads(
    form, metric, rng, monkeypatch
):
    verdicts, differ = [], stream.drift.spreads_differ
    monkeypatch.setattr(stream.drift, "spreads_differ", lambda *a: verdicts.append(differ(*a)))
    X = form(rng.permutation(blobs(20_000, k=4)[0] + 60) * [1, 1, 0, 1, 1, 1])
    feed(KMeans(4, metric=metric, random_state=0), X, 2000, rng.random(20_000))
    assert set(verdicts) == {False}
