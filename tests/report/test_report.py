"""Summaries, printed results and plots."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from fastkm import KMeans, sweep
from fastkm._report.plot import MOST_DOTS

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
    found = model.summary(make(columns))
    expected = pd.DataFrame(columns).drop(columns="name").groupby(model.labels_)
    assert found.columns == ["height", "age"]
    np.testing.assert_array_equal(found.sizes, expected.size())
    np.testing.assert_allclose(found.shares, 1 / 3)
    np.testing.assert_allclose(found.means, expected.mean())
    np.testing.assert_array_equal(found.minima, expected.min())
    np.testing.assert_array_equal(pd.DataFrame(found.to_dict())["age max"], expected.max()["age"])


def test_summary_leaves_out_missing_values(model):
    ages = pd.array([None] * 50 + [None, 30] * 25 + [40] * 50, dtype="Int64")
    found = model.summary(pd.DataFrame({"age": ages}))
    np.testing.assert_array_equal(found.means[:, 0], [np.nan, 30, 40])
    assert "30 (30 to 30)" in str(found)


def test_summary_of_a_model_without_labels_predicts_them():
    found = KMeans.from_centers([[0, 0], [99, 99], [13, 4]]).summary(X[:50])
    assert found.sizes.tolist() == [50, 0, 0]
    np.testing.assert_allclose(found.means[0], X[:50].mean(axis=0))
    assert np.isnan(found.means[1:]).all()


def test_a_swept_model_summarises_any_table_as_a_fitted_one_does(model):
    result, table = sweep(X, range(1, 7), random_state=0), np.exp(X[:, :1]) + np.arange(3)
    for swept in result[3], pickle.loads(pickle.dumps(result))[3]:
        np.testing.assert_array_equal(swept.summary(table).means, model.summary(table).means)


SCALINGS = {
    "none": lambda frame: frame,
    "standard": lambda frame: StandardScaler().fit_transform(frame),
    "sample": lambda frame: (frame - frame.mean()) / frame.std(),
    "range": lambda frame: MinMaxScaler().fit_transform(frame),
}


@pytest.mark.parametrize("scaling", SCALINGS)
@pytest.mark.parametrize("make", [np.asarray, pl.from_pandas, pd.DataFrame])
def test_reordered_rows_are_aligned_by_their_values(scaling, make):
    frame = pd.DataFrame(X * [100, 1] + 5000, columns=["a", "b"]).sample(frac=1, random_state=0)
    model = KMeans(3, random_state=0).fit(SCALINGS[scaling](frame))
    expected = frame.groupby(model.labels_).mean()
    for table in frame, frame.sort_values("b"), frame.sort_index():
        np.testing.assert_allclose(model.summary(make(table)).means, expected)


@pytest.mark.parametrize("index", [range(150), [f"row {i}" for i in range(150)]], ids=type)
def test_a_reordered_index_is_refused_where_values_cannot_tell(index):
    frame = pd.DataFrame(X, index)
    fitted, other = KMeans(3, random_state=0).fit(frame), np.exp(frame).sort_values(1)
    for model in fitted, pickle.loads(pickle.dumps(fitted)), sweep(frame, [3])[3]:
        with pytest.raises(ValueError, match=r"index shows .* another order"):
            model.summary(other)
        means = model.summary(other.loc[frame.index]).means
        np.testing.assert_allclose(means, np.exp(frame).groupby(fitted.labels_).mean())


def test_reordered_rows_of_a_weighted_fit_are_refused():
    model = KMeans(3, random_state=0).fit(X, sample_weight=np.arange(150) % 7)
    assert model.summary(X).sizes.tolist() == [50, 50, 50]
    with pytest.raises(ValueError, match="another order"):
        model.summary(X[::-1])


@pytest.mark.parametrize(
    ("offset", "step", "shown"),
    [(51.5, 4e-3, "51.504"), (1.7e9, 0.25, "1,700,000,000.2"), (1.7e12, 9, "1,700,000,000,009")],
)
def test_printed_means_have_the_digits_that_part_them(offset, step, shown):
    rows = offset + step * np.array([[0.0], [0], [1], [1]])
    assert shown in str(KMeans(2).fit(rows).summary(rows))


def test_summary_names_what_is_wrong(model):
    with pytest.raises(ValueError, match="X has 10 rows, but the model was fitted on 150"):
        model.summary(X[:10])
    with pytest.raises(ValueError, match="2-D array of numbers"):
        model.summary(X[:, 0])
    with pytest.raises(ValueError, match="not fitted"):
        KMeans().summary(X)


def test_names_stay_text_in_tables(model):
    found = model.summary(pd.DataFrame(X, columns=[AWKWARD[0], "two\nlines\x1b[2J"]))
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
    assert KMeans(**model.get_params()).fit(frame).plot(frame, ax) is ax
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
    KMeans(3, random_state=0).fit(wide).plot(wide, ax)
    variances = ax.collections[0].get_offsets().var(axis=0, ddof=1)
    np.testing.assert_allclose(variances, np.linalg.eigvalsh(np.cov(X.T))[::-1])


def test_a_million_rows_are_thinned_and_a_tiny_cluster_stays(ax):
    rows = np.random.default_rng(0).random((1_000_000, 1))
    rows[:3] = 50
    KMeans.from_centers([[0.5], [50]]).plot(rows, ax)
    shown = ax.collections[0].get_offsets()[:, 0]
    assert len(shown) < 1.1 * MOST_DOTS
    assert (shown == 50).sum() == 3


def test_a_missing_matplotlib_says_how_to_install_it(python):
    code = """
        import sys, fastkm
        sys.modules["matplotlib"] = None
        try:
            fastkm.KMeans(1).fit([[1]]).plot([[1]])
        except ImportError as error:
            print(error)
    """
    assert 'pip install ".[plot]"' in python(code)


def test_importing_loads_nothing_for_reports():
    code = (
        "import sys, numpy; old = set(sys.modules); import fastkm; print(*set(sys.modules) - old)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "fastkm" in loaded
    assert not {"matplotlib", "narwhals", "tqdm", "numpy.random", "numpy.ma"} & set(loaded)
