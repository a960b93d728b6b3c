"""Summaries, printed results and plots."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure

from fastkm import KMeans, sweep
from fastkm._plot import MOST_DOTS, clusters
from fastkm._report import summary

X = np.random.default_rng(0).normal(size=(150, 2)) + np.repeat([[0, 0], [9, 0], [18, 9]], 50, 0)
AWKWARD = ["<b>cost</b> & tax", r"$\oops{$ a month"]


@pytest.fixture(scope="module")
def model():
    return KMeans(3, random_state=0).fit(X)


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_summary_reads_any_table_with_the_training_rows(model, make):
    columns = {"height": X[:, 0] * 10 + 150, "name": ["a"] * 150, "age": np.arange(150)}
    found = summary(model, make(columns))
    expected = pd.DataFrame(columns).drop(columns="name").groupby(model.labels_)
    assert found.columns == ["height", "age"]
    np.testing.assert_array_equal(found.sizes, expected.size())
    np.testing.assert_allclose(found.shares, 1 / 3)
    np.testing.assert_allclose(found.means, expected.mean())
    np.testing.assert_array_equal(found.minima, expected.min())
    np.testing.assert_array_equal(pd.DataFrame(found.to_dict())["age max"], expected.max()["age"])


def test_summary_leaves_out_missing_values(model):
    ages = pd.array([None] * 50 + [None, 30] * 25 + [40] * 50, dtype="Int64")
    found = summary(model, pd.DataFrame({"age": ages}))
    np.testing.assert_array_equal(found.means[:, 0], [np.nan, 30, 40])
    assert "30 (30 to 30)" in str(found)


def test_summary_of_a_model_without_labels_predicts_them():
    found = summary(KMeans.from_centers([[0, 0], [99, 99], [13, 4]]), X[:50])
    assert found.sizes.tolist() == [50, 0, 0]
    np.testing.assert_allclose(found.means[0], X[:50].mean(axis=0))
    assert np.isnan(found.means[1:]).all()


def test_summary_of_a_swept_model_refuses_other_units():
    swept = sweep(X, [3], random_state=0)[3]
    assert summary(swept, X).sizes.tolist() == [50, 50, 50]
    with pytest.raises(ValueError, match="rows that were swept"):
        summary(swept, X * 10 + 150)


def test_summary_names_what_is_wrong(model):
    with pytest.raises(ValueError, match="X has 10 rows, but the model was fitted on 150"):
        summary(model, X[:10])
    with pytest.raises(ValueError, match="2-D array of numbers"):
        summary(model, X[:, 0])
    with pytest.raises(ValueError, match="not fitted"):
        summary(KMeans(), X)


def test_names_stay_text_in_tables(model):
    found = summary(model, pd.DataFrame(X, columns=[AWKWARD[0], "two\nlines\x1b[2J"]))
    assert "&lt;b&gt;cost&lt;/b&gt; &amp; tax" in found._repr_html_()
    assert AWKWARD[0] in str(found)
    assert r"two\nlines\x1b[2J" in str(found)


def test_a_result_prints_its_table_and_verdict():
    result = sweep(X, range(1, 7), random_state=0)
    header, *rows, sentence = str(result).splitlines()
    assert header.split() == ["K", "distortion", "sharpness"]
    assert [row.endswith("best") for row in rows] == [k == 3 for k in range(1, 7)]
    assert sentence.startswith("A clear elbow at K = 3")
    assert result._repr_html_().count("<tr>") == 7
    assert sentence in result._repr_html_()


def test_a_long_result_prints_its_ends_and_its_choice():
    result = sweep(X, range(1, 101), criterion=lambda m, _: -abs(m.n_clusters - 50), random_state=0)
    lines = str(result).splitlines()
    assert len(lines) < 50
    assert [line.split()[0] for line in lines if line.endswith("best")] == ["50"]


def test_the_curve_is_drawn_with_its_elbow(ax):
    result = sweep(X, range(1, 7), random_state=0)
    assert result.plot(ax) is ax
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), result.distortions)
    assert ax.get_legend().get_texts()[0].get_text() == "elbow: K = 3"


def test_a_curve_without_an_elbow_says_so(ax):
    assert "No structure" in sweep(X[:50], range(1, 7), random_state=0).plot(ax).get_title()


def test_rows_take_their_clusters_colours_and_names_stay_text(model, ax):
    frame = pd.DataFrame(X, columns=AWKWARD)
    assert clusters(KMeans(**model.get_params()).fit(frame), frame, ax) is ax
    ax.figure.draw_without_rendering()  # would fail if the name were read as mathematics
    dots, centers = ax.collections
    pairs = zip(
        model.predict(dots.get_offsets().data), map(tuple, dots.get_facecolors()), strict=True
    )
    assert len(set(pairs)) == len(np.unique(dots.get_facecolors(), axis=0)) == 3
    np.testing.assert_array_equal(centers.get_offsets(), model.cluster_centers_)
    assert [ax.get_xlabel(), ax.get_ylabel()] == AWKWARD


def test_many_columns_are_drawn_on_principal_axes(ax):
    wide = X @ np.linalg.qr(np.random.default_rng(0).normal(size=(40, 2)))[0].T
    clusters(KMeans(3, random_state=0).fit(wide), wide, ax)
    variances = ax.collections[0].get_offsets().var(axis=0, ddof=1)
    np.testing.assert_allclose(variances, np.linalg.eigvalsh(np.cov(X.T))[::-1])


def test_a_million_rows_are_thinned_and_a_tiny_cluster_stays(ax):
    rows = np.random.default_rng(0).random((1_000_000, 1))
    rows[:3] = 50
    clusters(KMeans.from_centers([[0.5], [50]]), rows, ax)
    shown = ax.collections[0].get_offsets()[:, 0]
    assert len(shown) < 1.1 * MOST_DOTS
    assert (shown == 50).sum() == 3


def test_a_missing_matplotlib_says_how_to_install_it(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[plot\]"'):
        clusters(model, X)


def test_importing_loads_nothing_for_reports():
    code = (
        "import sys, numpy; old = set(sys.modules); import fastkm; print(*set(sys.modules) - old)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "fastkm" in loaded
    assert not {"matplotlib", "narwhals", "tqdm", "numpy.random", "numpy.ma"} & set(loaded)
