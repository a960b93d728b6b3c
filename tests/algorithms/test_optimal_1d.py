"""The one-column solver against the plain recurrence in exact arithmetic."""

from __future__ import annotations

import tracemalloc
from collections.abc import Callable
from fractions import Fraction
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pytest
from numpy.typing import NDArray

from fastkm._algorithms import optimal_1d
from fastkm._kernels.methods.optimal_1d import total_cost

Array = NDArray[Any]

SHAPES: dict[str, Callable[[np.random.Generator, int], Array]] = {
    "normal": lambda rng, n: rng.normal(size=n),
    "heavy tails": lambda rng, n: rng.standard_cauchy(n),
    "evenly spaced": lambda rng, n: np.arange(float(n)),
    "repeats": lambda rng, n: rng.integers(0, n // 2, n).astype(float),
    "timestamps": lambda rng, n: 1.7e9 + rng.random(n) * 1e-2,
    "distant groups": lambda rng, n: rng.integers(0, 3, n) * 1e9 + rng.normal(size=n) * 1e-3,
    "outlier": lambda rng, n: np.append(rng.normal(size=n - 1), rng.choice([-1e17, 1e17])),
    "many scales": lambda rng, n: rng.choice([-1, 1], n) * 10 ** rng.uniform(-20, 20, n),
}
WEIGHTS: dict[str, Callable[[np.random.Generator, int], Array]] = {
    "equal": lambda rng, n: np.ones(n),
    "some zero": lambda rng, n: np.append(1.0, rng.integers(0, 4, n - 1)),
    "extreme": lambda rng, n: 10 ** rng.uniform(-12, 12, n),
}


def centers(values: Array, weights: Array | None, n_clusters: int) -> Array:
    result = optimal_1d.optimal_centers(values, weights, n_clusters)
    assert result is not None
    return result


def exact_cost(x: Array, w: Array) -> Callable[[int, int], float]:
    """Return the cost of x[i:j] as a function of i and j, rounded only at the end."""
    rows = [(Fraction(a), Fraction(b)) for a, b in zip(x, w, strict=True)]
    s0, s1, s2 = ([Fraction(0), *accumulate(b * a**p for a, b in rows)] for p in range(3))
    return lambda i, j: float(s2[j] - s2[i] - (s1[j] - s1[i]) ** 2 / (s0[j] - s0[i]))


def use_tiny_bins(monkeypatch: pytest.MonkeyPatch) -> None:
    for name, value in {"MIN_BINS": 4, "BINS_PER_CLUSTER": 1, "MIN_BIN_SIZE": 2}.items():
        monkeypatch.setattr(optimal_1d, name, value)
    monkeypatch.setattr(optimal_1d, "GROWTH", 2)


@pytest.mark.parametrize("pruned", [False, True])
@pytest.mark.parametrize("weighting", WEIGHTS)
@pytest.mark.parametrize("shape", SHAPES)
def test_every_k_reaches_the_optimum(
    shape: str, weighting: str, pruned: bool, monkeypatch: pytest.MonkeyPatch
) -> None:
    if pruned:
        use_tiny_bins(monkeypatch)
    rng = np.random.default_rng(0)
    x, w = optimal_1d._distinct(SHAPES[shape](rng, 60), WEIGHTS[weighting](rng, 60))
    n, cost = len(x), exact_cost(x, w)
    table = np.array(
        [[cost(i, j) if i < j else np.inf for j in range(n + 1)] for i in range(n + 1)]
    )
    best = table[0]
    for k in range(1, n + 1):
        edges = optimal_1d._optimal_edges(x, w, k)
        assert (len(edges), edges[0], edges[-1]) == (k + 1, 0, n)
        assert sum(table[i, j] for i, j in pairwise(edges)) <= best[n] * (1 + 1e-11)
        best = (best[:, None] + table).min(axis=0)


@pytest.mark.parametrize("weighting", WEIGHTS)
@pytest.mark.parametrize("shape", SHAPES)
def test_pruning_loses_nothing(shape: str, weighting: str, monkeypatch: pytest.MonkeyPatch) -> None:
    rng = np.random.default_rng(1)
    x, w = optimal_1d._distinct(SHAPES[shape](rng, 30_000), WEIGHTS[weighting](rng, 30_000))
    gaps = np.diff(x, prepend=x[0])

    def costs() -> list[float]:
        return [total_cost(gaps, w, optimal_1d._optimal_edges(x, w, k)) for k in (2, 7, 150)]

    pruned = costs()
    monkeypatch.setattr(optimal_1d, "MIN_BINS", len(x))
    np.testing.assert_allclose(pruned, costs(), rtol=1e-11)


@pytest.mark.parametrize("dtype", ["u1", "i1", "f2", "f4", "f8", "g"])
def test_weights_equal_repeated_rows_and_input_is_unchanged(dtype: str) -> None:
    rng = np.random.default_rng(2)
    values = rng.integers(-128, 128, 400).astype(dtype)[::-2]
    counts = rng.integers(0, 4, 200)
    weights = counts.astype(float)
    values.flags.writeable = weights.flags.writeable = False
    expected = centers(np.repeat(values, counts).astype(float), None, 5)
    for result in centers(values, weights, 5), centers(np.repeat(values, counts), None, 5):
        assert result.dtype == np.float64
        np.testing.assert_allclose(result, expected, rtol=1e-13)


def test_few_distinct_values_are_their_own_centers() -> None:
    result = centers(np.array([3.0, 1.0, 3.0, 9.0]), np.array([1.0, 1.0, 1.0, 0.0]), 3)
    assert result.tolist() == [1.0, 3.0]


@pytest.mark.parametrize("scale", [2.0**-1000, 1.0, 2.0**1019])
def test_centers_are_weighted_means_at_any_scale(scale: float) -> None:
    values, weights = np.array([-14.0, 9.0, -10.0, 13.0]), np.array([1.0, 1.0, 3.0, 1.0])
    assert (centers(values * scale, weights * scale, 2) / scale).tolist() == [-11.0, 11.0]


@pytest.mark.parametrize("n_clusters", [16, 1000])
def test_memory_is_a_few_words_a_row(n_clusters: int) -> None:
    values = np.random.default_rng(3).normal(size=200_000)
    tracemalloc.start()
    centers(values, None, n_clusters)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 48 * len(values)


def test_weighted_values_sorted_in_runs_give_the_same_centres(monkeypatch):
    rng = np.random.default_rng(0)
    x, w = rng.normal(size=5000).round(2), rng.integers(3, size=5000) * 1.0
    expected = optimal_1d.optimal_centers(x, w, 7)
    monkeypatch.setattr(optimal_1d, "RUN", 128)
    np.testing.assert_array_equal(optimal_1d.optimal_centers(x, w, 7), expected)
