# Labels by distance plus a price for each centre, with a bound on how far behind the next one is.
#
# Uses: core/memory, core/range, core/cost, core/tasks, scan/packing, scan/packed, scan/tile,
# Uses: scan/sparse, scan/nearest

@cython.final
cdef class Pricing(Divisible):
    """A price p acts as one more coordinate, in which rows are zero and the centre is √p."""

    cdef PackedCenters plain, priced
    cdef readonly object labels, leads
    cdef const double* price
    cdef int32_t* label
    cdef double* lead
    cdef atomic[double]* gaps  # [cluster][rival]: the least lead there; NULL for many clusters

    def __init__(self, PackedCenters plain, prices):
        cdef Py_ssize_t k, n = plain.s.data.x.n, count = plain.s.centers.n
        cdef double least = prices[:count].min()
        cdef int precision = max(plain.s.precision, <int>SINGLE)
        if prices.max() - least > LARGEST_SINGLE:
            precision = DOUBLE
        self.rows, self.plain, self.price = plain.rows, plain, <double*>address(prices)
        self.priced = PackedCenters(plain.rows, plain.owner, precision)
        for k in range(count):
            self.priced.s.terms[k].square += self.price[k] - least
        self.priced.set_terms()
        self.labels, self.leads = empty(n, cnp.NPY_INT32), empty(n)
        self.label, self.lead = <int32_t*>address(self.labels), <double*>address(self.leads)
        if count * count <= n:
            self.gaps = <atomic[double]*>self.take(count * count * sizeof(double))
            for k in range(count * count):
                self.gaps[k].store(INFINITY)
        self.over_rows(0, row_cycles(&self.priced.s, count))

    cdef int work(
        self, int step, Scratch* scratch, Py_ssize_t start, Py_ssize_t stop
    ) except -1 nogil:
        cdef Tile* t = new_tile(scratch, &self.priced.s)
        while start < stop:
            take_range(t, start, stop)
            if t.s.precision == DOUBLE:
                price_tile(self, t, start, <double>0)
            else:
                price_tile(self, t, start, <float>0)
            start += t.count
        return 0


cdef int price_tile(Pricing pricing, Tile* t, Py_ssize_t first, floating _) except -1 nogil:
    cdef uint64_t close = find_best(t, _)
    cdef const floating* cutoff = <floating*>t.cutoff
    cdef const floating* scores = <floating*>t.scores
    cdef atomic[double]* gaps
    cdef Py_ssize_t r, k, count = t.n_listed, size = t.size
    cdef double cost, least
    for r in range(t.count):
        pricing.label[first + r] = t.labels[r]
        pricing.lead[first + r] = <double>(<floating*>t.second)[r] - cutoff[r]
        if close >> r & 1:
            least, pricing.lead[first + r] = INFINITY, 0
            for k in range(count):
                if not cutoff[r] < scores[k * size + r]:
                    cost = distance(&pricing.plain.s, first + r, k) + pricing.price[k]
                    if cost < least:
                        least, pricing.label[first + r] = cost, k
            require_finite(least < INFINITY)
        if pricing.gaps != NULL:
            gaps = pricing.gaps + pricing.label[first + r] * count
            for k in range(count):
                cost, least = <double>scores[k * size + r] - cutoff[r], gaps[k].load()
                while cost < least and not gaps[k].compare_exchange_weak(least, cost):
                    pass
    return 0
