"""After every move, the rows that are trimmed are those that sorting all distances would trim."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastkm._data import as_rows
from fastkm._engine import trimmed


def squares_of(X, assignment):
    return ((X - assignment.centers[assignment.labels]) ** 2).sum(axis=1)


@pytest.mark.parametrize("scale", [1, 1e-100, 1e100])
@pytest.mark.parametrize("kind", ["plain", "weighted", "tied"])
def test_moves_of_any_length_trim_the_farthest(build, rng, monkeypatch, kind, scale):
    monkeypatch.setattr(trimmed, "NEAR_ROWS", 8)
    X = rng.standard_t(2, size=(3001, 3))
    X = (X.round() if kind == "tied" else X) * scale
    weights = rng.integers(4, size=len(X)) * 1.0 if kind == "weighted" else np.ones(len(X))
    rows, centers = as_rows(X, weights if kind == "weighted" else None, 2), X[:6]
    assignment = trimmed.TrimmedAssignment(rows, centers, 0.1)
    for length in [0, 1, 0.1, 0.01, 0.01, 0.01, 30, 1e-9, 0, 0.3]:
        centers = centers + length * scale * rng.normal(size=centers.shape)
        assignment.move(centers)
        squares = squares_of(X, assignment)
        order = np.argsort(-squares, kind="stable")
        expected = np.zeros(len(X), bool)
        expected[order] = weights[order].cumsum() <= 0.1 * weights.sum()
        assert weights @ assignment.trimmed == weights @ expected
        assert_allclose(assignment.inertia, (weights * squares)[~expected].sum())
        if kind != "tied":
            assert_array_equal(assignment.trimmed, expected & (weights > 0))


def test_the_cut_is_kept_where_rounding_decides_whether_a_row_fits(rng, monkeypatch):
    monkeypatch.setattr(trimmed, "allowed_weight", lambda rows, share: share * rows.total_weight)
    X = rng.normal(size=(2000, 2))
    assignment = trimmed.TrimmedAssignment(as_rows(X, np.full(2000, 0.1), 1), X[:4], 0.3)
    for _ in range(200):
        assignment.move(assignment.centers + 1e-4 * rng.normal(size=(4, 2)))
        squares, beyond = squares_of(X, assignment), assignment.trimmed
        assert beyond.sum() in (599, 600)
        assert squares[beyond].min() > squares[~beyond].max()
