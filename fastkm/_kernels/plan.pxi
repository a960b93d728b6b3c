# What a move of the centres does to the bounds of each cluster's rows.
#
# A row keeps `upper` >= the distance to its centre a, and `lower` <= that to any other centre j.
# By the triangle inequality, upper grows by a's drift and lower shrinks by the largest drift of
# any j. Two refinements spare most rows that largest drift:
#
# - A centre j at least `horizon` from a is at least horizon - upper from the row, whatever its
#   drift. So only the centres near a count towards the decay.
# - The few centres that drifted most are the movers. A row that is safe from all the others is
#   scored against the movers alone.

cdef double NEAR = 5  # RMS radii of a cluster; more counts more drifts, less caps more bounds
cdef double DECAY_COST = 4  # full scans that it costs to lose a typical row's slack
cdef double UNUSED = 24  # of fetching a row, in centres scored

cdef enum:
    ROWS_PER_LOOK = 16  # a cluster may measure one centre for every so many of its rows

cdef struct Shift:  # FEW_COLUMNS floats, so that a transposition fetches it for a vector of rows
    float drift
    float decay
    float calm_decay  # without the movers
    float horizon

ctypedef pair[float, int32_t] Drift  # negated, so that the largest sorts first


@cython.final
cdef class Plan(Arena):
    """The shifts from `before` to `centers`. Rows of `before` that are NaN are new centres."""

    cdef Matrix centers
    cdef Tally tally
    cdef object owner
    cdef Shift* shifts
    cdef Drift* order
    cdef int32_t* movers
    cdef Py_ssize_t n_movers
    cdef double worthwhile  # the decay above which the movers are worth scoring
    cdef readonly double looks  # distances that a survey may measure

    def __init__(self, before, centers, Tally tally, double slack):
        """`slack` is the typical gap between a row's bounds."""
        cdef Matrix old = matrix_of(before)
        cdef Py_ssize_t n = old.n, k
        cdef double square, cost, least = 1, row_cost = 20 + 128.0 / old.d
        self.centers, self.owner, self.tally = matrix_of(centers), centers, tally
        self.shifts = <Shift*>self.take((n + 1) * sizeof(Shift))
        self.shifts[n] = Shift(INFINITY, 0, 0, 0)  # for rows whose centre was removed
        self.order = <Drift*>self.take((n + 1) * sizeof(Drift))
        self.movers = <int32_t*>self.take((n + 1) * sizeof(int32_t))
        for k in range(n):
            square = exact(&old, k, &self.centers, k)
            self.shifts[k].drift = 0 if square == 0 else above(square) if square > 0 else INFINITY
            self.looks += min(stats_of(&tally.sums, k)[COUNT] / ROWS_PER_LOOK, n / 8.0)
            self.order[k].first, self.order[k].second = -self.shifts[k].drift, k
        sort(self.order, self.order + n)
        self.order[n].first, self.order[n].second = 0, n
        for k in range(1, n + 1):
            cost = (k + row_cost) / (n + row_cost) - TUNE[2] * self.order[k].first / slack
            if cost < least:
                least, self.n_movers = cost, k
        for k in range(self.n_movers):
            self.movers[k] = self.order[k].second
        self.movers[self.n_movers] = n
        self.worthwhile = least * slack / TUNE[5]

    def survey(self, Py_ssize_t start, Py_ssize_t stop):
        """Find the decay and the horizon of a range of clusters."""
        cdef Py_ssize_t k
        with nogil:
            for k in range(start, stop):
                self.survey_cluster(k)

    cdef void survey_cluster(self, Py_ssize_t k) noexcept nogil:
        cdef const double* stats = stats_of(&self.tally.sums, k)
        cdef double near = TUNE[3] * TUNE[3] * self.tally.errors[k] / stats[WEIGHT]
        cdef double square, horizon = INFINITY, looks = stats[COUNT] / ROWS_PER_LOOK
        cdef Py_ssize_t place = 0
        while self.order[place].first < 0 and place < looks:
            if self.order[place].second != k:
                square = exact(&self.centers, k, &self.centers, self.order[place].second)
                if not square > near:
                    break
                horizon = min(horizon, square)
            place += 1
        self.shifts[k].horizon = below(horizon)
        self.shifts[k].decay = self.drift_from(place, k)
        if self.shifts[k].decay > self.worthwhile:
            place = max(place, self.n_movers)
        self.shifts[k].calm_decay = self.drift_from(place, k)

    cdef float drift_from(self, Py_ssize_t place, Py_ssize_t own) noexcept nogil:
        return -self.order[place + (self.order[place].second == own)].first
