"""Missing values, trimming and decay, beside slow references."""

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import reference
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from fastkm import KMeans, sweep

CORNERS = 10.0 * np.array([[0, 0, 0], [1, 1, 0], [0, 1, 1], [1, 0, 1]])


def groups(rng, n=800):
    return rng.normal(CORNERS[np.arange(n) % 4])


def punctured(X, rng, share=0.2):
    return np.where(rng.random(X.shape) < share, np.nan, X).astype(X.dtype)


def squares_of(X, centers):
    """The formula, with each missing value on the centre."""
    filled = (np.where(np.isnan(X), center, X) for center in centers)
    return np.hstack(
        [reference.squared_distances(x, [c]) for x, c in zip(filled, centers, strict=True)]
    )


def means_of(X, labels, k, weights):
    known = ~np.isnan(X) * weights[:, None]
    values, members = np.nan_to_num(X.astype(float)) * known, labels == np.arange(k)[:, None]
    with np.errstate(invalid="ignore"):
        means = members @ values / (members @ known)
    return np.where(np.isnan(means), values.sum(axis=0) / known.sum(axis=0), means)


@pytest.mark.parametrize(("d", "offset"), [(1, 0), (2, 1e9), (5, 0), (37, 1e3)])
def test_iterations_with_missing_values_are_the_references(precision, pruner, rng, d, offset):
    X, weights = punctured(rng.normal(size=(400, d)) + offset, rng, 0.4), rng.random(400)
    centers = start = rng.normal(0, 0.5, (6, d)) + offset
    weights[np.isnan(X).all(axis=1)] = 0
    for _ in range(6):
        centers = offset + means_of(X - offset, squares_of(X, centers).argmin(axis=1), 6, weights)
    model = KMeans(6, init=start, max_iter=6, tol=0, nan_policy="omit").fit(
        X, sample_weight=weights
    )
    assert_allclose(model.cluster_centers_, centers, rtol=1e-14, atol=1e-10)
    squares = squares_of(X, model.cluster_centers_)
    assert_array_equal(model.labels_, squares.argmin(axis=1))
    assert_array_equal(model.predict(X), model.labels_)
    assert_allclose(model.transform(X), np.sqrt(squares))
    assert_allclose([model.inertia_, -model.score(X, None, weights)], squares.min(axis=1) @ weights)


@pytest.mark.parametrize("n", [800, 40_000])
def test_every_algorithm_finds_groups_with_missing_values(algorithm, rng, n):
    X = punctured(groups(rng, n).astype("f"), rng, 0.1)
    model = KMeans(4, algorithm=algorithm, n_init=3, nan_policy="omit", random_state=0).fit(X)
    assert reference.squared_distances(CORNERS, model.cluster_centers_).min(axis=1).max() < 0.3
    assert_array_equal(model.labels_[:500], squares_of(X[:500], model.cluster_centers_).argmin(1))


def test_an_empty_row_counts_for_nothing_and_an_unseen_column_takes_the_overall_mean():
    X = [[0, 1], [0, 3], [9, np.nan], [11, np.nan], [np.nan, np.nan]]
    model = KMeans(2, nan_policy="omit", random_state=0).fit(X)
    assert model.cluster_centers_.tolist() == [[0, 2], [10, 2]]
    assert (model.labels_.tolist(), model.distortion_) == ([0, 0, 1, 1, 0], 1)
    assert model.transform(X)[-1].tolist() == [0, 0]


VALUES = {"a": [0, None, 9, 11], "b": [1.0, 3.0, None, 20.0]}
LISTED = [list(row) for row in zip(*VALUES.values(), strict=True)]


