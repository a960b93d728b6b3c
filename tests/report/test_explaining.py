"""A summary says what sets each cluster apart, and a model how its J fell."""

import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import reference
import scipy.sparse
from matplotlib import pyplot
from numpy.testing import assert_allclose

from fastkm import KMeans, sweep

matplotlib.use("Agg")
GROUP = np.repeat([0, 1], [60, 40])


@pytest.fixture
def model():
    return KMeans(2).fit(GROUP[:, None])


def test_the_column_that_differs_is_shown_however_late_it_comes(model, rng):
    X = rng.normal(size=(100, 30))
    X[:, 27] -= 5 * GROUP
    summary = model.summary(X)
    expected = (X[60:].mean(axis=0) - X[:60].mean(axis=0)) / X.std(axis=0)
    assert_allclose(summary.contrasts, [-expected, expected])
    assert summary.distinctive(1)[0] == ("x27", pytest.approx(expected[27]))
    assert "1: low x27" in str(summary)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
def test_text_columns_give_the_shares_of_their_values(model, library):
    town = ["Bath"] * 45 + ["York"] * 15 + ["York"] * 30 + [None] * 10
    summary = model.summary(library({"town": town, "name": [f"n{i}" for i in range(100)]}))
    assert list(summary.categories) == ["town"]
    assert summary.categories["town"]["Bath"].tolist() == [0.75, 0]
    assert summary.to_frame("polars")["town = York share"].to_list() == [0.25, 0.75]
    assert "0: town = Bath (75%)" in str(summary)


@pytest.mark.parametrize("form", [np.array, scipy.sparse.csr_array, pd.DataFrame])
def test_weights_count_as_repeated_rows(model, rng, form):
    X, weights = rng.poisson(1, (100, 3)) * 1.0, rng.integers(1, 5, size=100)
    found = model.summary(form(X), sample_weight=weights)
    expected = KMeans(2).fit(GROUP.repeat(weights)[:, None]).summary(X.repeat(weights, axis=0))
    for name in "shares", "weights", "means", "contrasts":
        assert_allclose(getattr(found, name), getattr(expected, name))


def test_sparse_text_shows_its_top_terms(model):
    X = scipy.sparse.csr_array(np.column_stack([np.ones(100), GROUP, 1 - GROUP]))
    summary = model.summary(X, feature_names=["the", "<cat>", "dog"])
    assert summary.distinctive(1) == [("<cat>", pytest.approx(1))]
    assert "1: &lt;cat&gt;" in summary._repr_html_()
    with pytest.raises(ValueError, match="names of X's 3 columns"):
        model.summary(X, feature_names=["the"])


def test_history_is_j_after_each_textbook_iteration(rng):
    X = rng.normal(size=(500, 2))
    model = KMeans(6, init=X[:6], tol=0).fit(X)
    steps = zip(range(model.n_iter_), reference.lloyd(X, X[:6]), strict=False)
    assert_allclose(model.history_, [reference.inertia(X, c) / 500 for _, (c, _) in steps])


def test_history_never_rises_and_ends_with_the_distortion(algorithm, rng):
    X = rng.integers(30, size=(140_000, 2)).astype("B")
    model = KMeans(5, algorithm=algorithm, random_state=0).fit(X)
    assert len(model.history_) == (1 if algorithm == "fast" else model.n_iter_)
    assert model.history_[-1] == model.distortion_
    assert (np.diff(model.history_) <= 1e-9).all()


def test_a_curve_is_drawn_beside_its_criterion(rng):
    result = sweep(rng.normal(size=(200, 2)), range(2, 7), criterion="silhouette")
    beside = result.plot().figure.axes[1]
    pyplot.close("all")
    assert beside.get_ylabel() == "silhouette"
    assert_allclose(beside.lines[0].get_ydata(), result.scores)


def test_cosine_centres_are_drawn_among_their_rows(rng):
    X = rng.normal(size=(600, 50)) + 4 * np.eye(3, 50).repeat(200, axis=0)
    rows, centers = KMeans(3, metric="cosine", random_state=0).fit(X).plot(X).collections
    pyplot.close("all")
    lengths = (np.linalg.norm(each.get_offsets(), axis=1).mean() for each in (rows, centers))
    assert next(lengths) == pytest.approx(next(lengths), rel=0.1)


def test_repeated_feature_names_are_refused():
    with pytest.raises(ValueError, match="'a' 2 times"):
        KMeans(1).fit(np.eye(2)).summary(np.eye(2), feature_names=["a", "a"])
