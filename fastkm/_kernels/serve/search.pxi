# The n nearest centres of each of a few rows.
#
# A task takes a block of rows and a slab of centres, fills a table of lower bounds, and selects.
#
# Uses: core/memory, core/range, core/matrix, core/scaling, core/cost, core/tasks, scan/packing,
# Uses: scan/packed, scan/tile, serve/table, serve/direct, serve/select

cdef enum:
    SLAB = 2048  # centres: fewer make more tasks, each of which measures some exactly
    MOST_CLOSE = 16  # one in so many centres may be a close call, before codes are given up


class NotNormalised(Exception):
    """Centres are too far from length one to be ruled out as they lie."""


class TooCoarse(Exception):
    """Centres that are coded as they are read leave more close calls than floats would cost."""


@cython.final
@cython.no_gc
cdef class Search(Divisible):
    """`rows` are the centres. With `spherical`, they are scaled to length one as they are read."""

    cdef Matrix x
    cdef PackedCenters packed  # the rows of x
    cdef const Scoring* s  # of those; NULL where centres are read as they lie
    cdef Tiles tiles
    cdef bint spherical
    cdef Py_ssize_t more, step, center_step  # more such searches, each so many bytes further on
    cdef Py_ssize_t n, block, slab, slabs
    cdef Neighbour* found  # [search][row][slab][place]
    cdef atomic[int64_t] exact_calls
    cdef const double* zeros_

    cdef take_rows(self, Matrix x, bint scaled):
        """Rows may be `scaled` to length one."""
        self.x = x
        if scaled:
            self.zeros_ = <double*>self.zeros(padded(&x) * sizeof(double))
            self.x.factors = scaling_factors(&x, self, self.zeros_)

    cdef pack_rows(self, int precision):
        self.packed = PackedCenters.__new__(PackedCenters)
        self.packed.load(self.rows, self.x, precision, None)
        self.s = &self.packed.s

    cdef run(self, Py_ssize_t n):
        cdef Py_ssize_t k = self.rows.data.x.n, count = self.x.n
        cdef Py_ssize_t tasks = (self.more + 1) * ((count - 1) // self.block + 1)
        cdef double pair = self.x.d / 16.0 + 1
        if self.s != NULL:
            pair = row_cycles(self.s, 1) - row_cycles(self.s, 0) + 1
        cdef double cycles = (self.more + 1) * (count + 3) * k * pair  # reading costs a few rows
        cdef Py_ssize_t slabs = (self.threads_for(cycles) - 1) // tasks + 1
        cdef Py_ssize_t slab = min(<Py_ssize_t>SLAB, (k - 1) // slabs + 1)
        cdef Py_ssize_t least = n * (128 if self.s == NULL else 256)
        self.n, self.slab = n, round_up(min(max(slab, least), k), BLOCK)
        self.slabs = (k - 1) // self.slab + 1
        cdef Py_ssize_t size = (self.more + 1) * count * self.slabs * n
        self.found = <Neighbour*>self.take(size * sizeof(Neighbour))
        self.share(0, tasks * self.slabs, cycles + size * 2 * exact_cost(self.x.d), 1)

    cdef int write(self, int32_t* indices, char* distances, bint single) except -1:
        """Each row's nearest of all slabs."""
        cdef Neighbour* found
        cdef Py_ssize_t i, p, n = self.n
        for i in range((self.more + 1) * self.x.n):
            found = self.found + i * self.slabs * n
            if self.slabs > 1:
                partial_sort(found, found + n, found + self.slabs * n)
            for p in range(n):
                indices[i * n + p] = found[p].second
                if distances != NULL and single:
                    require_single(sqrt(found[p].first))
                    (<float*>distances)[i * n + p] = <float>sqrt(found[p].first)
                elif distances != NULL:
                    (<double*>distances)[i * n + p] = sqrt(found[p].first)
        return 0

    cdef int work(
        self, int step, Scratch* scratch, Py_ssize_t start, Py_ssize_t stop
    ) except -1 nogil:
        cdef Py_ssize_t count = self.x.n, blocks = (count - 1) // self.block + 1
        cdef Py_ssize_t task, search, slab, first, i, calls = 0, seen = 0
        cdef Neighbour* found
        cdef Table table
        cdef Direct direct
        cdef Selection selection
        cdef Tile* t = new_tile(scratch, self.s) if self.s != NULL else <Tile*>NULL
        table.x, table.centers, table.skipped = self.x, self.rows.data.x, self.spherical
        prepare_table(&table, scratch, self.block + self.spherical, self.slab)
        selection.n, selection.zeros = self.n, self.zeros_ if self.spherical else <double*>NULL
        cdef bint is_coded = t != NULL and self.s.precision == BYTES
        cdef bint may_give_up = is_coded and self.tiles is None
        table.has_residuals = self.spherical or is_coded
        selection.wants_label = t == NULL and self.slabs == 1 and not self.spherical
        prepare_selection(&selection, scratch, &table)
        if t == NULL:
            prepare_direct(&direct, scratch, &table)
        for task in range(start, stop):
            search, slab = task // (blocks * self.slabs), task // blocks % self.slabs
            table.x = shifted(self.x, search * self.step)
            table.centers = shifted(self.rows.data.x, search * self.center_step)
            table.first, first = slab * self.slab, task % blocks * self.block
            table.count = min(self.slab, table.centers.n - table.first)
            table.first_row = first - table.skipped
            table.n_rows = min(self.block, count - first) + table.skipped
            self.fill(&table, t, &direct)
            divide_centers(&selection, &table)
            found = self.found + ((search * count + first) * self.slabs + slab) * self.n
            for i in range(table.skipped, table.n_rows):
                select(&selection, &table, i)
                seen += table.count
                calls += selection.count
                if may_give_up and calls > MOST_CLOSE + seen // MOST_CLOSE:
                    with gil:
                        raise TooCoarse()
                memcpy(<void*>found, selection.kept, self.n * sizeof(Neighbour))
                found += self.slabs * self.n
        self.exact_calls.fetch_add(calls)
        return 0

    cdef int fill(self, Table* table, Tile* t, Direct* direct) except -1 nogil:
        if t != NULL and self.s.precision == DOUBLE:
            fill_by_tiles(table, t, self.tiles, <double>0)
        elif t != NULL:
            fill_by_tiles(table, t, self.tiles, <float>0)
        elif table.centers.kind == FLOAT64:
            fill_directly(table, direct, <double>0)
        else:
            fill_directly(table, direct, <float>0)
        return self.allow_for_scaling(table, t) if self.spherical else 0

    cdef int allow_for_scaling(self, Table* table, const Tile* t) except -1 nogil:
        """Scaling moves a centre by at most |its squared length - 1|, which the zero row shows."""
        cdef const float* squares = table.squares
        cdef float error = 4 * error_share(SINGLE, self.x.d)
        cdef Py_ssize_t k, odd = 0
        if t == NULL or t.s.precision != BYTES:
            memset(table.residuals, 0, table.count * sizeof(float))
        for k in range(table.count):
            table.residuals[k] += abs(squares[k] - 1) * <float>1.01 + error
            odd += not abs(squares[k] - 1) < 0.01
        if odd:
            with gil:
                raise NotNormalised()
        return 0


cdef inline Matrix shifted(Matrix m, Py_ssize_t step) noexcept nogil:
    """Its `limit` must be that of the whole stack."""
    m.data += step
    return m
