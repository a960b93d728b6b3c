"""The exact optimum for one column.

Optimal clusters are runs of the sorted values, so the task is to place cuts. Bounds from coarse
bins rule out most places, and dynamic programming chooses among the rest.
"""

import math
from typing import Any, NamedTuple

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
# The most that one guess moves the penalty's logarithm: trades reach against overshoot.
MAX_STEP = 20.0
# The search uses chords, which are slow but sure, after more fruitless guesses than this.
MAX_MISSES = 2
# The most that a penalty may exceed the cost, whose digits it rounds away.
MAX_PENALTY_RATIO = 1024
# Values are rescaled outside 2**±MAX_EXPONENT, so that their squares stay in range.
MAX_EXPONENT = 200


class _Cuts(NamedTuple):
    """A least-cost way to form `size` clusters, and a penalty a cluster that favours it."""

    size: int
    cost: float
    penalty: float
    cuts: Indices


def optimal_centers(values: NDArray[Any], weights: Floats | None, n_clusters: int) -> Floats:
    """Return the optimal centres in ascending order.

    There are fewer than `n_clusters` only if there are fewer distinct values of positive weight.
    """
    x, w = _distinct(values, weights)
    if len(x) <= n_clusters:
        return x.copy()
    exponent = math.frexp(max(-x[0], x[-1]))[1]
    if abs(exponent) <= MAX_EXPONENT:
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
        x = values[start : start + RUN].astype(np.float64, copy=False)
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
    if n_open_values <= MIN_BIN_SIZE * n_bins:
        return _solve(*kernels.summarize(x, w, edges, edges), n_clusters, penalty).cuts
    while n_open_values > MIN_BIN_SIZE * n_bins:
        edges, is_open = _split(x, edges, is_open, n_bins)
        edges, is_open, penalty = _prune(x, w, edges, is_open, n_clusters, penalty)
        n_bins = max(MIN_BINS, GROWTH * int(is_open.sum()))
        n_open_values = int(np.diff(edges)[is_open].sum())
    starts = np.append(0, np.where(is_open, np.diff(edges), 1).cumsum())
    cuts = _solve(*kernels.summarize(x, w, edges, starts), n_clusters, penalty).cuts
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
    _, _, penalty, cuts = _solve(gaps, weights, n_clusters, penalty)

    inside = np.flatnonzero(starts[starts.searchsorted(cuts)] != cuts)
    cuts[inside] += np.where(weights[cuts[inside] - 1] < weights[cuts[inside]], -1, 1)
    ceiling = kernels.total_cost(gaps, weights, np.sort(cuts)) + penalty * n_clusters

    before, after = np.empty((2, len(gaps) + 1))
    kernels.penalized_cuts(gaps, weights, penalty, before)
    kernels.penalized_cuts(np.append(0.0, gaps[:0:-1]), weights[::-1].copy(), penalty, after)
    possible = before + after[::-1] <= ceiling * (1 + SLACK) + np.finfo(np.float64).tiny

    is_open = is_open & possible[starts[:-1] + 1]
    keep = possible[starts] | np.append(is_open, True) | np.append(True, is_open)
    return edges[keep], is_open[keep[:-1]], penalty


def _solve(gaps: Floats, weights: Floats, n_clusters: int, penalty: float) -> _Cuts:
    """Search, from a guess, for the penalty a cluster at which `n_clusters` is the best number.

    The least cost is convex in the number of clusters, so there is one (Aggarwal, Schieber and
    Tokuyama, 1994), though it may favour several numbers equally.
    """
    n = len(gaps)
    # _splice reads no further than these cuts.
    many = _Cuts(n, 0.0, 0.0, np.arange(min(n, n_clusters) + 1, dtype=np.int64))
    if n <= n_clusters:
        return many
    cuts = np.array([0, n], np.int64)
    few = _Cuts(1, kernels.total_cost(gaps, weights, cuts), math.inf, cuts)
    if n_clusters == 1:
        return few._replace(penalty=few.cost)
    if penalty == math.inf:
        penalty = 3 * few.cost / n_clusters**3
    # For a smooth density the cost falls as 1 / K², and so the penalty as 1 / K³.
    power, misses, last = 3.0, 0, many
    while True:
        on_chord = misses > MAX_MISSES or not many.penalty < penalty < few.penalty
        if on_chord:
            penalty = max(few.cost - many.cost, 0.0) / (many.size - few.size)
        found = _probe(gaps, weights, penalty)
        while found.size <= n_clusters and 0 < found.cost < penalty / MAX_PENALTY_RATIO:
            # Still high enough, since more clusters save at most the whole cost.
            penalty = 2 * found.cost
            found = _probe(gaps, weights, penalty)
        if found.size == n_clusters:
            return found
        is_new = few.size < found.size < many.size
        if on_chord and not is_new:
            return _splice(few, many, n_clusters, penalty)
        if few.size <= found.size <= many.size:
            few, many = (found, many) if found.size < n_clusters else (few, found)
        misses = 0 if is_new else misses + 1
        if found.size == last.size:
            power *= 2
        elif min(last.penalty, penalty) > 0:
            power = (math.log(last.penalty) - math.log(penalty)) / math.log(found.size / last.size)
        step = power * math.log(found.size / n_clusters)
        penalty, last = penalty * math.exp(max(-MAX_STEP, min(step, MAX_STEP))), found


def _probe(gaps: Floats, weights: Floats, penalty: float) -> _Cuts:
    cuts = kernels.penalized_cuts(gaps, weights, penalty, np.empty(len(gaps) + 1))
    return _Cuts(len(cuts) - 1, kernels.total_cost(gaps, weights, cuts), penalty, cuts)


def _splice(few: _Cuts, many: _Cuts, n_clusters: int, penalty: float) -> _Cuts:
    """Join two partitions that tie under `penalty`, where a cluster of one lies in the other's."""
    extra = n_clusters - few.size
    at = int(np.argmax(many.cuts[extra + 1 : n_clusters + 1] <= few.cuts[1:])) + 1
    cuts = np.append(many.cuts[: at + extra], few.cuts[at:])
    return _Cuts(n_clusters, few.cost - extra * penalty, penalty, cuts)
