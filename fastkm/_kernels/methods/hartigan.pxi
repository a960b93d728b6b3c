# Single-row moves, which reach optima of small tables that Lloyd's iterations cannot.
#
# Uses: core/memory, core/matrix, core/formula, core/cost, core/rows, scan/packed, scan/tile,
# Uses: scan/score

cdef double WATCHED = 1.25  # a row whose best move costs less than this times its gain is tried

cdef enum:
    MOST_ROUNDS = 50  # over the watched rows, lest rounding make two moves undo each other


@cython.final
cdef class HartiganMoves(Arena):
    """Moves single rows wherever that lowers the inertia once both means follow (Hartigan)."""

    cdef const Data* data
    cdef Matrix means
    cdef int32_t* labels
    cdef Py_ssize_t* watched
    cdef Py_ssize_t n_watched
    cdef int32_t* rivals  # the cluster that each watched row would move to
    cdef double* weights
    cdef tuple owners

    def __init__(self, Rows rows, labels, means, weights):
        """Changes `labels`, the float64 `means` and the clusters' `weights` in place."""
        self.owners = rows, labels, means, weights
        self.data, self.means = &rows.data, matrix_of(means)
        self.labels, self.weights = <int32_t*>address(labels), <double*>address(weights)

    def run(self):
        """Try the rows that are close to moving, until none does; return whether any did."""
        cdef PackedCenters packed = PackedCenters(self.owners[0], self.owners[2], DOUBLE)
        cdef Tile* t = new_tile(&self.scratch, &packed.s)
        cdef Py_ssize_t n = self.data.x.n, start = 0, p, moves = 0, before = -1, rounds = 0
        self.watched = <Py_ssize_t*>self.take(n * sizeof(Py_ssize_t))
        self.rivals = <int32_t*>self.take(n * sizeof(int32_t))
        pad(&self.means, self)
        with nogil:
            while start < n:
                take_range(t, start, n)
                self.watch(t)
                start += t.count
            while moves > before and rounds < MOST_ROUNDS:
                before, rounds = moves, rounds + 1
                for p in range(self.n_watched):
                    moves += self.try_row(self.watched[p], self.rivals + p)
        memcpy(address(self.owners[2]), self.means.data, self.means.n * self.means.stride)
        return moves > 0

    cdef void watch(self, Tile* t) noexcept nogil:
        """Watch the rows whose best move nearly pays, going by the estimates."""
        cdef const double* scores = <double*>t.scores
        cdef Py_ssize_t r, k, own, rival
        cdef double w, floor, cost, least, lightest = INFINITY
        score_tile(t, <double>0)
        for k in range(t.n_listed):
            lightest = min(lightest, self.weights[k])
        for r in range(t.count):
            own = rival = self.labels[t.rows[r]]
            w, floor = weight_of(t.s.data, t.rows[r]), t.floor[r]
            least = WATCHED * (floor + scores[own * t.size + r]) / (1 - w / self.weights[own])
            if not (w > 0 and (floor + t.second[r]) * lightest < least * (lightest + w)):
                continue
            for k in range(t.n_listed):
                cost = (floor + scores[k * t.size + r]) * self.share(k, w)
                if cost < least and k != own:
                    rival, least = k, cost
            self.watched[self.n_watched], self.rivals[self.n_watched] = t.rows[r], rival
            self.n_watched += rival != own

    cdef bint try_row(self, Py_ssize_t i, int32_t* rival) noexcept nogil:
        """Move the row if that pays; its old cluster is then the rival."""
        cdef int32_t own = self.labels[i], other = rival[0]
        cdef double w = weight_of(self.data, i), rest = self.weights[own] - w
        if not rest > 1e-6 * w:
            return False
        cdef double gain = exact(&self.data.x, i, &self.means, own) * self.weights[own] / rest
        cdef double cost = exact(&self.data.x, i, &self.means, other) * self.share(other, w)
        if not cost * (1 + 1e-9) < gain:
            return False
        self.add(own, i, -w)
        self.add(other, i, w)
        self.labels[i], rival[0] = other, own
        return True

    cdef inline double share(self, Py_ssize_t k, double w) noexcept nogil:
        """What a row of weight w adds to cluster k, over its squared distance to the mean."""
        return self.weights[k] / (self.weights[k] + w)

    cdef void add(self, Py_ssize_t k, Py_ssize_t i, double weight) noexcept nogil:
        cdef double* mean = <double*>(self.means.data + k * self.means.stride)
        cdef double row[DOUBLE_LANES]
        cdef Py_ssize_t j, lane
        self.weights[k] += weight
        for j from 0 <= j < self.means.d by DOUBLE_LANES:
            store(<double*>row, read_doubles(&self.data.x, i, j))
            for lane in range(min(<Py_ssize_t>DOUBLE_LANES, self.means.d - j)):
                mean[j + lane] += (row[lane] - mean[j + lane]) * weight / self.weights[k]
