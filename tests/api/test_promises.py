"""What holds under every algorithm: exact labels, true figures, and arguments left alone."""

import pickle
import tracemalloc

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

from fastkm import KMeans

CORNERS = np.array([[0, 0], [1, 0], [0, 1], [1, 1]])
GROUPS = {  # middles, spread and type
    "coordinates": ([-33.86, 151.2] + 5e-3 * CORNERS, 1e-4, np.float32),
    "epoch_seconds": (2e9 + 30 * CORNERS, 1, np.float64),
    "pairs_around_zero": (CORNERS * [4e4, 2] - [2e4, 0], 0.04, np.float32),
    "pinpoints": (7 * CORNERS + 2, 2e-5, np.float32),
    "huge": (1e21 * CORNERS, 1e19, np.float32),
    "tiny": (1e-24 * CORNERS, 1e-26, np.float32),
}


@pytest.fixture
def kmeans(algorithm):
    return lambda k, **params: KMeans(k, **{"algorithm": algorithm, "random_state": 0, **params})


def fitted(model):
    return {name: value for name, value in vars(model).items() if name.endswith("_")}


@pytest.mark.parametrize("name", GROUPS)
def test_groups_are_found_and_described_at_any_offset_and_scale(kmeans, build, rng, name):
    middles, spread, dtype = GROUPS[name]
    groups = np.arange(500) % 4
    X = rng.normal(middles[groups], spread).astype(dtype)
    model = kmeans(4).fit(X)
    reference.assert_describes(model, X)
    assert sorted(model.labels_[:4]) == [0, 1, 2, 3]
    assert_array_equal(model.labels_, model.labels_[groups])
    squares = reference.squared_distances(X, model.cluster_centers_)
    assert_allclose(model.transform(X), np.sqrt(squares), rtol=1e-6)


@pytest.mark.parametrize("stop", [{}, {"max_iter": 1}, {"tol": 10}, {"tol": 0}], ids=str)
def test_labels_are_exact_whatever_stops_the_fit(kmeans, pruner, stop):
    X = np.column_stack(np.divmod(np.arange(289), 17)) * 0.1  # full of ties
    for k in (2, 4, 7, 16):
        reference.assert_describes(kmeans(k, **stop).fit(X), X)


@pytest.mark.parametrize(
    ("n", "d", "k"), [(1, 1, 1), (1, 9, 1), (53, 1, 5), (17, 3, 17), (101, 7, 1), (1031, 37, 11)]
)
def test_any_shape_is_fitted(kmeans, build, rng, n, d, k):
    X, weights = rng.normal(size=(n, d)), rng.random(n)
    model = kmeans(k).fit(X, sample_weight=weights)
    reference.assert_describes(model, X, weights)
    assert model.cluster_sizes_.all()


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", "u1", "i1", "i2", "i4", "u8", "g", "O"])
def test_centres_have_the_documented_type(kmeans, dtype):
    model = kmeans(2).fit(np.array([[0], [1], [126], [127]], dtype))
    narrow = dtype in ("f4", "f2", "u1", "i1")
    assert model.cluster_centers_.dtype == (np.float32 if narrow else np.float64)
    assert model.cluster_centers_.tolist() == [[0.5], [126.5]]
    assert (model.labels_.dtype, model.cluster_sizes_.dtype) == (np.int32, np.int64)


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", "u1", "i1"])
def test_cosine_distances_are_chords_between_directions(build, rng, dtype):
    X = rng.integers(1, 128, (50, 21)).astype(dtype)
    directions = X * (1 / np.linalg.norm(X.astype("d"), axis=1, keepdims=True))
    model = KMeans(30, metric="cosine", random_state=0).fit(X)  # some rows lie on their centres
    squares = reference.squared_distances(directions, model.cluster_centers_)
    assert_allclose(model.transform(X), np.sqrt(squares), rtol=2e-6, atol=1e-15)


def test_sums_over_millions_of_float32_rows_keep_their_digits():
    values = np.float32([0.1, 0.7, 300.1, 300.7])
    X = np.tile(values, 750_000)[:, None]
    model = KMeans(2, init=[[0], [300]]).fit(X)
    centers = values.astype("d").reshape(2, 2).mean(axis=1, keepdims=True).astype("f")
    assert_array_equal(model.cluster_centers_, centers)
    assert_allclose(model.distortion_, reference.inertia(X[:4], centers) / 4, rtol=1e-9)


@pytest.mark.parametrize(("n", "d", "k"), [(60_000, 3, 9), (4000, 40, 40)])
def test_one_seed_gives_one_result_on_any_number_of_threads(kmeans, rng, n, d, k):
    X, weights = rng.normal(size=(n, d)), rng.random(n)
    one, *others = (
        fitted(kmeans(k, max_iter=6, n_threads=threads).fit(X, sample_weight=weights))
        for threads in (1, 2, 5)
    )
    assert_equal(others, [one, one])


@pytest.mark.parametrize("source", [np.random.default_rng, np.random.RandomState])
def test_generators_in_one_state_give_one_result(kmeans, rng, source):
    X = rng.random((300, 4))
    assert_equal(*(fitted(kmeans(9, random_state=source(3)).fit(X)) for _ in range(2)))


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_one_clustering_has_the_same_labels_for_every_seed(kmeans, init):
    X = np.repeat(CORNERS, 5, axis=0)
    for seed in range(5):
        assert_array_equal(kmeans(4, init=init, random_state=seed).fit(X).labels_, X @ [2, 1])


def test_clusters_that_lack_distinct_rows_come_last_for_every_seed(kmeans):
    X = np.repeat(CORNERS, 5, axis=0)
    for seed in range(8):
        with pytest.warns(UserWarning, match="distinct clusters"):
            assert_array_equal(kmeans(7, random_state=seed).fit(X).labels_, X @ [2, 1])


