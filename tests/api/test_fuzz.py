"""Fits drawn at random from everything the estimator takes, each checked against the reference."""

import warnings
from importlib import import_module
from unittest.mock import patch

import numpy as np
import pytest
import reference
import scipy.sparse
from conftest import BUILDS
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastkm import KMeans, _kernels, sweep
from fastkm._api.parameters import ALGORITHMS

SHAPES = [  # ranges of rows, columns and clusters
    ((1, 12), (1, 5), (1, 12)),
    ((1, 200), (1, 70), (1, 40)),
    ((2, 40), (100, 1100), (1, 9)),
    ((1024, 6000), (1, 9), (2, 40)),  # samples
    ((1024, 2500), (24, 50), (2, 100)),  # byte codes, and groups
    ((1024, 1500), (1, 26), (512, 530)),  # two levels
]
VALUES = {
    "noise": lambda rng, n, d: rng.normal(size=(n, d)),
    "groups": lambda rng, n, d: rng.normal(size=(n, d)) + 9 * repeats(rng, n, d),
    "repeats": lambda rng, n, d: repeats(rng, n, d),
    "ties": lambda rng, n, d: rng.integers(-1, 2, (n, d)),
    "mostly zero": lambda rng, n, d: rng.random((n, d)) * (rng.random((n, d)) < 0.1),
    "outliers": lambda rng, n, d: rng.normal(size=(n, d)) * 1e8 ** (rng.random((n, 1)) < 0.02),
    "mixed units": lambda rng, n, d: rng.normal(size=(n, d)) * 10 ** rng.uniform(-8, 8, d),
}
SCALES = [1, 1, 1, 40, 1e-7, 1e-22, 1e-41, 1e-130, 1e-165, 1e15, 1e19, 1e37, 1e140, 1e155]
WEIGHTS = {
    "none": lambda rng, n: None,
    "counts": lambda rng, n: np.r_[1, rng.integers(0, 3, n - 1)],
    "few": lambda rng, n: np.r_[rng.random(n - 1) < 0.05, True],
    "uneven": lambda rng, n: 10 ** rng.uniform(-12, 12, n),
}
# Each view ends where its buffer does, so that a sanitizer sees a read past it.
LAYOUTS = {
    "C": np.copy,
    "Fortran": np.asfortranarray,
    "last columns": lambda X: np.hstack([X[:, :3], X])[:, -X.shape[1] :],
    "odd rows": lambda X: X.repeat(2, axis=0)[1::2],
    "backwards": lambda X: X[::-1].copy()[::-1],
    "unaligned": lambda X: np.ndarray(X.shape, X.dtype, np.r_[np.uint8(0), X.ravel().view("B")], 1),
    "swapped": lambda X: X.astype(X.dtype.newbyteorder()),
    "on disk": lambda X: X.copy().view(np.memmap),
    "CSR": lambda X: scipy.sparse.csr_array(X.astype(np.promote_types(X.dtype, "f"))),
    "CSC": lambda X: scipy.sparse.csc_matrix(X.astype(np.promote_types(X.dtype, "f"))),
}


def repeats(rng, n, d):
    return rng.normal(size=(7, d))[rng.integers(7, size=n)]


def fit(X, weights, k, **params):
    return KMeans(k, **params).fit(X, sample_weight=weights)


