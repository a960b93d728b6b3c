"""Any layout of numbers is read; anything else gets an error that names the cause."""

from functools import partial

import numpy as np
import pytest
import reference
import scipy.sparse
from numpy.testing import assert_array_equal

from fastkm import KMeans, kmeans_plusplus

ROWS = np.random.default_rng(0).random((70, 5))
LAYOUTS = {
    "lists": lambda X: X.tolist(),
    "column_major": np.asfortranarray,
    "every_third_column": lambda X: X.repeat(3, axis=1)[:, ::3],
    "every_third_row": lambda X: X.repeat(3, axis=0)[::3],
    "rows_backwards": lambda X: X[::-1].copy()[::-1],
    "columns_backwards": lambda X: X[:, ::-1].copy()[:, ::-1],
    "other_byte_order": lambda X: X.astype(X.dtype.newbyteorder()),
    "off_alignment": lambda X: np.frombuffer(b"abc" + X.tobytes(), offset=3).reshape(X.shape),
    "read_only": lambda X: np.frombuffer(X.tobytes()).reshape(X.shape),
    "nothing_masked": lambda X: np.ma.array(X, mask=False),
}
ENTRIES = {
    "fit": lambda X: KMeans(3).fit(X),
    "fit_from_centres": lambda X: KMeans(3, init=ROWS[:3]).fit(X),
    "predict": lambda X: KMeans.from_centers(ROWS[:3]).predict(X),
    "transform": lambda X: KMeans.from_centers(ROWS[:3]).transform(X),
    "score": lambda X: KMeans.from_centers(ROWS[:3]).score(X),
    "from_centers": KMeans.from_centers,
    "kmeans_plusplus": lambda X: kmeans_plusplus(X, 3),
}
entries = pytest.mark.parametrize("entry", ENTRIES.values(), ids=ENTRIES)


def spoiled(X, row, column, value):
    X = X.copy()
    X[row, column] = value
    return X


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_layout_changes_nothing(layout):
    expected, model = (KMeans(4, random_state=0).fit(X) for X in (ROWS, layout(ROWS)))
    assert_array_equal(model.cluster_centers_, expected.cluster_centers_)
    assert_array_equal(model.predict(layout(ROWS)), expected.labels_)
    assert_array_equal(model.transform(layout(ROWS)), expected.transform(ROWS))


def test_a_read_only_file_is_fitted(algorithm, build, rng, tmp_path):
    rng.random((2048, 32), np.float32).tofile(tmp_path / "rows")  # ends where a page does
    X = np.memmap(tmp_path / "rows", np.float32, "r", shape=(2048, 32))
    reference.assert_describes(KMeans(5, algorithm=algorithm, random_state=0).fit(X), X)


def test_rows_may_overlap_in_memory(build, rng):
    windows = np.lib.stride_tricks.sliding_window_view(rng.random(200), 11)
    reference.assert_describes(KMeans(4, random_state=0).fit(windows), windows)
    copies = np.broadcast_to(windows[0], (99, 11))
    assert_array_equal(KMeans(1).fit(copies).cluster_centers_, windows[:1])


def test_a_single_row_may_have_any_stride(build):
    model = KMeans.from_centers(ROWS[:9])
    for row in (ROWS[4][None], ROWS[::-1][-5:-4], ROWS[4::70]):
        assert model.predict(row).tolist() == [4]
        assert KMeans(1, init=row).fit(row).cluster_centers_.tolist() == row.tolist()


def test_bytes_do_not_wrap():
    for dtype in (np.uint8, np.int8):
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        model = KMeans(2, random_state=0).fit(np.array([[low], [low + 3], [high]] * 50, dtype))
        assert model.cluster_centers_.tolist() == [[low + 1.5], [high]]


@entries
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16])
def test_a_value_that_is_not_finite_is_located(entry, dtype, value, word):
    for n, row, column in [(4, 3, 4), (70, 0, 0), (70, 69, 4), (3000, 1501, 2)]:
        with pytest.raises(ValueError, match=f"{word} in row {row}, column {column}"):
            entry(spoiled(np.resize(ROWS, (n, 5)).astype(dtype), row, column, value))


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("k", [1, 7])
def test_every_precision_notices_a_value_that_is_not_finite(precision, k, value):
    X = spoiled(ROWS.astype("f"), 68, 3, value)
    model = KMeans.from_centers(X[:k])
    for call in (model.predict, model.score, KMeans(k, init=X[:k]).fit):
        with pytest.raises(ValueError, match="row 68, column 3"):
            call(X)


