"""Rows and centres on which an error bound that is too tight gives a wrong label."""

from functools import cache

import numpy as np
import reference

CASES = {}


def case(make):
    CASES[make.__name__] = make
    return make


@cache
def load(name):
    """Rows, centres and the reference's squared distances."""
    X, centers = CASES[name](np.random.default_rng(0))
    return X, centers, reference.squared_distances(X, centers)


def between(rng, centers, n, nudge):
    """Rows midway between two centres, pushed towards one by up to `nudge` of the way."""
    a, b = centers[rng.integers(len(centers), size=(2, n))].astype(np.float64)
    push = nudge * rng.uniform(-1, 1, (n, 1)) * 10 ** rng.uniform(-4, 0, (n, 1))
    return (a + (0.5 + push) * (b - a)).astype(centers.dtype), centers


def off_origin(X, centers):
    """Add rows of zeros until they are the middle of the data, so that centring changes nothing."""
    padded = np.zeros((5 * len(X), X.shape[1]), X.dtype)
    padded[-len(X) :] = X
    return padded, centers.astype(X.dtype)


@case
def exact_ties(rng):
    return rng.integers(3, size=(300, 5)).astype("f"), rng.integers(3, size=(41, 5)).astype("f")


@case
def ties_that_rounding_decides(rng, d=67):
    """Each centre is a shuffle of one vector, so only the order of the sum tells them apart."""
    centers = rng.permuted(np.tile(rng.random(d), (13, 1)), axis=1)
    return rng.random((200, 1)) * np.ones(d), centers


@case
def ties_that_rounding_decides_in_float32(rng):
    return tuple(array.astype("f") for array in ties_that_rounding_decides(rng, 64))


@case
def near_ties(rng):
    return between(rng, rng.normal(size=(7, 33)).astype("f"), 300, 1e-4)


@case
def gaps_below_float32(rng):
    return between(rng, rng.normal(size=(7, 33)), 300, 1e-12)


@case
def huge_offset(rng):
    return between(rng, 1e12 + rng.normal(size=(9, 26)), 300, 1e-2)


@case
def distant_groups(rng):
    """No origin is near both groups."""
    sides = np.resize([-1e4, 1e4], (300, 1))
    X = (sides + rng.normal(size=(300, 6))).astype("f")
    return X, X[:14].copy()


@case
def distant_groups_in_float64(rng):
    X = np.resize([-1e8, 1e8], (300, 1)) + rng.normal(size=(300, 6))
    return X, X[:14].copy()


@case
def dominant_column(rng):
    X = rng.normal(size=(300, 40)).astype("f")
    X[:, 3] = 1e4 * rng.integers(3, size=300)
    return X, X[:19].copy()


@case
def outlier_rows(rng):
    """Their squares, and then their products with centres, overflow float32."""
    X = 1e6 * rng.normal(size=(300, 25))
    centers = X[:11].astype("f")
    X[20:51] *= 10.0 ** np.arange(31)[:, None]
    return X.astype("f"), centers


@case
def outlier_centre(rng):
    X = rng.normal(size=(200, 25)).astype("f")
    X[:2] *= [[1e6], [1e30]]
    return X, X[:9].copy()


@case
def squares_near_float32_overflow(rng):
    X = 1.8e19 * rng.uniform(0.5, 1, (100, 1))
    return off_origin(X.astype("f"), X[:5])


@case
def squares_beyond_float32(rng):
    return between(rng, 1e20 * rng.normal(size=(7, 70)).astype("f"), 100, 1)


@case
def squares_near_float64_overflow(rng):
    return between(rng, 1e149 * rng.normal(size=(7, 9)), 100, 1e-3)


@case
def squares_underflow_float32(rng):
    return between(rng, 3e-23 * rng.normal(size=(7, 64)).astype("f"), 200, 1)


@case
def squares_underflow_float64(rng):
    """The first row and centre are of ordinary size, so the data is not refused."""
    X, centers = between(rng, 3e-162 * rng.normal(size=(7, 70)), 200, 1)
    X[0] = centers[0] = 1
    return X, centers


@case
def thousands_of_columns(rng):
    return between(rng, rng.choice([-1, 1], (5, 3001)).astype("f"), 70, 1e-3)


@case
def byte_products_beyond_int32(rng):
    centers = np.float32([[-1], [0.1], [1]]) * np.ones(140_001, "f")
    return centers[[0, 2, 1, 2, 0, 1]] * np.float32(0.99), centers


def rounding_one_way(rng, dtype):
    """Equal columns round the same way at each step, so that errors add up and do not cancel."""
    levels = 1.3 + np.sqrt(np.finfo(dtype).eps) * rng.uniform(-6, 6, (72, 1))
    X = (levels * np.ones(500)).astype(dtype)
    return off_origin(X[:60], X[60:])


@case
def rounding_one_way_in_float32(rng):
    return rounding_one_way(rng, np.float32)


@case
def rounding_one_way_in_float64(rng):
    return rounding_one_way(rng, np.float64)


def along(first, rest):
    """Vectors with one entry of `first`, and 64 of `rest`."""
    first, rest = np.broadcast_arrays(first, rest)
    return np.column_stack([first, *[rest] * 64]).astype("f")


def rounded_along_the_line(residual):
    """In steps of one, both centres round up and the rows down. All lie on one line, so the
    residuals add up in full, and codes alone would give every row to the first centre."""
    X = along(127, np.linspace(0, 0.499, 100))
    return off_origin(X, along(127, [-2 - residual, 3 - residual]))


@case
def aligned_residuals_mostly_in_rows(rng):
    return rounded_along_the_line(0.05)


@case
def aligned_residuals_mostly_in_centres(rng):
    return rounded_along_the_line(0.45)


@case
def aligned_residuals_beside_a_coarse_centre(rng):
    X, centers = rounded_along_the_line(0.45)
    return X, np.vstack([centers, along(1e5, 5e3)])