def stream(X, weights, k, **params):
    """Ever longer chunks. The last holds every row, so that the attributes describe X."""
    model = KMeans(k, **params)
    for stop in (1 + X.shape[0] // 7, 1 + X.shape[0] // 2, None):
        if weights is None or weights[:stop].any():
            model.partial_fit(X[:stop], sample_weight=None if weights is None else weights[:stop])
    return model


def swept(X, weights, k, init, n_init, random_state, **params):
    criterion = ["elbow", "calinski_harabasz", "bic", "silhouette", "gap"][random_state % 5]
    ks = {*range(1, min(k, 6)), k}
    params |= {"criterion": criterion, "sample_weight": weights, "random_state": random_state}
    model = sweep(X, ks, **params)[k]
    model.labels_ = model.predict(X)
    return model


def one_of(*values):
    return st.sampled_from(values)


FITS = st.fixed_dictionaries(
    {
        "shape": st.one_of(st.tuples(*(st.integers(*r) for r in ranges)) for ranges in SHAPES),
        "learn": one_of(fit, fit, fit, stream, swept),
        "seed": st.integers(0, 2**32 - 1),
        "values": one_of(*VALUES),
        "offset": one_of(0, 0, 3, 1e4, -1e9),
        "scale": one_of(*SCALES),
        "dtype": one_of(*"ddffeBbi"),
        "layout": one_of(*LAYOUTS),
        "weights": one_of("none", *WEIGHTS),
        "build": one_of(*BUILDS),
        "init": one_of("k-means++", "k-means++", "random", "given"),
        "algorithm": one_of(*ALGORITHMS),
        "metric": one_of("euclidean", "euclidean", "cosine"),
        "n_init": one_of(1, 1, 2),
        "max_iter": one_of(1, 3, 40),
        "tol": one_of(0, 1e-4, 1),
    }
)


def table(rng, n, d, values, offset, scale, dtype):
    X = VALUES[values](rng, n, d) + float(offset)
    if dtype in "df":
        X *= scale
    elif dtype != "e":
        X *= 20
    limits = np.finfo(dtype) if dtype in "dfe" else np.iinfo(dtype)
    return X.clip(float(limits.min), float(limits.max)).astype(dtype)


def directions(X):
    """Rows scaled to length one. Powers of two keep the squares in range, and change no digit."""
    X = np.ldexp(X, -np.frexp(np.abs(X).max(axis=1, keepdims=True))[1])
    lengths = np.sqrt(reference.squared_distances(X, np.zeros((1, X.shape[1]))))
    return X * (1 / np.where(lengths > 0, lengths, 1))


def assert_distances(found, true, d, sparse):
    """Right to within rounding, and infinite beyond the range of their type."""
    limits = np.finfo(found.dtype)
    most, least = float(limits.max), max(float(limits.tiny), 1e-150)
    rtol = (d + 4) * max(float(limits.eps), 1e4 * 2**-52 * sparse)  # as docs/exactness.md says
    assert_allclose(found.clip(max=most), true.clip(max=most), rtol, least)
    assert np.isinf(found[true > most * (1 + rtol)]).all()


def check(shape, learn, seed, values, offset, scale, dtype, layout, weights, build, init, **params):
    (n, d, k), rng = shape, np.random.default_rng(seed)
    k = min(k, n)
    plain = table(rng, n, d, values, offset, scale, dtype)
    X, weights = LAYOUTS[layout](plain), WEIGHTS[weights](rng, n)
    rows, counted = plain.astype(float), np.ones(n) if weights is None else weights
    if params["metric"] == "cosine":
        rows, counted = directions(rows), counted * plain.any(axis=1)
    if init == "given":
        init = rows[rng.integers(n, size=k)]

    def learned(n_threads):
        with warnings.catch_warnings(record=True) as caught:
            warnings.filterwarnings("always", "Number of distinct clusters")
            model = learn(
                X, weights, k, init=init, random_state=seed, n_threads=n_threads, **params
            )
        return model, bool(caught)

    with patch.object(_kernels, "active", import_module(f"fastkm._kernels.targets.{build}")):
        try:
            model, warned = learned(1)
        except ValueError as error:
            squarable = dtype != "d" or 1e-130 <= scale <= 1e37
            aimless = params["metric"] == "cosine" and not plain.any(axis=1).all()
            out_of_range = "rescale" in str(error) or "too large" in str(error)
            if (out_of_range and not squarable) or ("zero" in str(error) and aimless):
                return
            raise
        again = learned(3)[0]
        predicted, score = model.predict(X), model.score(X, sample_weight=weights)

    squares = reference.squared_distances(rows, model.cluster_centers_)
    labels, inertia = squares.argmin(axis=1), squares.min(axis=1) @ counted
    assert_array_equal(model.labels_, labels)
    assert_array_equal(predicted, labels)
    assert_array_equal(model.cluster_sizes_, np.bincount(labels, minlength=k))
    assert_allclose([model.inertia_, -score], inertia, rtol=1e-9, atol=1e-290)
    if np.sqrt(squares.max()) > np.finfo(model.cluster_centers_.dtype).max:
        with pytest.raises(ValueError, match="too large for float32"):
            model.transform(X)
    else:
        assert_distances(model.transform(X), np.sqrt(squares), d, scipy.sparse.issparse(X))
    assert_array_equal(again.cluster_centers_, model.cluster_centers_)
    assert_array_equal(X.toarray() if scipy.sparse.issparse(X) else X, plain)
    if learn is stream:  # its centres serve earlier chunks too
        return
    assert warned == (len(np.unique(labels[counted > 0])) < k)
    if warned and params["metric"] == "euclidean":
        assert len(np.unique(rows[counted > 0], axis=0)) < k


SEARCH = settings(deadline=None, suppress_health_check=list(HealthCheck))


@settings(SEARCH, max_examples=150, derandomize=True)
@given(FITS)
def test_any_fit_keeps_the_promises(case):
    check(**case)


@pytest.mark.heavy
@settings(SEARCH, max_examples=3000)
@given(FITS)
def test_any_fit_keeps_the_promises_in_a_long_search(case):
    check(**case)