@pytest.mark.parametrize("kind", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_one_centre_needs_no_estimate_to_notice_a_value_that_is_not_finite(build, kind, value):
    X = kind(spoiled(ROWS, 68, 3, value))
    for call in (KMeans.from_centers(ROWS[:1]).score, partial(kmeans_plusplus, n_clusters=1)):
        with pytest.raises(ValueError, match="row 68, column 3"):
            call(X, sample_weight=np.arange(70) != 68)


def test_nan_is_refused_among_random_seeds(algorithm, rng):
    X = spoiled(rng.random((200, 2)), slice(7, None, 2), 0, np.nan)
    with pytest.raises(ValueError, match="NaN in row 7, column 0"):
        KMeans(100, init="random", algorithm=algorithm, random_state=0).fit(X)


def test_nan_is_refused_in_a_large_fit_even_at_weight_zero(algorithm, rng):
    X, weights = spoiled(rng.random((100_000, 2)), 77_777, 1, np.nan), np.arange(100_000) != 77_777
    with pytest.raises(ValueError, match="NaN in row 77777, column 1"):
        KMeans(3, algorithm=algorithm).fit(X, sample_weight=weights)


@entries
@pytest.mark.parametrize(
    ("X", "cause"),
    [
        (ROWS[0], "2-D"),
        (ROWS[None], "2-D"),
        (ROWS[:0], "0 sample"),
        (ROWS[:, :0], "0 feature"),
        ([[1, 2], [3]], "differ in length"),
        (ROWS.astype(str), "text"),
        (ROWS.astype(complex), "Complex"),
        (ROWS.astype(int).astype("M8[s]"), "dates"),
        (spoiled(ROWS.astype(object), 6, 2, "1.5"), "row 6, column 2"),
        (spoiled(ROWS.astype(object), 6, 2, None), "row 6, column 2"),
        (spoiled(np.ma.array(ROWS), 6, 2, np.ma.masked), "masked entry in row 6, column 2"),
        (list(spoiled(np.ma.array(ROWS), 6, 2, np.ma.masked)), "masked entry in row 6, column 2"),
        (spoiled(ROWS, 6, 2, 1e200), "too large.*row 6, column 2"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_a_table_of_numbers_is_refused(entry, X, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        entry(X)


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        ([1, 1, -1], "-1.0 in row 2"),
        ([1, np.nan, 1], "nan in row 1"),
        ([np.inf, 1, 1], "inf in row 0"),
        ([0, 0, 0], "zero"),
        ([1, 1], "shape"),
        (np.ones((3, 1)), "shape"),
        (["1", "1", "1"], "text"),
        (np.ma.masked_equal([1, 2, 3], 2), "masked entry in row 1"),
    ],
)
def test_bad_weights_are_refused(weights, cause):
    for call in (KMeans(2).fit, KMeans.from_centers(ROWS).score):
        with pytest.raises(ValueError, match=f"sample_weight.*{cause}"):
            call(ROWS[:3], sample_weight=weights)


@pytest.mark.parametrize(
    ("name", "values"),
    {
        "n_clusters": [0, 2.0, "3", True, None, 71],
        "init": ["nearest", ROWS[:2], ROWS[:8, :4], np.full((8, 5), np.nan), lambda *_, **__: ROWS],
        "n_init": [0, 1.5, "many"],
        "max_iter": [0, 1.5],
        "tol": [-1, np.nan, np.inf, "0"],
        "random_state": [-1, 1.5, "seed"],
        "algorithm": ["quick", None],
        "n_threads": [0, 1.5],
    }.items(),
)
def test_a_bad_parameter_is_named(name, values):
    for value in values:
        with pytest.raises((ValueError, TypeError), match=name):
            KMeans(**{name: value}).fit(ROWS)


@pytest.mark.parametrize("method", ["predict", "transform", "score"])
def test_a_model_must_be_fitted_and_of_the_same_width(method):
    with pytest.raises(ValueError, match="not fitted"):
        getattr(KMeans(), method)(ROWS)
    for width in (4, 6):
        with pytest.raises(ValueError, match=f"{width} features.*expecting 5"):
            getattr(KMeans.from_centers(ROWS), method)(np.ones((1, width)))
