"""Loops for the exact clustering of one column.

A point is a weight and the gap to the point before it; cut i falls just before point i. Costs are
built from sums and products of non-negative terms alone, so nothing cancels at any scale.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, exp, log
from libc.stdint cimport int32_t, int64_t
from libcpp.vector cimport vector

import numpy as np

# A block ends when its own cost reaches this share of the penalty. Longer blocks are redone more
# often, and shorter ones rescan the same cuts more often. Being bounded also keeps the rounding
# error of a costly prefix from misleading the search for a cheap one.
cdef double BLOCK_SHARE = 0.25
# Points between looks for Ctrl-C: trades response time against taking the GIL.
cdef Py_ssize_t SIGNAL_INTERVAL = 1 << 18
# Keeps the reciprocal of a weight finite.
cdef double MIN_WEIGHT = 1e-300
# The most that one guess moves the penalty's logarithm: trades reach against overshoot.
cdef double MAX_STEP = 20
# The search uses chords, which are slow but sure, after more fruitless guesses than this.
cdef Py_ssize_t MAX_MISSES = 2
# The most that a penalty may exceed the cost, whose digits it rounds away.
cdef double MAX_PENALTY_RATIO = 1024


cdef struct Points:
    const double* gaps
    const double* weights
    Py_ssize_t n

cdef cppclass Cuts:  # A least-cost way to form `size` clusters, and a penalty that favours it.
    Py_ssize_t size
    double cost
    double penalty
    vector[int64_t] cuts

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


cdef int penalize(Points points, double penalty, double* best, Cuts* found) except -1 nogil:
    """Find the cuts that minimise cost plus `penalty` a cluster; fill `best` for each prefix."""
    cdef Py_ssize_t i, count = 0, pivot = 0, pause = SIGNAL_INTERVAL, n = points.n, room = 0
    cdef vector[int32_t] previous
    cdef vector[Half] halves
    previous.resize(n + 1)
    cdef Table t = Table(points.gaps, points.weights, penalty, best, previous.data(), NULL, 0)
    best[0] = 0
    while pivot < n:
        if room <= n and 2 * (pivot + 1 - t.first) > room:
            room = min(n + 1, max(4096, 4 * (pivot + 1 - t.first)))
            halves.clear()
            halves.shrink_to_fit()  # so that the old and the new are not held together
            halves.resize(room)
            t.halves = halves.data()
        pivot = advance(&t, pivot, min(n, t.first + room - 1))
        t.first = previous[pivot]
        if pivot >= pause:
            pause = pivot + SIGNAL_INTERVAL
            with gil:
                PyErr_CheckSignals()
    while pivot > 0:
        pivot, count = previous[pivot], count + 1
    found.cuts.resize(count + 1)
    found.cuts[count] = n
    for i in range(count, 0, -1):
        found.cuts[i - 1] = previous[found.cuts[i]]
    found.size, found.penalty = count, penalty
    found.cost = cost_of(points, found.cuts.data(), count)
    return 0


cdef double cost_of(Points points, const int64_t* cuts, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i, k
    cdef double total = 0
    cdef Run run
    for k in range(size):
        if cuts[k] < cuts[k + 1]:
            run = Run(points.weights[cuts[k]], 0, 0, 0)
            for i in range(cuts[k] + 1, cuts[k + 1]):
                grow(&run, points.gaps[i], points.weights[i])
            total += run.cost
    return total


cdef int search(Points points, Py_ssize_t k, double penalty, Cuts* found) except -1 nogil:
    """Search, from a guess, for the penalty a cluster at which k is the best number.

    The least cost is convex in the number of clusters, so there is one (Aggarwal, Schieber and
    Tokuyama, 1994), though it may favour several numbers equally.
    """
    cdef Cuts few, many
    cdef vector[double] best
    cdef Py_ssize_t i, misses = 0, last_size = points.n
    cdef double power = 3, last_penalty = 0, step
    cdef bint on_chord, is_new
    many.size, many.cost, many.penalty = points.n, 0, 0
    for i in range(min(points.n, k) + 1):  # `splice` reads no further
        many.cuts.push_back(i)
    few.cuts.push_back(0)
    few.cuts.push_back(points.n)
    few.size, few.cost, few.penalty = 1, cost_of(points, few.cuts.data(), 1), INFINITY
    if points.n <= k or k == 1:
        few.penalty = few.cost
        found[0] = many if points.n <= k else few
        return 0
    if penalty == INFINITY:  # for a smooth density the cost falls as 1 / K², and this as 1 / K³
        penalty = 3 * few.cost / (<double>k * k * k)
    best.resize(points.n + 1)
    while True:
        on_chord = misses > MAX_MISSES or not many.penalty < penalty < few.penalty
        if on_chord:
            penalty = max(few.cost - many.cost, 0) / (many.size - few.size)
        penalize(points, penalty, best.data(), found)
        while found.size <= k and 0 < found.cost < penalty / MAX_PENALTY_RATIO:
            penalty = 2 * found.cost  # still high enough: more clusters save at most the whole cost
            penalize(points, penalty, best.data(), found)
        if found.size == k:
            return 0
        is_new = few.size < found.size < many.size
        if on_chord and not is_new:
            return splice(&few, &many, k, found)
        if few.size <= found.size < k:
            few = found[0]
        elif k < found.size <= many.size:
            many = found[0]
        misses = 0 if is_new else misses + 1
        if found.size == last_size:
            power *= 2
        elif min(last_penalty, penalty) > 0:
            power = (log(last_penalty) - log(penalty)) / log(found.size / <double>last_size)
        step = power * log(found.size / <double>k)
        last_size, last_penalty = found.size, penalty
        penalty *= exp(max(-MAX_STEP, min(step, MAX_STEP)))


cdef int splice(const Cuts* few, const Cuts* many, Py_ssize_t k, Cuts* found) except -1 nogil:
    """Join two partitions that tie under a penalty, where a cluster of one lies in the other's."""
    cdef Py_ssize_t extra = k - few.size, at = 1, i
    while many.cuts[extra + at] > few.cuts[at]:
        at += 1
    found.cuts.resize(k + 1)
    for i in range(k + 1):
        found.cuts[i] = many.cuts[i] if i < at + extra else few.cuts[i - extra]
    return 0


