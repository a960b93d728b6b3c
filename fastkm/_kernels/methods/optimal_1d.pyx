"""Loops for the exact clustering of one column.

A point is a weight and the gap to the point before it; cut i falls just before point i. Costs are
built from sums and products of non-negative terms alone, so nothing cancels at any scale.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

import numpy as np

# A block ends when its own cost reaches this share of the penalty. Longer blocks are redone more
# often, and shorter ones rescan the same cuts more often. Being bounded also keeps the rounding
# error of a costly prefix from misleading the search for a cheap one.
cdef double BLOCK_SHARE = 0.25
# Points between looks for Ctrl-C: trades response time against taking the GIL.
cdef Py_ssize_t SIGNAL_INTERVAL = 1 << 18
# Keeps the reciprocal of a weight finite.
cdef double MIN_WEIGHT = 1e-300


cdef struct Run:  # Consecutive points, grown at one end.
    double weight
    double near  # from the mean to the end that stays
    double far  # from the mean to the end that grows
    double cost

cdef struct Half:  # The part of a cluster on one side of a pivot point.
    double lightness  # 1 / weight
    double distance  # from the mean to the pivot
    double cost

cdef struct Table:
    const double* gaps
    const double* weights
    double penalty
    double* best  # best[j]: the least penalised cost of the points before cut j
    int32_t* previous  # the cut before j that achieves it
    Half* halves  # halves[i - first]: the half that ends at cut i
    Py_ssize_t first


cdef inline void grow(Run* run, double gap, double weight) noexcept nogil:
    cdef double step = run.far + gap
    cdef double inverse = 1 / (run.weight + weight)
    run.far = step * (run.weight * inverse)
    run.near += step * (weight * inverse)
    run.cost += step * run.far * weight
    run.weight += weight


cdef void choose(
    Table* t, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t low, Py_ssize_t high
) noexcept nogil:
    """Give each cut in [start, stop) its best previous cut in [low, high], which never recedes."""
    cdef Py_ssize_t i, j, winner
    cdef double cost, least, distance
    cdef Half left, right
    while start < stop:
        j = (start + stop) // 2
        right, least, winner = t.halves[j - t.first], INFINITY, low
        for i in range(low, high + 1):
            left = t.halves[i - t.first]
            distance = left.distance + right.distance
            cost = left.cost + distance * distance / (left.lightness + right.lightness)
            winner = i if cost < least else winner
            least = cost if cost < least else least
        t.best[j], t.previous[j] = least + right.cost + t.penalty, <int32_t>winner
        if start < j:
            choose(t, start, j, low, winner)
        start, low = j + 1, winner


cdef bint is_beaten(Table* t, Py_ssize_t pivot, Py_ssize_t end) noexcept nogil:
    """Whether cut `end` is better reached from a cut after the pivot."""
    cdef Run run = Run(t.weights[end - 1], 0, 0, 0)
    cdef Py_ssize_t i
    for i in range(end - 1, pivot, -1):
        if t.best[i] + run.cost + t.penalty < t.best[end]:
            return True
        grow(&run, t.gaps[i], t.weights[i - 1])
    return False


cdef Py_ssize_t advance(Table* t, Py_ssize_t pivot, Py_ssize_t limit) noexcept nogil:
    """Settle a block of cuts after `pivot`, and return the last, which is at most `limit`.

    Assume that each one's last cluster holds the pivot. By the quadrangle inequality, if that is
    true at the end of the block then it is true throughout (as in Wilber, 1988).
    """
    cdef Py_ssize_t i, end = pivot + 1
    cdef Run run = Run(t.weights[pivot], 0, 0, 0)
    for i in range(pivot, t.first - 1, -1):
        if i < pivot:
            grow(&run, t.gaps[i + 1], t.weights[i])
        t.halves[i - t.first] = Half(1 / run.weight, run.near, t.best[i] + run.cost)

    cdef Run block = Run(t.weights[pivot], 0, 0, 0)
    t.halves[end - t.first] = Half(INFINITY, 0, 0)
    while end < limit:
        grow(&block, t.gaps[end], t.weights[end])
        if block.cost > BLOCK_SHARE * t.penalty:
            break
        if end == pivot + 1:
            run = Run(t.weights[end], t.gaps[end], 0, 0)
        else:
            grow(&run, t.gaps[end], t.weights[end])
        end += 1
        t.halves[end - t.first] = Half(1 / run.weight, run.near, run.cost)

    choose(t, pivot + 1, end + 1, t.first, pivot)
    while is_beaten(t, pivot, end):
        end = (pivot + end + 1) // 2
    return end


def penalized_cuts(
    const double[::1] gaps, const double[::1] weights, double penalty, double[::1] best
):
    """Return the cuts that minimise cost plus `penalty` a cluster; fill `best` for each prefix."""
    cdef Py_ssize_t i, count = 0, pivot = 0, pause, n = weights.shape[0], room = 0
    cdef int32_t[::1] previous = np.empty(n + 1, np.int32)
    cdef double[::1] scratch
    cdef Table t = Table(&gaps[0], &weights[0], penalty, &best[0], &previous[0], NULL, 0)
    best[0] = 0
    while pivot < n:
        PyErr_CheckSignals()
        if 2 * (pivot + 1 - t.first) > room:
            room = min(n + 1, max(4096, 4 * (pivot + 1 - t.first)))
            scratch = None  # so that the old and the new are not held together
            scratch = np.empty(3 * room)
            t.halves = <Half*>&scratch[0]
        pause = min(n, pivot + SIGNAL_INTERVAL)
        with nogil:
            while pivot < pause and (room > n or 2 * (pivot + 1 - t.first) <= room):
                pivot = advance(&t, pivot, min(n, t.first + room - 1))
                t.first = previous[pivot]
    with nogil:
        while pivot > 0:
            pivot, count = previous[pivot], count + 1
    result = np.empty(count + 1, np.int64)
    cdef int64_t[::1] cuts = result
    with nogil:
        cuts[count] = n
        for i in range(count, 0, -1):
            cuts[i - 1] = previous[cuts[i]]
    return result


def total_cost(const double[::1] gaps, const double[::1] weights, const int64_t[::1] cuts):
    """Return the weighted sum of squares within the clusters between ascending cuts."""
    cdef Py_ssize_t i, k
    cdef double total = 0
    cdef Run run
    with nogil:
        for k in range(cuts.shape[0] - 1):
            if cuts[k] < cuts[k + 1]:
                run = Run(weights[cuts[k]], 0, 0, 0)
                for i in range(cuts[k] + 1, cuts[k + 1]):
                    grow(&run, gaps[i], weights[i])
                total += run.cost
    return total


def deduplicate(double[::1] values, double[::1] weights):
    """Merge equal sorted values in place, drop the weightless, and return how many remain."""
    cdef Py_ssize_t i, n = 0
    with nogil:
        for i in range(values.shape[0]):
            if n > 0 and values[i] == values[n - 1]:
                weights[n - 1] += weights[i]
            elif weights[i] > 0:
                values[n], weights[n] = values[i], max(weights[i], MIN_WEIGHT)
                n += 1
    return n


cdef inline Run measure(const double* x, const double* w, Py_ssize_t n) noexcept nogil:
    """Return the weight of n sorted values, and the distances from their mean to both ends."""
    cdef double weight = 0, near = 0, far = 0
    cdef Py_ssize_t i
    for i in range(n):
        weight += w[i]
        near += w[i] * (x[i] - x[0])
        far += w[i] * (x[n - 1] - x[i])
    return Run(weight, near / weight, far / weight, 0)


def summarize(
    const double[::1] x, const double[::1] w, const int64_t[::1] edges, const int64_t[::1] starts
):
    """Return gaps and weights in which bin b becomes the points from starts[b] to starts[b + 1].

    They are all its values, or its mean alone, or its two ends, weighted so as to keep its mean.
    """
    cdef Py_ssize_t b, i, low, size, at, count, n_bins = edges.shape[0] - 1
    cdef double lead, trail = 0, width
    cdef Run run
    result = np.empty(starts[n_bins]), np.empty(starts[n_bins])
    cdef double[::1] gaps = result[0], weights = result[1]
    with nogil:
        for b in range(n_bins):
            low, size = edges[b], edges[b + 1] - edges[b]
            at, count = starts[b], starts[b + 1] - starts[b]
            lead, trail = trail + (x[low] - x[max(low - 1, 0)]), 0
            gaps[at], weights[at] = lead, w[low]
            if count == size:
                for i in range(1, size):
                    gaps[at + i], weights[at + i] = x[low + i] - x[low + i - 1], w[low + i]
                continue
            run = measure(&x[low], &w[low], size)
            if count == 1:
                gaps[at], weights[at], trail = lead + run.near, run.weight, run.far
            else:
                gaps[at + 1] = width = x[low + size - 1] - x[low]
                weights[at] = max(run.weight * (run.far / width), MIN_WEIGHT)
                weights[at + 1] = max(run.weight * (run.near / width), MIN_WEIGHT)
    return result


def means(const double[::1] x, const double[::1] w, const int64_t[::1] edges):
    """Return each bin's weighted mean."""
    cdef Py_ssize_t b, low, high
    cdef Run run
    result = np.empty(edges.shape[0] - 1)
    cdef double[::1] out = result
    with nogil:
        for b in range(out.shape[0]):
            low, high = edges[b], edges[b + 1]
            run = measure(&x[low], &w[low], high - low)
            out[b] = x[low] + run.near if run.near < run.far else x[high - 1] - run.far
    return result