@pytest.mark.parametrize(
    "X",
    [
        LISTED,
        np.ma.masked_equal([[0, 1], [-1, 3], [9, -1], [11, 20]], -1),
        pd.DataFrame(VALUES),
        pd.DataFrame(VALUES).convert_dtypes(),
        pl.DataFrame(VALUES),
        pa.table(VALUES),
    ],
    ids=lambda X: type(X).__module__,
)
def test_nulls_and_masks_are_missing_values(X):
    model = KMeans(2, nan_policy="omit", random_state=0).fit(X)
    assert model.cluster_centers_.tolist() == [[0, 2], [10, 20]]
    assert model.predict(X).tolist() == [0, 0, 1, 1]
    assert model.summary(X).means.tolist() == [[0, 2], [10, 20]]


def trimmed_by(X, centers, share, weights):
    squares = reference.squared_distances(X, centers)
    order = np.argsort(-squares.min(axis=1), kind="stable")
    outliers = np.zeros(len(X), bool)
    outliers[order[weights[order].cumsum() <= share * weights.sum() * (1 + 1e-12)]] = True
    return squares.argmin(axis=1), outliers


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("form", [np.array, scipy.sparse.csr_array])
def test_trimmed_iterations_are_the_references(build, rng, weighted, form):
    X, weights = rng.standard_t(2, (3000, 3)), rng.lognormal(0, 2 * weighted, 3000)
    centers = X[:5]
    for _ in range(40):
        labels, outliers = trimmed_by(X, centers, 0.1, weights)
        centers = reference.means(X, labels, centers, weights * ~outliers)
    model = KMeans(5, init=X[:5], max_iter=40, tol=0, trim=0.1)
    model.fit(form(X), sample_weight=weights if weighted else None)
    labels, outliers = trimmed_by(X, centers, 0.1, weights)
    assert_allclose(model.cluster_centers_, centers)
    assert_array_equal([model.labels_, model.outliers_], [labels, outliers])
    inertia = reference.inertia(X, centers, weights * ~outliers)
    assert_allclose([model.inertia_, -model.score(X, None, weights)], inertia)
    assert_allclose(model.distortion_, inertia / weights[~outliers].sum())


