# What a move of the centres does to the bounds of each cluster's rows.
#
# By the triangle inequality, a row's upper bound grows by the drift of its centre a, and its lower
# bound decays by the largest drift of any other centre j. But a centre j at least `horizon` from a
# is at least horizon - upper from the row, whatever its drift. So only near centres set the decay.

cdef double NEAR = 5  # RMS radii of a cluster; more counts more drifts, less caps more bounds

cdef enum:
    ROWS_PER_LOOK = 16  # a cluster may measure one centre for every so many of its rows

cdef struct Shift:  # FEW_COLUMNS floats, so that a transposition fetches it for a vector of rows
    float drift
    float decay
    float horizon
    float unused

ctypedef pair[float, int32_t] Drift  # negated, so that the largest sorts first


cdef inline bint same_row(const Matrix* a, const Matrix* b, Py_ssize_t k) noexcept nogil:
    """A drift can be too small to square, and still matter."""
    return memcmp(a.data + k * a.stride, b.data + k * b.stride, a.d * a.itemsize) == 0


@cython.final
@cython.no_gc
cdef class Plan(Clusterwise):
    """The shifts from `before` to `centers`. Rows of `before` that are NaN are new centres.

    For training, only the share `felt` of a drift counts, unless it leaves the cluster's radius.
    """

    cdef Matrix before, centers
    cdef Tally tally
    cdef object owner
    cdef bint measured  # by the tally, which made this move
    cdef float felt
    cdef float* drifts
    cdef Shift* shifts
    cdef Drift* order
    cdef readonly double looks  # distances that a survey may measure

    def __init__(self, before, centers, Tally tally, float felt=1):
        self.load(before, centers, tally, felt)

    cdef load(self, before, centers, Tally tally, float felt):
        cdef Py_ssize_t n = tally.k, k, moving = 0
        self.before, self.centers = matrix_of(before), matrix_of(centers)
        self.owner, self.tally, self.rows, self.felt = centers, tally, tally.rows, felt
        self.measured = before is tally.last_given and centers is tally.last_means
        self.drifts = <float*>self.zeros(n * sizeof(float))
        self.shifts = <Shift*>self.zeros((n + 1) * sizeof(Shift))
        self.order = <Drift*>self.take((n + 1) * sizeof(Drift))
        self.over_clusters(n)
        for k in range(n):
            self.shifts[k].drift = self.drifts[k]
            self.order[moving].first, self.order[moving].second = -self.drifts[k], k
            moving += self.drifts[k] > 0
            self.looks += 1 + min(stats_of(&tally.sums, k)[COUNT] / ROWS_PER_LOOK, n / 8.0)
        sort(self.order, self.order + moving)
        self.order[moving].first, self.order[moving].second = 0, n
        self.shifts[n].drift = INFINITY  # for rows whose centre was removed

    cdef int work(self, int step, Py_ssize_t start, Py_ssize_t stop) except -1 nogil:
        cdef Py_ssize_t k
        cdef double square
        for k in range(start, stop):
            square = self.tally.shifts[k] if self.measured else 0
            if square > 0:
                self.drifts[k] = above(square)
            elif not square < 0 and not same_row(&self.before, &self.centers, k):
                square = exact(&self.before, k, &self.centers, k)
                self.drifts[k] = above(square) if square >= 0 else INFINITY
            if 0 < square * stats_of(&self.tally.sums, k)[WEIGHT] < self.tally.errors[k]:
                self.drifts[k] *= self.felt
        return 0

    def survey(self, Py_ssize_t start, Py_ssize_t stop):
        """Find the decay and the horizon of a range of clusters."""
        cdef Py_ssize_t k
        with nogil:
            for k in range(start, stop):
                self.survey_cluster(k)

    cdef void survey_cluster(self, Py_ssize_t k) noexcept nogil:
        cdef const double* stats = stats_of(&self.tally.sums, k)
        cdef double near = NEAR * NEAR * self.tally.errors[k] / stats[WEIGHT]
        cdef double square, horizon = INFINITY, looks = stats[COUNT] / ROWS_PER_LOOK
        cdef Py_ssize_t place = 0
        if self.tally.sparse:  # a look costs as much as very many rows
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