@pytest.mark.parametrize("max_iter", [1, 300])
def test_no_cluster_ends_empty(kmeans, rng, max_iter):
    X = rng.random((200, 2))
    for init in (np.zeros((12, 2)), 1e3 * rng.random((12, 2))):
        model = kmeans(12, init=init, max_iter=max_iter).fit(X)
        assert model.cluster_sizes_.all()
        reference.assert_describes(model, X)


def test_a_cluster_emptied_by_the_last_labelling_is_refilled(kmeans):
    X = np.array([[-1.2], [-1], [1], [1.2]])
    model = kmeans(3, init=[[-2.1], [0], [2.1]], max_iter=1).fit(X)
    assert model.cluster_sizes_.all()
    reference.assert_describes(model, X)


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_rare_rows_among_copies_get_their_own_centres(kmeans, init):
    model = kmeans(4, init=init).fit(np.repeat(CORNERS + 0.1, [50_000, 1, 2, 3], axis=0))
    assert sorted(model.cluster_sizes_) == [1, 2, 3, 50_000]
    assert model.inertia_ == 0


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_too_few_distinct_rows_with_weight_warn_and_fit_perfectly(kmeans, init):
    X = np.repeat(CORNERS + 0.1, 10, axis=0)
    with pytest.warns(UserWarning, match=r"distinct clusters \(3\)"):
        model = kmeans(4, init=init).fit(X, sample_weight=np.arange(40) < 30)
    assert model.n_iter_ < 20
    assert_array_equal(model.cluster_centers_[model.labels_[:30]], X[:30])


@pytest.mark.parametrize("init", ["k-means++", "random", [[3], [-500]]], ids=str)
def test_rows_of_weight_zero_get_no_centre(kmeans, init):
    X = np.array([[2.0], [4], [20], [22]] + [[-500]] * 40)
    model = kmeans(2, init=init).fit(X, sample_weight=X[:, 0] > 0)
    assert sorted(model.cluster_centers_[:, 0]) == [3, 21]
    assert model.inertia_ == 4


def test_arguments_are_neither_changed_nor_aliased(kmeans):
    arguments = X, init, weights = CORNERS * 1.0, CORNERS * 1.0, np.ones(4)  # nothing has to move
    models = kmeans(4, init=init).fit(X, sample_weight=weights), KMeans.from_centers(init)
    assert_equal(arguments, (CORNERS, CORNERS, np.ones(4)))
    for model in models:
        for value in fitted(model).values():
            assert not any(np.shares_memory(value, argument) for argument in arguments)


def test_a_callable_init_cannot_write_to_the_rows(kmeans):
    with pytest.raises(ValueError, match="read-only"):
        kmeans(2, init=lambda X, k, random_state: X.fill(0)).fit(CORNERS * 1.0)


@pytest.mark.parametrize("n", [1, 100, 40_000])
def test_predict_follows_edited_centres(kmeans, rng, n):
    model, X = kmeans(5).fit(rng.random((50, 3))), rng.random((n, 3))
    model.predict(X)
    model.cluster_centers_[:] = model.cluster_centers_[[1, 2, 3, 4, 0]]
    assert_array_equal(model.predict(X), reference.nearest(X, model.cluster_centers_))
    model.cluster_centers_ = np.asfortranarray(rng.random((9, 3)))
    assert_array_equal(model.predict(X), reference.nearest(X, model.cluster_centers_))
    model.cluster_centers_ = rng.random((4, 3)).tolist()
    assert_array_equal(model.predict(X), reference.nearest(X, model.cluster_centers_))


def test_a_failed_or_interrupted_fit_leaves_the_model_as_it_was(kmeans, rng):
    model = kmeans(3).fit(rng.random((50, 2)))
    before = pickle.dumps(fitted(model))
    starts = [np.eye(3)]

    def interrupt_second_start(X, k, random_state):
        if not starts:
            raise KeyboardInterrupt
        return starts.pop()

    with pytest.raises(ValueError, match="NaN"):
        model.fit(np.full((9, 4), np.nan))
    with pytest.raises(UserWarning, match="distinct"):  # warnings are errors here
        model.fit(np.ones((9, 4)))
    with pytest.raises(KeyboardInterrupt):
        model.set_params(init=interrupt_second_start, n_init=2).fit(rng.random((9, 3)))
    assert pickle.dumps(fitted(model)) == before


@pytest.mark.parametrize("on_disk", [False, True])
def test_a_fit_allocates_no_copy_of_the_rows_and_no_table_of_distances(kmeans, tmp_path, on_disk):
    n, d, k = 120_000, 48, 32
    X = np.random.default_rng(0).random((n, d), np.float32) + np.arange(n, dtype="f")[:, None] % k
    if on_disk:
        np.save(tmp_path / "rows.npy", X)
        X = np.load(tmp_path / "rows.npy", mmap_mode="r")
    model = kmeans(k, max_iter=2).fit(X[:2000])
    assert peak_of_fit(model, X) <= (0 if on_disk else X.nbytes / 2) + 48 * n + 64 * k * d


@pytest.mark.parametrize(("dtype", "k"), [("f", 150), ("f", 700), ("e", 300)])
def test_summaries_codes_and_bounds_share_half_of_the_rows_memory(dtype, k):
    n, d = 150_000, 128
    X = np.random.default_rng(0).standard_normal((n, d), np.float32).astype(dtype)
    model = KMeans(k, max_iter=6, random_state=0, n_threads=2)
    assert peak_of_fit(model, X) <= X.nbytes / 2 + 48 * n + 64 * k * d


def peak_of_fit(model, X):
    tracemalloc.start()
    try:
        model.fit(X)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
