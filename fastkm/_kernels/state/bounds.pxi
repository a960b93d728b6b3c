# Skips rows: each keeps `upper` >= the distance to its centre, and `lower` <= that to any other
# (Hamerly, 2010). While upper < lower, its label cannot have changed.
#
# Uses: core/memory, core/vectors, core/range, scan/packed, scan/tile, scan/nearest, state/running,
# Uses: state/sums, state/drift, state/labels

@cython.final
@cython.no_gc
cdef class Bounds(Arena):
    cdef Labels labels
    cdef float* upper
    cdef float* lower
    cdef readonly Py_ssize_t size  # tasks take multiples of this many rows

    def __init__(self, Labels labels):
        cdef Py_ssize_t n = labels.n, size = round_up(n, BLOCK)
        self.labels, self.size = labels, BLOCK
        self.upper = <float*>self.take(size * sizeof(float))
        self.lower = <float*>self.take(size * sizeof(float))
        memset(self.upper + n, 0, (size - n) * sizeof(float))
        memset(self.lower + n, 0, (size - n) * sizeof(float))

    def successor(self, Labels labels, Py_ssize_t k):
        """Bounds for `labels`, to `inherit` these. They hold under any numbers of the centres."""
        return self if labels is self.labels else Bounds(labels)

    def inherit(self, Bounds parent, kept, numbers, Py_ssize_t start, Py_ssize_t stop):
        """Take over a range of labels and bounds from `parent`, whose clusters have new numbers."""
        cdef const int32_t* number = <int32_t*>address(numbers)
        with nogil:
            self.labels.inherit(parent.labels, number, start, stop)
            if parent is not self:
                memcpy(self.upper + start, parent.upper + start, (stop - start) * sizeof(float))
                memcpy(self.lower + start, parent.lower + start, (stop - start) * sizeof(float))

    cpdef tuple start(
        self, PackedCenters packed, Py_ssize_t start, Py_ssize_t stop, ClusterSums sums=None,
        table=None,
    ):
        """Label a range for the first time. Return what `scan` does.

        Given sums, also add the rows to `table`, or to its own, while they are in cache.
        """
        cdef Arena arena = Arena.__new__(Arena)
        cdef Tile* t = new_tile(arena, &packed.s)
        cdef Queue queue
        cdef bint summing = sums is not None
        cdef Labels labels = self.labels
        cdef Py_ssize_t i, block, end
        cdef SumsView view
        if summing:
            view = sums.view
        if table is not None:
            view.table = <double*>address(table)
        with nogil:
            for block from start <= block < stop by BLOCK:
                i, end = block, min(block + BLOCK, stop)
                while i < end:
                    take_range(t, i, stop)
                    label_tile(t, True)
                    memcpy(labels.label + i, t.labels, t.count * sizeof(int32_t))
                    memcpy(self.upper + i, t.upper, t.count * sizeof(float))
                    memcpy(self.lower + i, t.lower, t.count * sizeof(float))
                    i += t.count
                memset(labels.previous + block, -1, BLOCK * sizeof(int32_t))
                labels.moved[block // BLOCK] = first_bits(end - block)
                if summing:
                    labels.queue_moves(&queue, block, end)
                    labels.follow_any(&queue, &view, 0, sums.k)
                    labels.moved[block // BLOCK] = 0
        moved = 0 if summing else stop - start
        return moved, t.rows_scored, t.pairs_scored, t.exact_calls

    def scan(self, PackedCenters packed, CenterDrift drift, Py_ssize_t start, Py_ssize_t stop):
        """Relabel a range. Return the rows moved, rows scored, pairs scored and exact distances."""
        cdef Arena arena = Arena.__new__(Arena)
        cdef Tile* t = new_tile(arena, &packed.s)
        with nogil:
            moved = self.scan_rows(t, drift, start, stop)
        return moved, t.rows_scored, t.pairs_scored, t.exact_calls

    cdef Py_ssize_t scan_rows(
        self, Tile* t, CenterDrift drift, Py_ssize_t start, Py_ssize_t stop
    ) except -1 nogil:
        cdef Queue queue
        cdef Py_ssize_t done, moved = 0
        queue.count = 0
        self.labels.clear_moves(start, stop)
        while start < stop:
            while start < stop and queue.count < SEGMENT // 2:
                push(&queue, start, self.loosen(drift, start))
                start += BLOCK
            done = 0
            while queue.count - done > (2 * t.size if start < stop else 0):
                take_listed(t, queue.rows + done, queue.count - done)
                moved += self.relabel(t)
                done += t.count
            queue.count -= done
            memmove(queue.rows, queue.rows + done, queue.count * sizeof(Py_ssize_t))
        return moved

    cdef inline uint64_t loosen(self, CenterDrift drift, Py_ssize_t first) noexcept nogil:
        """Loosen a block's bounds; return the rows whose label they no longer prove."""
        cdef Vector[float] shift[FLOAT_LANES]
        cdef Vector[float] upper, lower, up = broadcast(ROUND_UP), down = broadcast(ROUND_DOWN)
        cdef const int32_t* label = self.labels.label
        cdef uint64_t safe = 0
        cdef Py_ssize_t i, r
        for i from first <= i < first + BLOCK by FLOAT_LANES:
            for r in range(<Py_ssize_t>FLOAT_LANES):
                shift[r] = load(<float*>(drift.shifts + label[i + r]))
            transpose(<Vector[float]*>shift)
            upper = (load(self.upper + i) + shift[0]) * up
            lower = minimum(load(self.lower + i) - shift[1], shift[2] - upper) * down
            safe |= less_bits(upper, lower) << (i - first)
            store(self.upper + i, upper)
            store(self.lower + i, lower)
        return ~safe & first_bits(min(<Py_ssize_t>BLOCK, self.labels.n - first))

    cdef Py_ssize_t relabel(self, Tile* t) except -1 nogil:
        """Give the tile's rows new labels and bounds; return how many moved."""
        cdef Py_ssize_t r, i, count = 0
        cdef int32_t* label = self.labels.label
        cdef float* upper = self.upper
        cdef float* lower = self.lower
        cdef uint64_t changed = 0
        label_tile(t, True)
        for r in range(t.count):
            i = t.rows[r]
            upper[i], lower[i] = t.upper[r], t.lower[r]
            changed |= <uint64_t>(label[i] != t.labels[r]) << r
        while changed:
            r = lowest_bit(changed)
            changed &= changed - 1
            i = t.rows[r]
            self.labels.mark(i, label[i])
            label[i] = t.labels[r]
            count += 1
        return count
