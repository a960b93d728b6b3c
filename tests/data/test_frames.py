"""A data frame gives what its array gives, and its errors name the column."""

import datetime
import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from fastkm import KMeans, sweep
from fastkm._data import frames
from fastkm._data.validate import as_matrix

ROWS = np.random.default_rng(0).random((60, 3))
COLUMNS = dict(zip("abc", ROWS.T, strict=True))
LIBRARIES = {
    "pandas": pd.DataFrame,
    "pandas_nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "pandas_arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "arrow_batch": pa.record_batch,
}


@pytest.fixture(params=LIBRARIES.values(), ids=LIBRARIES)
def frame(request):
    return request.param


def test_a_frame_gives_what_its_array_gives(frame):
    X = frame(COLUMNS)
    expected, model = (KMeans(4, random_state=0).fit(table) for table in (ROWS, X))
    assert_array_equal(model.cluster_centers_, expected.cluster_centers_)
    assert_array_equal(model.predict(X), expected.labels_)
    assert_array_equal(model.transform(X), expected.transform(ROWS))
    assert model.score(X) == expected.score(ROWS)
    assert model.feature_names_in_.tolist() == ["a", "b", "c"]


def test_columns_of_any_numeric_type_mix(frame):
    columns = {"i": [1, 2**53], "f": [0.5, 1.5], "b": [True, False]}
    columns["d"] = [Decimal("0.25"), Decimal("7.50")]
    assert as_matrix(frame(columns)).tolist() == [[1, 0.5, 1, 0.25], [2**53, 1.5, 0, 7.5]]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize(
    ("types", "expected"),
    [("ff", "f"), ("BB", "B"), ("??", "B"), ("Bb", "f"), ("f?", "f"), ("fd", "d"), ("fi", "d")],
)
def test_compact_columns_stay_compact(frame, types, expected):
    array = as_matrix(frame({f"x{j}": np.array([0, 1], code) for j, code in enumerate(types)}))
    assert (array.dtype.char, array.tolist()) == (expected, [[0, 0], [1, 1]])


def test_pandas_sparse_and_object_columns_are_read():
    X = pd.DataFrame({"s": pd.arrays.SparseArray([0, 2.0]), "o": pd.Series([1, 2.5], dtype=object)})
    assert as_matrix(X).tolist() == [[0, 1], [2, 2.5]]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (["x", "y", "z"], "text in column 'odd'"),
        ([datetime.datetime(2020, 1, 1)] * 3, "dates or times in column 'odd'"),
        ([datetime.timedelta(1)] * 3, "dates or times in column 'odd'"),
        ([1.5, None, 2], "NaN in row 1, column 'odd'"),
        ([1.5, 2, np.nan], "NaN in row 2, column 'odd'"),
        ([1, None, 2], "NaN in row 1, column 'odd'"),
        ([True, None, False], "NaN in row 1, column 'odd'"),
        ([Decimal(1), None, Decimal(2)], "NaN in row 1, column 'odd'"),
        ([1.5, np.inf, 2.5], "infinity in row 1, column 'odd'"),
        ([1, 2, 2**53 + 1], "9007199254740993 in row 2, column 'odd'"),
        ([Decimal(1), Decimal(2), Decimal(2**53 + 1)], "9007199254740993 in row 2, column 'odd'"),
    ],
)
@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")  # from convert_dtypes
def test_a_bad_column_is_named(frame, values, cause):
    with pytest.raises(ValueError, match=cause):
        KMeans(2).fit(frame({"fine": [0.5, 1.5, 2.5], "odd": values}))


def test_categories_are_refused_even_if_they_are_numbers():
    codes = pd.DataFrame({"odd": pd.Categorical([1, 2])})
    for X in codes, pa.table(codes), pl.DataFrame({"odd": ["a"]}, {"odd": pl.Categorical}):
        with pytest.raises(ValueError, match="categories in column 'odd'"):
            KMeans(1).fit(X)


def test_empty_and_lazy_frames_are_refused():
    with pytest.raises(ValueError, match="0 sample"):
        KMeans(1).fit(pd.DataFrame(COLUMNS)[:0])
    with pytest.raises(TypeError, match="lazy: collect"):
        KMeans(1).fit(pl.LazyFrame(COLUMNS))


