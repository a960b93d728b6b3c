"""The exact optimum for one column.

Optimal clusters are runs of the sorted values, so the task is to place cuts. Bounds from coarse
bins rule out most places, and dynamic programming chooses among the rest.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._kernels.methods import optimal_1d as kernels

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Flags = NDArray[np.bool_]

# The sort without weights cannot be interrupted: more rows would keep Ctrl-C waiting.
MAX_ROWS = 1 << 24
RUN = 1 << 20  # values that are sorted with their weights in one step
# Open bins in a round: at least so many, so many a cluster at first, then a multiple of those
# that the last round left. More bins make rounds dearer and fewer.
MIN_BINS, BINS_PER_CLUSTER, GROWTH = 1024, 8, 6
# With no more values than this to a bin, another round costs more than it saves.
MIN_BIN_SIZE = 10
# Relative room for rounding in a bound. More only leaves more values for the last step.
SLACK = 1e-9
# Values are rescaled outside 2**±MAX_EXPONENT, so that their squares stay in range.
MAX_EXPONENT = 200


def optimal_centers(values: NDArray[Any], weights: Floats | None, n_clusters: int) -> Floats:
    """Return the optimal centres in ascending order.

    There are fewer than `n_clusters` only if there are fewer distinct values of positive weight.
    """
    x, w = _distinct(values, weights)
    if len(x) <= n_clusters:
        return x.copy()
    exponent = math.frexp(max(-x[0], x[-1]))[1]
    if abs(exponent) <= MAX_EXPONENT:
        if len(x) <= MIN_BIN_SIZE * MIN_BINS:
            return kernels.optimal_means(x, w, n_clusters)
        return kernels.means(x, w, _optimal_edges(x, w, n_clusters))
    np.ldexp(x, MAX_EXPONENT - exponent, out=x)
    n = kernels.deduplicate(x, w)  # the smallest values may have underflowed
    centers = kernels.means(x, w, _optimal_edges(x[:n], w[:n], n_clusters))
    return np.ldexp(centers, exponent - MAX_EXPONENT)


def _distinct(values: NDArray[Any], weights: Floats | None) -> tuple[Floats, Floats]:
    """Return the distinct values of positive weight, ascending, and their relative weights."""
    if weights is not None:
        weights = np.ldexp(weights, -math.frexp(weights.max())[1])
    if values.dtype.itemsize == 1:
        lowest = -128 if values.dtype.kind == "i" else 0
        w = np.bincount(np.subtract(values, lowest, dtype=np.intp), weights).astype(np.float64)
        x = np.arange(lowest, lowest + len(w), dtype=np.float64)
    elif weights is None:
        x, w = values.astype(np.float64), np.ones(len(values))
        x.sort()
    else:
        x, w = _sort_with_weights(values, weights)
    n = kernels.deduplicate(x, w)
    return x[:n], w[:n]


def _sort_with_weights(values: NDArray[Any], weights: Floats) -> tuple[Floats, Floats]:
    """Sort runs, then merge them between splitters, so that Ctrl-C is seen between short steps."""
    runs = []
    for start in range(0, len(values), RUN):
        x = values[start : start + RUN].astype(np.float64)
        order = x.argsort()
        x, w = x[order], weights[start : start + RUN][order]
        n = kernels.deduplicate(x, w)
        runs.append((x[:n], w[:n]))
    if len(runs) == 1:
        return runs[0]
    splitters = np.sort(np.concatenate([x[:: RUN // 64] for x, _ in runs]))[64::64]
    shares = [[np.split(part, x.searchsorted(splitters)) for part in (x, w)] for x, w in runs]
    merged, done = np.empty((2, sum(len(x) for x, _ in runs))), 0
    for i in range(len(splitters) + 1):
        x, w = (np.concatenate([share[j][i] for share in shares]) for j in (0, 1))
        order = x.argsort()
        merged[:, done : done + len(x)] = x[order], w[order]
        done += len(x)
    return merged[0], merged[1]


def _optimal_edges(x: Floats, w: Floats, n_clusters: int) -> Indices:
    """Return the optimal cuts, ends included. Only an open bin may have one of them inside."""
    edges, is_open, penalty = np.array([0, len(x)], np.int64), np.array([True]), math.inf
    n_bins, n_open_values = max(MIN_BINS, BINS_PER_CLUSTER * n_clusters), len(x)
    while n_open_values > MIN_BIN_SIZE * n_bins:
        edges, is_open = _split(x, edges, is_open, n_bins)
        edges, is_open, penalty = _prune(x, w, edges, is_open, n_clusters, penalty)
        n_bins = max(MIN_BINS, GROWTH * int(is_open.sum()))
        n_open_values = int(np.diff(edges)[is_open].sum())
    starts = np.append(0, np.where(is_open, np.diff(edges), 1).cumsum())
    cuts = kernels.solve(*kernels.summarize(x, w, edges, starts), n_clusters, penalty)[0]
    bins = starts.searchsorted(cuts, "right") - 1
    cuts += edges[bins] - starts[bins]
    return cuts


def _split(x: Floats, edges: Indices, is_open: Flags, n_bins: int) -> tuple[Indices, Flags]:
    """Halve the open bins that loosen the bounds most, until they have become about `n_bins`."""
    n_edges = len(edges) + n_bins - int(is_open.sum())
    while len(edges) < n_edges and len(bins := np.flatnonzero(is_open)):
        first, last = edges[bins], edges[bins + 1] - 1
        looseness = (last - first) * (x[last] - x[first]) ** 2
        rank = len(bins) // 2
        chosen = looseness >= np.partition(looseness, rank)[rank]
        bins, first, last = bins[chosen], first[chosen], last[chosen]
        middles = x.searchsorted((x[first] + x[last]) / 2).clip(first + 1, last)
        edges = np.insert(edges, bins + 1, middles)
        is_open = np.insert(is_open, bins + 1, True) & (np.diff(edges) > 1)
    return edges, is_open


def _prune(
    x: Floats, w: Floats, edges: Indices, is_open: Flags, n_clusters: int, penalty: float
) -> tuple[Indices, Flags, float]:
    """Close the bins and drop the edges at which no optimal cut can fall.

    Move each open bin's weight to its two ends, keeping its mean. The squared distance to the
    nearest centre is x² plus a concave function, so up to a constant this lowers the cost of any
    centres, and does not change the cost of a partition that keeps bins whole. Thus a cut can be
    optimal only if the best partition of the moved weights through it beats such a whole one.
    """
    starts = np.append(0, (1 + is_open).cumsum())
    gaps, weights = kernels.summarize(x, w, edges, starts)
    cuts, penalty = kernels.solve(gaps, weights, n_clusters, penalty)

    inside = np.flatnonzero(starts[starts.searchsorted(cuts)] != cuts)
    cuts[inside] += np.where(weights[cuts[inside] - 1] < weights[cuts[inside]], -1, 1)
    ceiling = kernels.total_cost(gaps, weights, np.sort(cuts)) + penalty * n_clusters

    before = kernels.penalized_costs(gaps, weights, penalty)
    after = kernels.penalized_costs(np.append(0.0, gaps[:0:-1]), weights[::-1].copy(), penalty)
    possible = before + after[::-1] <= ceiling * (1 + SLACK) + np.finfo(np.float64).tiny

    is_open = is_open & possible[starts[:-1] + 1]
    keep = possible[starts] | np.append(is_open, True) | np.append(True, is_open)
    return edges[keep], is_open[keep[:-1]], penalty
