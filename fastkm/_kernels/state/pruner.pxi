# What both ways of skipping work share: the arguments of a pass, and its counts.
#
# Uses: core/memory, core/tasks, scan/packing, scan/packed, scan/tile, state/drift, state/labels

cdef enum:
    DEPTHS = 16  # classes of rows, by how much farther the second nearest centre is

cdef enum:  # a pruner's steps
    START
    SCAN
    INHERIT
    NOTE_DEPTHS
    MEASURE_GAPS  # for row groups


@cython.no_gc
cdef class Pruner(Divisible):
    cdef Labels labels
    cdef readonly Py_ssize_t size  # tasks take multiples of this many rows
    cdef atomic[int64_t] moved, rows_scored, pairs_scored, half_calls
    cdef const Scoring* s  # the rest are for the call in progress
    cdef CenterDrift drift
    cdef Pruner parent
    cdef const int32_t* numbers

    def note_depths(self):
        """Leave each row's class in the labels' `previous`, which is free between passes."""
        self.over_rows(NOTE_DEPTHS, 2)

    cdef tuple relabel_all(self, PackedCenters packed, CenterDrift drift, double cycles):
        self.s, self.drift = &packed.s, drift
        try:
            self.over_rows(SCAN, cycles, self.size, row_cycles(self.s, self.s.centers.n))
        finally:
            self.drift = None
        return self.counts()

    cdef inherit(self, Pruner parent, kept, Py_ssize_t before, Py_ssize_t after, double cycles):
        """Take over from `parent`, whose clusters `kept` are now the first of `after`."""
        cdef Arena arena = Arena.__new__(Arena)
        cdef int32_t* numbers = <int32_t*>arena.take(before * sizeof(int32_t))
        cdef const Py_ssize_t* source = <Py_ssize_t*>address(kept)
        cdef Py_ssize_t k
        for k in range(before):
            numbers[k] = after
        for k in range(len(kept)):
            numbers[source[k]] = k
        self.parent, self.numbers = parent, numbers
        try:
            self.over_rows(INHERIT, cycles, self.size)
        finally:
            self.parent = None

    cdef void count(self, const Tile* t, Py_ssize_t moved) noexcept nogil:
        self.moved.fetch_add(moved)
        self.rows_scored.fetch_add(t.rows_scored)
        self.pairs_scored.fetch_add(t.pairs_scored)
        self.half_calls.fetch_add(<int64_t>(2 * t.exact_calls))

    cdef tuple counts(self):
        """The rows moved, rows scored, pairs scored and exact distances since the last call."""
        return (
            self.moved.exchange(0), self.rows_scored.exchange(0), self.pairs_scored.exchange(0),
            self.half_calls.exchange(0) / 2.0,
        )
