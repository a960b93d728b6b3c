"""Integers keep their digits, booleans are bytes, and a large file is never loaded unasked."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

from fastkm import KMeans
from fastkm._data import validate
from fastkm._data.validate import as_matrix


@pytest.mark.parametrize("dtype", ["i2", "u2", "i4", "u4", ">i4"])
def test_wide_integers_keep_every_digit(dtype):
    top = np.iinfo(dtype).max
    model = KMeans(2, random_state=0).fit(np.array([[top - 1], [top]], dtype))
    assert model.cluster_centers_.tolist() == [[top - 1], [top]]


def test_huge_integers_pass_if_float64_holds_them():
    values = [[-(2**63), 2**53, 2**62 + 1024]]
    assert as_matrix(np.array(values)).tolist() == values
    assert as_matrix([[0.5, 2**80]]).tolist() == [[0.5, 2**80]]


@pytest.mark.parametrize(
    ("value", "dtype"),
    [(2**53 + 1, "i8"), (-(2**53) - 1, ">i8"), (2**63 - 1, "i8"), (2**64 - 1, "u8"), (3**50, "O")],
)
def test_an_integer_that_would_be_rounded_is_refused(value, dtype):
    X = np.zeros((70_000, 2), dtype)
    X[69_000, 1] = value
    with pytest.raises(ValueError, match=f"{value} in row 69000, column 1.*Subtract an offset"):
        KMeans(2).fit(X)


@pytest.mark.parametrize("kind", [scipy.sparse.csr_array, scipy.sparse.coo_matrix])
def test_sparse_integers_keep_every_digit_or_are_refused(kind):
    X = np.array([[0, 0, 2**53 - 1], [0, 0, 0], [0, 0, 2**53]])
    assert sorted(KMeans(3, init=X).fit(kind(X)).cluster_centers_.tolist()) == sorted(X.tolist())
    X[2, 2] += 1
    with pytest.raises(ValueError, match="9007199254740993 in row 2, column 2"):
        KMeans(2).fit(kind(X))


def test_a_sparse_table_of_integers_may_store_nothing():
    assert KMeans(1).fit(scipy.sparse.csr_array((3, 2), dtype=int)).inertia_ == 0


@pytest.mark.parametrize("value", [2**53 + 1, np.int64(2**53 + 1)])
def test_an_integer_among_floats_is_not_rounded_either(value):
    with pytest.raises(ValueError, match="row 1, column 0, which float64 would round"):
        KMeans(1).fit([[0.5], [value]])


def test_booleans_are_read_as_they_lie(rng):
    X = rng.random((50, 6)) < 0.5
    assert np.shares_memory(as_matrix(X), X)
    expected, model = (KMeans(3, random_state=0).fit(rows) for rows in (X.astype("f"), X))
    assert_array_equal(model.cluster_centers_, expected.cluster_centers_, strict=True)
    assert_array_equal(model.predict(X), expected.labels_)


@pytest.mark.parametrize(("dtype", "order"), [("f4", "F"), ("i2", "C"), (">f8", "C")])
def test_a_large_file_is_loaded_only_on_request(dtype, order, tmp_path, monkeypatch):
    X = np.memmap(tmp_path / "rows", dtype, "w+", shape=(100, 3), order=order)
    X[:] = np.arange(300).reshape(100, 3)
    monkeypatch.setattr(validate, "LARGEST_FILE_COPY", 1000)
    with pytest.raises(ValueError, match=r"loaded whole.*partial_fit.*np\.asarray"):
        KMeans(2).fit(X)
    for allowed in X[:10], np.asarray(X), X.copy(order):
        assert_array_equal(as_matrix(allowed), allowed)