@pytest.mark.parametrize("n", [800, 40_000])
@pytest.mark.parametrize("algorithm", ["auto", "fast", "best"])
def test_outliers_draw_no_centre(rng, algorithm, n):
    X = groups(rng, n)
    X[: n // 25] = rng.uniform(-1e4, 1e4, (n // 25, 3))
    model = KMeans(4, trim=0.05, algorithm=algorithm, random_state=0).fit(X)
    assert reference.squared_distances(CORNERS, model.cluster_centers_).min(axis=1).max() < 0.2
    assert model.outliers_[: n // 25].all()
    assert model.outliers_.sum() == n // 20
    assert np.abs(model.summary(X).means - model.cluster_centers_).max() < 0.1


def test_a_sweep_takes_outliers_and_missing_values_together(rng):
    X = punctured(groups(rng), rng, 0.1)
    X[:30] = rng.uniform(-1e3, 1e3, (30, 3))
    result = sweep(X, range(1, 9), trim=0.05, nan_policy="omit", random_state=0)
    assert result.best_k == 4
    assert result[4].outliers_[:30].all()
    assert (np.diff(result.distortions) <= 0).all()


@pytest.mark.parametrize(
    ("params", "X", "cause"),
    [
        ({}, [[0], [np.nan]], 'nan_policy="omit"'),
        ({"nan_policy": "drop"}, np.eye(2), "nan_policy must be"),
        ({"nan_policy": "omit"}, [[0, np.nan], [1, np.nan]], "no value in column 1"),
        ({"nan_policy": "omit"}, [[np.nan, 0], [1, np.inf]], "infinity in row 1, column 1"),
        ({"nan_policy": "omit", "metric": "cosine"}, np.eye(2), "cosine"),
        ({"nan_policy": "omit"}, scipy.sparse.eye(2), "sparse rows"),
        ({"nan_policy": "omit"}, da.ones((2, 2)), "Dask"),
        ({"trim": 0.1}, da.ones((2, 2)), "Dask"),
        ({"trim": 1}, np.eye(2), "below 1"),
    ],
)
def test_what_cannot_work_is_refused_by_name(params, X, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        KMeans(1, **params).fit(X)


def test_decay_gives_the_exponentially_weighted_mean_however_long_the_stream(rng):
    chunks, model = rng.normal(size=(2500, 2, 2)), KMeans(1, random_state=0)
    for chunk in chunks:
        model.partial_fit(chunk, decay=0.7)
    expected = np.average(chunks.mean(axis=1), axis=0, weights=0.7 ** np.arange(2500)[::-1])
    assert_allclose(model.cluster_centers_[0], expected)


@pytest.mark.parametrize("decay", [0.5, 1e-200])
def test_a_stream_that_forgets_leaves_old_clusters_for_new_ones(rng, decay):
    model = KMeans(4, random_state=0)
    for shift in [0] * 20 + [100] * 40:
        model.partial_fit(groups(rng, 200) + shift, decay=decay)
    assert reference.squared_distances(CORNERS + 100, model.cluster_centers_).min(axis=1).max() < 1
    with pytest.raises(ValueError, match="decay must be a number above 0"):
        model.partial_fit(CORNERS, decay=0)


@pytest.mark.parametrize("light", [1e-9, 1e-13, 1e-20])
def test_a_column_that_only_light_rows_keep_has_their_mean(light):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X, weights = np.c_[rng.uniform(0, 10, 400), rng.normal(size=400) / 10], rng.random(400) + 1
        is_left, is_light = X[:, 0] < 5.8, rng.random(400) < 0.1
        X[is_left, 1] += np.where(is_light, 1, np.nan)[is_left]
        weights[is_light] *= light
        model = KMeans(2, init=[[6, 0], [9, 0]], nan_policy="omit", tol=0)
        model.fit(X, sample_weight=weights)
        known = (model.labels_ == 0) & ~np.isnan(X[:, 1])
        assert_allclose(model.cluster_centers_[0, 1], np.average(X[known, 1], 0, weights[known]))


def test_a_column_of_none_and_pandas_na_are_missing(rng):
    frame = pd.DataFrame(groups(rng), columns=list("abc"))
    model = KMeans(4, nan_policy="omit", random_state=0).fit(frame)
    row = pd.DataFrame({"a": [10.0], "b": [None], "c": [10.0]})
    assert_array_equal(model.predict(row), model.predict(row.astype(float)))
    model = KMeans(4, nan_policy="omit", random_state=0).fit(frame.to_numpy())
    objects = np.array([[10, pd.NA, 10]], object)
    assert_array_equal(model.predict(objects), model.predict([[10, np.nan, 10]]))


def test_a_callable_init_sees_the_gaps_filled(rng):
    X = groups(rng)
    X[0, 1] = np.nan
    model = KMeans(4, init=lambda X, k, random_state: X[:k], nan_policy="omit").fit(X)
    assert model.labels_[4:8].tolist() == [0, 1, 2, 3]


def test_trim_must_keep_enough_rows(rng):
    with pytest.raises(ValueError, match="keeps 7 of 10 rows"):
        KMeans(8, trim=0.3).fit(rng.normal(size=(10, 2)))


def test_a_row_without_weight_is_no_outlier(rng):
    model = KMeans(1, trim=0.05).fit(groups(rng), sample_weight=np.arange(800) % 4 == 0)
    assert model.outliers_.sum() == 10


def test_trimming_is_refused_where_fewer_rows_than_clusters_hold_the_weight_kept():
    X = np.arange(4.0)[:, None]
    with pytest.raises(ValueError, match="keeps 2 of 4 rows"):
        KMeans(3, trim=0.5).fit(X)
    with pytest.raises(ValueError, match="keeps 71 of 100 rows"):
        KMeans(72, trim=0.29).fit(np.arange(100.0)[:, None])
    with pytest.raises(ValueError, match="keeps 1 of 4 rows"):
        KMeans(3, trim=0.05).fit(X, sample_weight=[1, 100, 1, 1])
    assert KMeans(3, trim=0.3).fit(X, sample_weight=[2, 2, 2, 3]).outliers_.sum() == 1
