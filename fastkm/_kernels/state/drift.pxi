# What a move of the centres does to the bounds of each cluster's rows.
#
# By the triangle inequality, a row's upper bound grows by the drift of its centre a, and its lower
# bound decays by the largest drift of any other centre j. But a centre j at least `horizon` from a
# is at least horizon - upper from the row, whatever its drift. So only near centres set the decay.
#
# Uses: core/memory, core/range, core/matrix, core/formula, core/cost, core/tasks, scan/packed,
# Uses: state/running, state/sums

cdef double NEAR = 5  # RMS radii of a cluster; more counts more drifts, less caps more bounds

cdef enum:
    ROWS_PER_LOOK = 16  # a cluster may measure one centre for every so many of its rows

cdef enum:  # a drift's steps
    MEASURE
    SURVEY

cdef struct Shift:  # FEW_COLUMNS floats, so that a transposition fetches it for a vector of rows
    float drift
    float decay
    float horizon
    float unused

ctypedef pair[float, int32_t] Drift  # negated, so that the largest sorts first


def set_horizons(double near):
    """For a benchmark, which passes infinity to do without them. Return what was set before."""
    global NEAR
    before, NEAR = NEAR, near
    return before


cdef inline bint same_row(const Matrix* a, const Matrix* b, Py_ssize_t k) noexcept nogil:
    """A drift can be too small to square, and still matter."""
    return memcmp(a.data + k * a.stride, b.data + k * b.stride, a.d * a.itemsize) == 0


@cython.final
@cython.no_gc
cdef class CenterDrift(Divisible):
    """The shifts from `before` to `centers`. Centres beyond those of `before` are new.

    For training, only the share `share` of a drift counts, unless it leaves the cluster's radius.
    """

    cdef Matrix before, centers
    cdef ClusterSums sums
    cdef object owner
    cdef bint measured  # by the sums, which made this move
    cdef float counted
    cdef float* lengths
    cdef Shift* shifts
    cdef Drift* order

    def __init__(self, before, centers, ClusterSums sums, float share=1):
        cdef Py_ssize_t n = sums.k, k
        self.before, self.centers = matrix_of(before), matrix_of(centers)
        self.owner, self.sums, self.rows, self.counted = centers, sums, sums.rows, share
        self.measured = before is sums.last_given and centers is sums.last_means
        self.lengths = <float*>self.zeros(n * sizeof(float))
        self.shifts = <Shift*>self.zeros((n + 1) * sizeof(Shift))
        self.over_clusters(n, MEASURE, 0.1 if self.measured else 1)
        for k in range(n):
            self.shifts[k].drift = self.lengths[k]
        self.shifts[n].drift = INFINITY  # for rows whose centre was removed

    cdef survey(self):
        """Find each cluster's decay and horizon."""
        cdef Py_ssize_t n = self.sums.k, k, moving = 0
        cdef double looks = 0
        self.order = <Drift*>self.take((n + 1) * sizeof(Drift))
        for k in range(n):
            self.order[moving].first, self.order[moving].second = -self.lengths[k], k
            moving += self.lengths[k] > 0
            looks += 1 + min(stats_of(&self.sums.view, k)[COUNT] / ROWS_PER_LOOK, n / 8.0)
        sort(self.order, self.order + moving)
        self.order[moving].first, self.order[moving].second = 0, n
        self.share(SURVEY, n, looks * exact_cycles(&self.centers), 1)

    cdef int work(
        self, int step, Scratch* scratch, Py_ssize_t start, Py_ssize_t stop
    ) except -1 nogil:
        cdef Py_ssize_t k
        cdef double square
        for k in range(start, stop):
            if step == SURVEY:
                self.survey_cluster(k)
                continue
            square = self.sums.shifts[k] if self.measured else 0
            if k >= self.before.n:
                self.lengths[k] = INFINITY
            elif square > 0:
                self.lengths[k] = above(square)
            elif not square < 0 and not same_row(&self.before, &self.centers, k):
                square = exact(&self.before, k, &self.centers, k)
                self.lengths[k] = above(square)
            if 0 < square * stats_of(&self.sums.view, k)[WEIGHT] < self.sums.errors[k]:
                self.lengths[k] *= self.counted
        return 0

    def repack(self, PackedCenters packed):
        """Bring centres that were packed before this move up to date; return if that worked."""
        return packed.follow(self.owner, self.lengths)

    cdef void survey_cluster(self, Py_ssize_t k) noexcept nogil:
        cdef const double* stats = stats_of(&self.sums.view, k)
        cdef double near = NEAR * NEAR * self.sums.errors[k] / stats[WEIGHT]
        cdef double square, horizon = INFINITY, looks = stats[COUNT] / ROWS_PER_LOOK
        cdef Py_ssize_t place = 0
        # A look at a sparse centre costs very many rows, and missing values bring centres nearer.
        if self.sums.sparse or self.sums.view.seen:
            looks = 0
        while self.order[place].first < 0:
            if self.order[place].second != k:
                if place >= looks:
                    break
                square = exact(&self.centers, k, &self.centers, self.order[place].second)
                if not square > near:
                    break
                horizon = min(horizon, square)
            place += 1
        self.shifts[k].horizon = below(horizon)
        self.shifts[k].decay = -self.order[place].first
