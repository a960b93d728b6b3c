"""However little a pass scores, the assignment stays the cheapest within its limits."""

import numpy as np
import pytest
import reference

from fastkm._api.constrained import limits_of
from fastkm._data import as_rows
from fastkm._engine.limited import LimitedAssignment, Limits

TABLES = {
    "groups": lambda rng, n: rng.normal(size=(n, 6)) + 6 * rng.integers(3, size=(n, 6)),
    "plane": lambda rng, n: rng.random((n, 2), np.float32),
    "dense and far": lambda rng, n: 99 + rng.normal(size=(n, 9)) * 10 ** rng.uniform(-3, 2, (n, 1)),
    "repeats": lambda rng, n: rng.integers(5, size=(n, 3)).astype(float),
}


def best_exchange(squares, labels):
    """What the best cycle of moves would save, which is nothing at the optimum (Floyd-Warshall)."""
    k = squares.shape[1]
    costs = np.array(
        [(squares[labels == a] - squares[labels == a, a, None]).min(0) for a in range(k)]
    )
    for via in range(k):
        costs = np.minimum(costs, costs[:, via, None] + costs[via] + 1e-9)
    return -costs.diagonal().min()


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize(("n", "k"), [(4000, 5), (3001, 24), (1500, 50)])
def test_no_exchange_gains_after_any_move(build, rng, name, n, k):
    X = TABLES[name](rng, n)
    assignment = LimitedAssignment(as_rows(X, None, 2), X[:k], limits_of(None, None, k, n, None))
    for step in range(20):
        centers = assignment.sums.advance(assignment.centers, 1)[0].copy()
        if step % 6 == 5:
            centers[rng.integers(k)] += (X[0] - X[1]) / step
        assignment.move(centers)
        assert np.ptp(np.bincount(assignment.labels)) <= 1
        squares = reference.squared_distances(X, centers)
        assert best_exchange(squares, assignment.labels) <= 1e-12 * squares.max()


def test_a_row_too_far_for_float32_hides_no_other(build, rng):
    X, centers = rng.normal(size=(2000, 2)), rng.normal(size=(5, 2))
    X[7] = 1e25
    rows = as_rows(X, None, 1)
    assignment = LimitedAssignment(rows, centers, limits_of(None, None, 5, 2000, None))
    for _ in range(5):
        assignment.move(centers := centers + rng.normal(0, 0.03, centers.shape))
        squares = reference.squared_distances(X[8:], centers)
        assert best_exchange(squares, assignment.labels[8:]) <= 1e-9


@pytest.mark.parametrize(("least", "most"), [(800, 800), (1, 850), (700, 4000), (760, 900)])
@pytest.mark.parametrize("seed", range(4))
def test_prices_from_a_sample_change_no_cost(seed, least, most):
    rng = np.random.default_rng(seed)
    X, limits = (
        rng.normal(size=(4000, 3)),
        Limits(np.full(5, least * 1.0), np.full(5, most * 1.0), None),
    )
    rows, few = as_rows(X, None, 1), as_rows(X[:200], np.full(200, 20.0), 1)
    sample = LimitedAssignment(few, X[:5], limits._replace(loads=few.weights))
    warm, cold = (LimitedAssignment(rows, X[:5], limits, start) for start in (sample, None))
    assert warm._scans > cold._scans
    assert least <= warm.sums.sizes.min() <= warm.sums.sizes.max() <= most
    assert warm.inertia == pytest.approx(cold.inertia, rel=1e-12)
