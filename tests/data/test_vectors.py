"""Embeddings, however they are held, give what their array gives."""

import pickle

import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal

from fastkm import KMeans, sweep
from fastkm._data.validate import as_matrix

X = np.random.default_rng(0).normal(size=(200, 5)).astype(np.float32)


def fixed(rows):
    return pa.FixedSizeListArray.from_arrays(rows.ravel(), rows.shape[1])


IN_ONE_PIECE = {
    "arrow fixed": fixed(X),
    "arrow slice": fixed(np.vstack([X[:7], X]))[7:],
    "arrow list": pa.array(list(X)),
    "arrow large list": pa.array(list(X), pa.large_list(pa.float32())),
    "arrow tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(X),
    "arrow table": pa.table({"v": fixed(X)}),
    "arrow table of tensors": pa.table({"v": pa.FixedShapeTensorArray.from_numpy_ndarray(X)}),
    "arrow batch": pa.record_batch({"v": fixed(X)}),
    "polars array": pl.Series("v", X),
    "polars list": pl.Series("v", X).cast(pl.List(pl.Float32)),
    "polars frame": pl.DataFrame({"v": X}),
    "pandas arrow": pa.table({"v": fixed(X)}).to_pandas(types_mapper=pd.ArrowDtype),
}
SCATTERED = {
    "arrow chunks": pa.chunked_array([fixed(X[:99]), fixed(X[99:])]),
    "pandas series": pd.Series(list(X)),
    "pandas frame": pd.DataFrame({"v": list(X)}),
    "object array": pd.Series(list(X)).to_numpy(),
}


@pytest.mark.parametrize("name", IN_ONE_PIECE | SCATTERED)
def test_every_call_reads_a_column_of_vectors(name):
    held = (IN_ONE_PIECE | SCATTERED)[name]
    model, expected = (KMeans(3, random_state=0).fit(rows) for rows in (held, X))
    assert_array_equal(model.cluster_centers_, expected.cluster_centers_, strict=True)
    assert_array_equal(model.transform(held), expected.transform(X))
    assert_array_equal(model.predict(X), expected.predict(held))
    assert_array_equal(model.summary(held).means, expected.summary(X).means)
    assert_array_equal(model.partial_fit(held).labels_, expected.partial_fit(X).labels_)
    assert_array_equal(*(sweep(rows, [2, 3], random_state=0).distortions for rows in (held, X)))


@pytest.mark.parametrize("name", IN_ONE_PIECE)
def test_vectors_in_one_piece_are_not_copied(name):
    assert np.shares_memory(as_matrix(IN_ONE_PIECE[name]), as_matrix(IN_ONE_PIECE[name]))


@pytest.mark.parametrize("series", [pa.array, pl.Series, pd.Series])
@pytest.mark.parametrize(
    ("odd", "cause"),
    [(None, "no vector in row 1"), ([1.0], "row 1 has 1"), ([1.0, None], "row 1, column 1")],
)
def test_a_bad_vector_is_named(series, odd, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        KMeans(1).fit(series([[1.0, 2.0], odd, [3.0, 4.0]]))


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, "float8_e5m2"])
@pytest.mark.parametrize("columns", [slice(None), slice(1), slice(None, None, 2)], ids=str)
def test_small_floats_are_numbers(build, dtype, columns):
    rows = X.astype(dtype)[:, columns]
    model = KMeans(3, random_state=0).fit(rows)
    assert model.cluster_centers_.dtype == np.float32
    reference.assert_describes(model, rows)
    assert_allclose(model.summary(rows).maxima, model.summary(rows.astype("f")).maxima)
    assert b"ml_dtypes" not in pickle.dumps(model.partial_fit(rows))


def test_bfloat16_is_read_as_it_lies():
    rows = X.astype(ml_dtypes.bfloat16)
    assert as_matrix(rows) is rows
