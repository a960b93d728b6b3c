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

    def __init__(self, PackedCenters plain, prices):
        cdef Py_ssize_t k, n = plain.s.data.x.n
        cdef double least = prices[:plain.s.centers.n].min()
        cdef int precision = max(plain.s.precision, <int>SINGLE)
        if prices.max() - least > LARGEST_SINGLE:
            precision = DOUBLE
        self.rows, self.plain, self.price = plain.rows, plain, <double*>address(prices)
        self.priced = PackedCenters(plain.rows, plain.owner, precision)
        for k in range(plain.s.centers.n):
            self.priced.s.terms[k].square += self.price[k] - least
        self.priced.set_terms()
        self.labels, self.leads = empty(n, cnp.NPY_INT32), empty(n)
        self.label, self.lead = <int32_t*>address(self.labels), <double*>address(self.leads)
        self.over_rows(0, row_cycles(&self.priced.s, plain.s.centers.n))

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
    cdef Py_ssize_t r, k
    cdef double cost, least
    for r in range(t.count):
        pricing.label[first + r] = t.labels[r]
        pricing.lead[first + r] = <double>(<floating*>t.second)[r] - cutoff[r]
        if close >> r & 1:
            least, pricing.lead[first + r] = INFINITY, 0
            for k in range(t.n_listed):
                if not cutoff[r] < (<floating*>t.scores)[k * t.size + r]:
                    cost = distance(&pricing.plain.s, first + r, k) + pricing.price[k]
                    if cost < least:
                        least, pricing.label[first + r] = cost, k
            require_finite(least < INFINITY)
    return 0
