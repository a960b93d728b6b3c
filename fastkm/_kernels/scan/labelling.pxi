# Labels for rows of which nothing is known yet.
#
# Uses: core/memory, core/range, core/tasks, scan/packing, scan/packed, scan/tile, scan/nearest,
# Uses: scan/pivots

cdef struct Verdicts:  # by row; the bounds may be NULL
    int32_t* labels
    float* upper
    float* lower


cdef int label_range(
    Tile* t, Verdicts out, Py_ssize_t start, Py_ssize_t end, Py_ssize_t stop
) except -1 nogil:
    """Label start..end. Rows up to `stop` will follow."""
    while start < end:
        take_range(t, start, stop)
        label_tile(t, out.upper != NULL)
        memcpy(out.labels + start, t.labels, t.count * sizeof(int32_t))
        if out.upper != NULL:
            memcpy(out.upper + start, t.upper, t.count * sizeof(float))
            memcpy(out.lower + start, t.lower, t.count * sizeof(float))
        start += t.count
    return 0


cdef int label_by_pivots(
    Tile* t, Pivots pivots, Scratch* scratch, Verdicts out, Py_ssize_t start, Py_ssize_t stop
) except -1 nogil:
    cdef Route route
    cdef Py_ssize_t first, r
    cdef float unscored
    pivots.open(&route, scratch)
    for first from start <= first < stop by pivots.segment:
        pivots.sort_rows(&route, first, min(first + pivots.segment, stop))
        while pivots.take_next(&route, t):
            label_tile(t, out.upper != NULL)
            for r in range(t.count):
                out.labels[t.rows[r]] = t.labels[r]
            for r in range(t.count if out.upper != NULL else 0):
                unscored = (t.gaps[t.n_listed] - t.reach[r]) * ROUND_DOWN
                out.upper[t.rows[r]], out.lower[t.rows[r]] = t.upper[r], min(t.lower[r], unscored)
    return 0


@cython.final
@cython.no_gc
cdef class Labelling(Divisible):
    cdef const Scoring* s
    cdef Pivots pivots
    cdef int32_t* out

    cdef int work(
        self, int step, Scratch* scratch, Py_ssize_t start, Py_ssize_t stop
    ) except -1 nogil:
        cdef Tile* t = new_tile(scratch, self.s)
        if self.pivots is None:
            return label_range(t, Verdicts(self.out, NULL, NULL), start, stop, stop)
        return label_by_pivots(t, self.pivots, scratch, Verdicts(self.out, NULL, NULL), start, stop)


cpdef label(PackedCenters packed, labels, Pivots pivots=None):
    """Write each row's nearest centre to `labels`, an int32 array."""
    cdef Labelling job = Labelling.__new__(Labelling)
    cdef double cycles = row_cycles(&packed.s, packed.s.centers.n)
    job.rows, job.s, job.pivots, job.out = packed.rows, &packed.s, pivots, <int32_t*>address(labels)
    if pivots is None:
        job.over_rows(0, cycles, TILE)
    else:
        job.over_rows(0, pivots.cycles, pivots.segment // 2, cycles)


@cython.final
@cython.no_gc
cdef class TableLabelling(Divisible):
    cdef const Scoring* s
    cdef const Py_ssize_t* starts
    cdef const uint8_t* changed
    cdef Py_ssize_t k
    cdef int32_t* out

    cdef int work(
        self, int step, Scratch* scratch, Py_ssize_t start, Py_ssize_t stop
    ) except -1 nogil:
        cdef Tile* t = new_tile(scratch, self.s)
        cdef int32_t* own = <int32_t*>borrow(scratch, (self.k + 1) * sizeof(int32_t))
        cdef Py_ssize_t table, j, end
        t.listed, t.n_listed, own[self.k] = own, self.k, self.s.centers.n
        for table in range(start, stop):
            if self.changed[table]:
                for j in range(self.k):
                    own[j] = table * self.k + j
                end = self.starts[table + 1]
                label_range(t, Verdicts(self.out, NULL, NULL), self.starts[table], end, end)
        return 0


def label_tables(PackedCenters packed, starts, changed, labels):
    """Rows and centres are those of many tables in turn. Label each `changed` table by its own."""
    cdef TableLabelling job = TableLabelling.__new__(TableLabelling)
    job.rows, job.s, job.k = packed.rows, &packed.s, packed.s.centers.n // len(changed)
    job.starts, job.changed = <Py_ssize_t*>address(starts), <uint8_t*>address(changed)
    job.out = <int32_t*>address(labels)
    job.share(0, len(changed), changed.mean() * job.s.data.x.n * row_cycles(job.s, job.k), 1)
