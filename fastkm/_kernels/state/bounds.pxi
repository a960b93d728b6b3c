# Skips rows: each keeps `upper` >= the distance to its centre, and `lower` <= that to any other
# (Hamerly, 2010). While upper < lower, its label cannot have changed.
#
# Uses: core/memory, core/vectors, core/range, core/cost, core/tasks, scan/packing, scan/packed,
# Uses: scan/tile, scan/nearest, scan/pivots, scan/labelling, state/running, state/sums,
# Uses: state/drift, state/labels, state/pruner

cdef inline int32_t depth_of(float share) noexcept nogil:
    """Two classes to each doubling, from 2^-7 on."""
    return max(min(((<int32_t*>&share)[0] >> 22) - 2 * (127 - 7), <int32_t>DEPTHS - 1), 0)


@cython.final
@cython.no_gc
cdef class Bounds(Pruner):
    cdef float* upper
    cdef float* lower
    cdef Pivots pivots
    cdef Stripes stripes  # while the first pass sums the rows too; otherwise their count is zero

    def __init__(self, Labels labels):
        cdef Py_ssize_t n = labels.n, size = round_up(n, BLOCK)
        self.labels, self.rows, self.size = labels, labels.rows, BLOCK
        self.upper = <float*>self.take(size * sizeof(float))
        self.lower = <float*>self.take(size * sizeof(float))
        memset(self.upper + n, 0, (size - n) * sizeof(float))
        memset(self.lower + n, 0, (size - n) * sizeof(float))

    def successor(self, Labels labels, kept, Py_ssize_t before, Py_ssize_t after):
        """Bounds for `labels`, which take over these. They hold under any numbering."""
        cdef Bounds heir = self if labels is self.labels else Bounds(labels)
        heir.inherit(self, kept, before, after, 3)
        return heir

    def start(self, PackedCenters packed, ClusterSums sums, Pivots pivots):
        """Label and sum every row for the first time. Return what `scan` does.

        With stripes enough for the threads, rows are summed while in cache, to the same bits.
        """
        cdef Arena arena = Arena.__new__(Arena)
        cdef Py_ssize_t n = self.labels.n
        cdef double scoring = row_cycles(&packed.s, sums.k)
        cdef double cycles = scoring + exact_cycles(&self.rows.data.x)
        self.s, self.stripes = &packed.s, stripes_for(sums, n, arena)
        if n * cycles > WAKING:
            self.threads_for(n * cycles, True)
        if pivots is not None:  # whole segments, since a row's bounds depend on its tile
            self.stripes.count, self.pivots = 0, pivots
            self.over_rows(START, pivots.cycles, pivots.segment, scoring)
            self.pivots = None
            self.labels.follow(sums, n)
        elif self.stripes.count < max(8 * (self.rows.threads - 1), n * cycles / LONGEST_TASK):
            self.stripes.count = 0
            self.over_rows(START, scoring)
            self.labels.follow(sums, n)
        else:
            self.over_rows(START, cycles, self.stripes.size)
            sums.add(self.stripes.tables, self.stripes.count - 1)
        return self.counts()

    def scan(self, PackedCenters packed, CenterDrift drift, double cycles):
        """Relabel the rows, in about `cycles` each. Return the `counts`."""
        drift.survey()
        return self.relabel_all(packed, drift, cycles)

    cdef int work(
        self, int step, Scratch* scratch, Py_ssize_t start, Py_ssize_t stop
    ) except -1 nogil:
        cdef Tile* t
        cdef Py_ssize_t i
        if step == NOTE_DEPTHS:
            for i in range(start, stop):
                self.labels.previous[i] = depth_of(self.lower[i] / self.upper[i] - 1)
            return 0
        if step == INHERIT:
            self.labels.inherit(self.parent.labels, self.numbers, start, stop)
            if self.parent is not self:
                memcpy(self.upper + start, (<Bounds>self.parent).upper + start, 4 * (stop - start))
                memcpy(self.lower + start, (<Bounds>self.parent).lower + start, 4 * (stop - start))
            return 0
        t = new_tile(scratch, self.s)
        if step == START:
            self.count(t, self.start_rows(t, scratch, start, stop))
        else:
            self.count(t, self.scan_rows(t, self.drift, start, stop))
        return 0

    cdef Py_ssize_t start_rows(
        self, Tile* t, Scratch* scratch, Py_ssize_t start, Py_ssize_t stop
    ) except -1 nogil:
        cdef Queue queue
        cdef Py_ssize_t block, end
        cdef SumsView view
        cdef Verdicts out = Verdicts(self.labels.label, self.upper, self.lower)
        if self.pivots is not None:
            label_by_pivots(t, self.pivots, scratch, out, start, stop)
        for block from start <= block < stop by BLOCK:
            end = min(block + BLOCK, stop)
            if self.pivots is None:
                label_range(t, out, block, end, stop)
            memset(self.labels.previous + block, -1, BLOCK * sizeof(int32_t))
            self.labels.moved[block // BLOCK] = first_bits(end - block)
            if self.stripes.count:
                if block % self.stripes.size == 0:
                    view = open_stripe(&self.stripes, block // self.stripes.size, 0, self.stripes.k)
                self.labels.queue_moves(&queue, block, end)
                self.labels.follow_any(&queue, &view, 0, self.stripes.k)
        return stop - start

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
