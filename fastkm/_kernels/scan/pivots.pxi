# Skips centres in a first pass, where rows fill few dimensions (Orchard, 1991).
#
# Each row goes to the nearest of a few pivots, within `reach` of it. A pivot lists the centres by
# their `gap` to it, and by the triangle inequality a centre is at least gap - reach from the row.
# So rows of one pivot and a like reach share a tile, which stops early in the list.
#
# Uses: core/memory, core/range, core/matrix, core/formula, core/cost, core/tasks, scan/packing,
# Uses: scan/packed, scan/tile, scan/nearest

cdef enum:
    ROWS_PER_PIVOT = 512  # sorted at once: more fills the tiles better, fewer stay in cache
    REACHES = 8  # classes within a pivot's rows, up to twice their mean reach
    SORTING = 20  # cycles a row

ctypedef pair[float, int32_t] Gap

cdef struct Route:  # a segment of rows, in the order of their pivots
    Tile* coarse
    Py_ssize_t* rows
    float* reach
    int32_t* ends  # of each class of each pivot
    float* own_reach  # this and the next in the rows' own order
    int32_t* keys
    float* totals
    Py_ssize_t pivot
    Py_ssize_t done


@cython.final
@cython.no_gc
cdef class Pivots(Divisible):
    cdef PackedCenters packed, pivots
    cdef Py_ssize_t count, width, segment
    cdef int32_t* lists  # [pivot][place]
    cdef float* gaps
    cdef readonly double cycles  # for a row, going by a few

    def __init__(self, PackedCenters packed, pivots):
        self.rows, self.packed = packed.rows, packed
        self.pivots = PackedCenters(packed.rows, pivots, SINGLE)
        self.count, self.width = len(pivots), packed.s.centers.n + GROUP + 1
        self.segment = ROWS_PER_PIVOT * self.count
        self.lists = <int32_t*>self.take(self.count * self.width * sizeof(int32_t))
        self.gaps = <float*>self.take(self.count * self.width * sizeof(float))
        self.share(0, self.count, self.count * self.width * 4 * exact_cost(pivots.shape[1]), 1)
        self.cycles = SORTING + row_cycles(&self.pivots.s, self.count)
        self.cycles += row_cycles(&packed.s, self.usual_length())

    cdef int work(
        self, int step, Scratch* scratch, Py_ssize_t start, Py_ssize_t stop
    ) except -1 nogil:
        cdef const Matrix* centers = &self.packed.s.centers
        cdef Gap* order = <Gap*>borrow(scratch, self.width * sizeof(Gap))
        cdef Py_ssize_t p, k
        for p in range(start, stop):
            for k in range(self.width):
                order[k].first, order[k].second = INFINITY, min(k, centers.n)
                if k < centers.n:
                    order[k].first = below(exact(&self.pivots.s.centers, p, centers, k))
            sort(order, order + centers.n)
            for k in range(self.width):
                self.gaps[p * self.width + k] = order[k].first
                self.lists[p * self.width + k] = order[k].second
        return 0

    cdef double usual_length(self) except -1:
        """How far into its list a tile gets: half as far again as a row alone."""
        cdef Tile* coarse = new_tile(&self.scratch, &self.pivots.s)
        cdef Tile* t = new_tile(&self.scratch, &self.packed.s)
        cdef Py_ssize_t r, k, length = 0, count = min(t.size, coarse.size)
        take_spread(coarse, count)
        take_spread(t, count)
        label_tile(coarse, True)
        label_tile(t, True)
        for r in range(count):
            for k in range(self.packed.s.centers.n):
                gap = self.gaps[coarse.labels[r] * self.width + k]
                length += gap <= coarse.upper[r] + t.upper[r]
        return GROUP + 1.5 * length / count

    cdef int open(self, Route* route, Scratch* scratch) except -1 nogil:
        route.coarse = new_tile(scratch, &self.pivots.s)
        route.rows = <Py_ssize_t*>borrow(scratch, self.segment * sizeof(Py_ssize_t))
        route.reach = <float*>borrow(scratch, self.segment * sizeof(float))
        route.own_reach = <float*>borrow(scratch, self.segment * sizeof(float))
        route.keys = <int32_t*>borrow(scratch, self.segment * sizeof(int32_t))
        route.ends = <int32_t*>borrow(scratch, self.count * REACHES * sizeof(int32_t))
        route.totals = <float*>borrow(scratch, self.count * sizeof(float))
        return 0

    cdef void sort_rows(self, Route* route, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef Tile* t = route.coarse
        cdef int32_t* ends = route.ends
        cdef int32_t* keys = route.keys
        cdef float* reach = route.own_reach
        cdef float* totals = route.totals
        cdef Py_ssize_t i = 0, p, taken = 0, n = stop - start
        cdef float level
        while i < n:
            take_range(t, start + i, stop)
            if t.s.precision == DOUBLE:
                find_best(t, <double>0)
                bound_above(t, <double>0)
            else:
                find_best(t, <float>0)
                bound_above(t, <float>0)
            memcpy(keys + i, t.labels, t.count * sizeof(int32_t))
            memcpy(reach + i, t.upper, t.count * sizeof(float))
            i += t.count
        memset(ends, 0, self.count * REACHES * sizeof(int32_t))
        memset(totals, 0, self.count * sizeof(float))
        for i from 0 <= i < n by 8:
            totals[keys[i]] += reach[i]
            ends[keys[i]] += 1
        for p in range(self.count):
            totals[p], ends[p] = REACHES // 2 * ends[p] / totals[p], 0
        for i in range(n):
            level = reach[i] * totals[keys[i]]
            keys[i] = keys[i] * REACHES + (<int32_t>level if level < REACHES else REACHES - 1)
            ends[keys[i]] += 1
        for p in range(self.count * REACHES):
            ends[p], taken = taken, taken + ends[p]
        for i in range(n):
            p = ends[keys[i]]
            route.rows[p], route.reach[p], ends[keys[i]] = start + i, reach[i], p + 1
        route.pivot = route.done = 0

    cdef bint take_next(self, Route* route, Tile* t) noexcept nogil:
        """Fill the tile with the next sorted rows, if any are left."""
        cdef Py_ssize_t r
        while route.done == route.ends[(route.pivot + 1) * REACHES - 1]:
            route.pivot += 1
            if route.pivot == self.count:
                return False
        cdef Py_ssize_t end = route.ends[(route.pivot + 1) * REACHES - 1]
        take_listed(t, route.rows + route.done, end - route.done)
        t.fetch.count = 0  # sorting has just read them
        t.listed, t.n_listed = self.lists + route.pivot * self.width, t.s.centers.n
        t.gaps = self.gaps + route.pivot * self.width
        for r in range(t.size):
            t.reach[r] = route.reach[route.done + r * (r < t.count)]
        route.done += t.count
        return True