def test_pieces_of_a_frame_meet_and_errors_count_from_its_top(frame, monkeypatch):
    monkeypatch.setattr(frames, "PIECE_ROWS", 7)
    monkeypatch.setattr(frames, "PIECE_COLUMNS", 2)
    assert_array_equal(as_matrix(frame({**COLUMNS, "n": np.arange(60)})), np.c_[ROWS, :60])
    with pytest.raises(ValueError, match="row 59, column 'n'"):
        as_matrix(frame({**COLUMNS, "n": [*range(59), 2**60 + 1]}))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("kind", [lambda X: pd.DataFrame(X, copy=False), pl.DataFrame])
def test_a_missing_value_far_into_a_frame_is_found(kind, order):
    array = np.zeros((140_000, 34), "f", order)
    array[139_000, 33] = np.nan
    with pytest.raises(ValueError, match=r"NaN in row 139000, column \D*33"):
        as_matrix(kind(array), threads=2)


@pytest.mark.parametrize("kind", ["one block", "many blocks", "nullable"])
def test_a_frame_is_copied_once(kind, rng):
    array = rng.random((600_000, 8))
    X = pd.DataFrame(array if kind == "one block" else dict(enumerate(array.T.copy())), copy=False)
    X = X.astype("Float64") if kind == "nullable" else X
    as_matrix(X[:9])
    tracemalloc.start()
    copy = as_matrix(X, threads=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(copy, array)
    assert peak < (0.1 if kind == "one block" else 1.5) * array.nbytes


@pytest.mark.parametrize("method", ["predict", "transform", "score", "partial_fit"])
def test_names_are_checked(frame, method):
    call = getattr(KMeans(2).fit(frame(COLUMNS)), method)
    with pytest.raises(ValueError, match="same order"):
        call(frame(dict(zip("cba", ROWS.T, strict=True))))
    with pytest.raises(ValueError, match=r"unseen at fit time:\n- z\n.*missing:\n- c\n"):
        call(frame(dict(zip("abz", ROWS.T, strict=True))))
    with pytest.warns(UserWarning, match="X does not have valid feature names") as caught:
        call(ROWS[:1])
    assert caught[0].filename == __file__
    with pytest.warns(UserWarning, match="X has feature names"):
        getattr(KMeans(2).fit(ROWS), method)(frame(COLUMNS))


def test_centres_in_a_frame_keep_their_names(frame):
    centers, X = frame({name: COLUMNS[name][:2] for name in "cba"}), frame(COLUMNS)
    with pytest.raises(ValueError, match="same order"):
        KMeans.from_centers(centers).predict(X)
    for learn in KMeans(2, init=centers).fit, KMeans(2, init=centers).partial_fit:
        with pytest.raises(ValueError, match="init has the columns"):
            learn(X)
        assert learn(centers).labels_.tolist() == [0, 1]


def test_a_column_of_vectors_beside_others_is_named(frame):
    with pytest.raises(ValueError, match=r"vectors in column 'odd'.*pass that column alone"):
        KMeans(1).fit(frame({"id": np.arange(60), "odd": list(ROWS)}))


def test_errors_spell_out_control_characters_in_names():
    odd, model = "a\x1b[2J\n", KMeans(2).fit(pd.DataFrame(COLUMNS))
    for names in [odd, "b", "c"], [odd, odd, "c"]:
        with pytest.raises(ValueError, match=r"a\\x1b\[2J\\n") as caught:
            model.predict(pd.DataFrame(ROWS, columns=names))
        assert "\x1b" not in str(caught.value)


def test_only_strings_are_names_and_a_refit_forgets_them():
    model = KMeans(2)
    for nameless in ROWS, pd.DataFrame(ROWS):
        assert not hasattr(model.fit(pd.DataFrame(COLUMNS)).fit(nameless), "feature_names_in_")
    with pytest.raises(TypeError, match="string names"):
        model.fit(pd.DataFrame(ROWS, columns=["a", "b", 3]))


def test_the_models_of_a_sweep_keep_the_names():
    result = sweep(pd.DataFrame(COLUMNS), range(1, 4), random_state=0)
    assert result[2].feature_names_in_.tolist() == ["a", "b", "c"]


@pytest.mark.parametrize(
    "series", [pd.Series, lambda v: pd.Series(v, dtype="Int64"), pl.Series, pa.array]
)
def test_a_series_gives_weights(series):
    model, weights = KMeans.from_centers(ROWS[:2]), list(range(60))
    assert model.score(ROWS, None, series(weights)) == model.score(ROWS, None, weights)
    with pytest.raises((ValueError, TypeError), match=r"sample_weight.*row 59"):
        model.score(ROWS, None, series([*weights[:59], None]))