def solve(const double[::1] gaps, const double[::1] weights, Py_ssize_t k, double guess=INFINITY):
    """Return the cuts of the least cost for k clusters, and a penalty that favours them."""
    cdef Cuts found
    cdef Py_ssize_t i
    with nogil:
        search(Points(&gaps[0], &weights[0], weights.shape[0]), k, guess, &found)
    result = np.empty(found.cuts.size(), np.int64)
    cdef int64_t[::1] cuts = result
    for i in range(cuts.shape[0]):
        cuts[i] = found.cuts[i]
    return result, found.penalty


def penalized_costs(const double[::1] gaps, const double[::1] weights, double penalty):
    """For each prefix, the least cost plus `penalty` a cluster."""
    cdef Cuts found
    result = np.empty(weights.shape[0] + 1)
    cdef double[::1] best = result
    with nogil:
        penalize(Points(&gaps[0], &weights[0], weights.shape[0]), penalty, &best[0], &found)
    return result


def total_cost(const double[::1] gaps, const double[::1] weights, const int64_t[::1] cuts):
    """Return the weighted sum of squares within the clusters between ascending cuts."""
    cdef double total
    with nogil:
        total = cost_of(Points(&gaps[0], &weights[0], 0), &cuts[0], cuts.shape[0] - 1)
    return total


def optimal_means(const double[::1] x, const double[::1] w, Py_ssize_t k):
    """The best k centres of more than k sorted and distinct values, in one call."""
    cdef Py_ssize_t i, n = x.shape[0]
    cdef vector[double] gaps
    cdef Cuts found
    result = np.empty(k)
    cdef double[::1] out = result
    with nogil:
        gaps.resize(n)
        for i in range(1, n):
            gaps[i] = x[i] - x[i - 1]
        search(Points(gaps.data(), &w[0], n), k, INFINITY, &found)
        write_means(&x[0], &w[0], found.cuts.data(), k, &out[0])
    return result


def deduplicate(double[::1] values, double[::1] weights):
    """Merge equal sorted values in place, drop the weightless, and return how many remain."""
    cdef Py_ssize_t i, n = 0
    for i in range(values.shape[0]):  # with the GIL, which takes longer to pass than a short run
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


cdef void write_means(
    const double* x, const double* w, const int64_t* edges, Py_ssize_t count, double* out
) noexcept nogil:
    cdef Py_ssize_t b, low, high
    cdef Run run
    for b in range(count):
        low, high = edges[b], edges[b + 1]
        run = measure(x + low, w + low, high - low)
        out[b] = x[low] + run.near if run.near < run.far else x[high - 1] - run.far


def means(const double[::1] x, const double[::1] w, const int64_t[::1] edges):
    """Return each bin's weighted mean."""
    result = np.empty(edges.shape[0] - 1)
    cdef double[::1] out = result
    with nogil:
        write_means(&x[0], &w[0], &edges[0], out.shape[0], &out[0])
    return result
