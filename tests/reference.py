"""K-means in plain NumPy: slow, obvious, and what every fast path is compared with."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal


def squared_distances(X, centers):
    """The deciding formula, bit for bit: column j goes to partial sum j mod 8, folded by halves."""
    X = np.asarray(X, np.float64)
    n, d = X.shape
    out = np.empty((n, len(centers)))
    squares = np.zeros((-(-d // 8) * 8, n))
    for k, center in enumerate(np.asarray(centers, np.float64)):
        squares[:d] = np.square(X - center).T
        s = np.zeros((8, n))
        for eight in squares.reshape(-1, 8, n):
            s += eight
        out[:, k] = ((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7]))
    return out


def nearest(X, centers):
    return squared_distances(X, centers).argmin(axis=1)


def inertia(X, centers, weights=None):
    squares = squared_distances(X, centers).min(axis=1)
    return (squares if weights is None else squares * weights).sum()


def means(X, labels, centers, weights=None):
    """Each cluster's mean, in the type of `centers`. An empty cluster's centre stays."""
    weights = np.ones(len(X)) if weights is None else np.asarray(weights)
    moved = np.array(centers)
    for k in np.unique(labels[weights > 0]):
        members = (labels == k) & (weights > 0)
        rows = np.asarray(X[members], np.longdouble)
        moved[k] = rows[0] + np.average(rows - rows[0], axis=0, weights=weights[members])
    return moved


def lloyd(X, centers, weights=None):
    """Yield the centres and labels after each iteration, for ever."""
    labels = nearest(X, centers)
    while True:
        centers = means(X, labels, centers, weights)
        labels = nearest(X, centers)
        yield centers, labels


def assert_describes(model, X, weights=None):
    """A fitted model's labels and figures are those of its centres."""
    centers = model.cluster_centers_
    labels = nearest(X, centers)
    assert_array_equal(model.labels_, labels)
    assert_array_equal(model.predict(X), labels)
    assert_array_equal(model.cluster_sizes_, np.bincount(labels, minlength=len(centers)))
    expected = inertia(X, centers, weights)
    total = len(X) if weights is None else np.sum(weights)
    assert_allclose(model.inertia_, expected, rtol=1e-9)
    assert_allclose(model.distortion_, expected / total, rtol=1e-9)
    assert_allclose(-model.score(X, sample_weight=weights), expected, rtol=1e-12)
