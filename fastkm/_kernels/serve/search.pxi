# The n nearest centres of each of a few rows.
#
# A task takes a block of rows and a slab of centres, and fills a table of lower bounds. The lowest
# few are measured exactly. Their n-th distance rules out most others, and the formula orders the
# rest.
#
# Uses: core/memory, core/vectors, core/range, core/matrix, core/formula, core/scaling, core/cost,
# Uses: core/rows, core/tasks, scan/packing, scan/tile, serve/table

cdef enum:
    SLAB = 2048  # centres: fewer make more tasks, each of which measures some exactly

ctypedef pair[double, int32_t] Neighbour  # a squared distance and a centre, so ties sort by index


class NotNormalised(Exception):
    """Centres are too far from length one to be ruled out as they lie."""


@cython.final
@cython.no_gc
cdef class Search(Divisible):
    """`rows` are the centres. With `spherical`, they are scaled to length one as they are read."""

    cdef Matrix x
    cdef const Scoring* s  # the rows of x, packed; NULL where centres are read as they lie
    cdef Tiles tiles
    cdef bint spherical  # then a zero row follows those of x
    cdef Py_ssize_t n, block, slab, slabs
    cdef Neighbour* found  # [row][slab][place]
    cdef atomic[int64_t] exact_calls
    cdef const double* zeros_

    cdef take_rows(self, Matrix x, bint scaled):
        """Rows are `scaled` to length one in a copy, as the formula would scale them."""
        cdef Py_ssize_t i, size = padded(&x)
        cdef double factor
        cdef double* values
        self.x = x
        if scaled:
            values = <double*>self.zeros((x.n + 2) * size * sizeof(double))
            self.zeros_ = values + x.n * size
            for i in range(x.n):
                x.factors = NULL
                factor = inverse_norm(&x, i, self.zeros_)
                x.factors = &factor - i
                copy_row(&x, i, values + i * size)
            self.x.data, self.x.limit = <char*>values, <char*>(values + (x.n + 2) * size)
            self.x.kind, self.x.itemsize, self.x.stride = FLOAT64, 8, 8 * size
            self.x.n += self.spherical

    cdef run(self, Py_ssize_t n, double pair_cycles):
        cdef Py_ssize_t k = self.rows.data.x.n, count = self.x.n - self.spherical
        cdef Py_ssize_t slab = SLAB if count > 3 * self.block else min(<Py_ssize_t>SLAB, k // 4)
        self.n, self.slab = n, round_up(min(max(slab, 256 * n), k), BLOCK)
        self.slabs = (k - 1) // self.slab + 1
        self.found = <Neighbour*>self.take(count * self.slabs * n * sizeof(Neighbour))
        cdef double cycles = (count + 3) * k * pair_cycles  # reading them costs like a few rows
        cycles += count * self.slabs * n * 2 * exact_cost(self.x.d)
        self.share(0, self.slabs * ((count - 1) // self.block + 1), cycles, 1)

    cdef int write(self, Py_ssize_t i, int32_t* indices, char* distances, bint single) except -1:
        """Row i's nearest of all slabs."""
        cdef Neighbour* found = self.found + i * self.slabs * self.n
        cdef Py_ssize_t p
        if self.slabs > 1:
            partial_sort(found, found + self.n, found + self.slabs * self.n)
        for p in range(self.n):
            indices[p] = found[p].second
            if distances != NULL and single:
                require_single(sqrt(found[p].first))
                (<float*>distances)[p] = <float>sqrt(found[p].first)
            elif distances != NULL:
                (<double*>distances)[p] = sqrt(found[p].first)
        return 0

    cdef int work(
        self, int step, Scratch* scratch, Py_ssize_t start, Py_ssize_t stop
    ) except -1 nogil:
        cdef Py_ssize_t count = self.x.n - self.spherical, blocks = (count - 1) // self.block + 1
        cdef Py_ssize_t task, i, first
        cdef Table table
        cdef Py_ssize_t size = ((self.block + 1) * (self.s == NULL) + 2) * padded(&self.x)
        cdef Neighbour* kept = <Neighbour*>borrow(scratch, self.slab * sizeof(Neighbour))
        cdef float* minima = <float*>borrow(scratch, (4 * self.n + 2 * TILE) * sizeof(float))
        cdef void* spare = borrow(scratch, size * sizeof(double))
        cdef Tile* t = new_tile(scratch, self.s) if self.s != NULL else <Tile*>NULL
        table.width = self.slab + PADDING  # or a tile's lines would share one cache set
        table.squares = <float*>borrow(scratch, (self.block + 1) * table.width * sizeof(float))
        table.residuals = <float*>borrow(scratch, table.width * sizeof(float))
        table.row_residuals = <float*>borrow(scratch, (self.block + 1) * sizeof(float))
        for task in range(start, stop):
            table.first, first = task // blocks * self.slab, task % blocks * self.block
            table.count = min(self.slab, self.rows.data.x.n - table.first)
            table.first_row = first
            table.n_rows = min(self.block + self.spherical, self.x.n - first)
            if t != NULL and self.s.precision == DOUBLE:
                fill_by_tiles(&table, t, self.tiles, <double>0)
            elif t != NULL:
                fill_by_tiles(&table, t, self.tiles, <float>0)
            elif self.rows.data.x.kind == FLOAT64:
                fill_directly(&table, &self.x, &self.rows.data.x, <double*>spare)
            else:
                fill_directly(&table, &self.x, &self.rows.data.x, <float*>spare)
            if self.spherical:
                self.allow_for_scaling(&table)
            for i in range(table.n_rows - self.spherical):
                self.select(&table, i, kept, minima, spare)
                memcpy(
                    <void*>(self.found + ((first + i) * self.slabs + task // blocks) * self.n),
                    kept, self.n * sizeof(Neighbour),
                )
        return 0

    cdef int allow_for_scaling(self, Table* table) except -1 nogil:
        """Scaling moves a centre by at most |its squared length - 1|, which the zero row shows."""
        cdef const float* squares = table.squares + (table.n_rows - 1) * table.width
        cdef double origin = 0 if self.s == NULL else self.s.terms[self.x.n - 1].square
        cdef float error = 32 * (self.x.d + 16) * 2.0 ** -24 * (2 + origin)
        cdef Py_ssize_t k, odd = 0
        for k in range(table.count):
            table.residuals[k] = abs(squares[k] - 1) * <float>1.01 + error
            odd += not abs(squares[k] - 1) < 0.01
        if odd:
            with gil:
                raise NotNormalised()
        return 0

    cdef int select(
        self, const Table* table, Py_ssize_t i, Neighbour* kept, float* minima, void* spare
    ) except -1 nogil:
        """Leave a row's nearest n of the slab at the start of `kept`, in order."""
        cdef const float* squares = table.squares + i * table.width
        cdef Py_ssize_t j, count = 0, row = table.first_row + i
        cdef Vector[float] low = broadcast(nth_lowest(squares, table.count, self.n, minima))
        cdef Vector[float] reach, within
        cdef uint64_t bits
        for j from 0 <= j < table.count by FLOAT_LANES:
            bits = less_bits(low, load(squares + j)) ^ first_bits(FLOAT_LANES)
            if bits:
                count = self.measure(table, row, j, bits, kept, count, spare)
        if count < table.count:
            nth_element(kept, kept + self.n - 1, kept + count)
            reach = broadcast(<float>(above(kept[self.n - 1].first) + table.row_residuals[i]))
            for j from 0 <= j < table.count by FLOAT_LANES:
                within = (reach + load(table.residuals + j)) * broadcast(ROUND_UP)
                within = multiply_add(within, within, broadcast(<float>1e-30))
                bits = less_bits(within, load(squares + j)) ^ first_bits(FLOAT_LANES)
                if bits:
                    bits &= less_bits(low, load(squares + j))
                    count = self.measure(table, row, j, bits, kept, count, spare)
        self.exact_calls.fetch_add(count)
        for j in range(count, self.n):  # the last slab may be short
            kept[j] = Neighbour(INFINITY, 0)
        sort(kept, kept + count)
        return 0

    cdef Py_ssize_t measure(
        self, const Table* table, Py_ssize_t row, Py_ssize_t j, uint64_t bits, Neighbour* kept,
        Py_ssize_t count, void* spare,
    ) except -1 nogil:
        """Add the centres that `bits` marks, from place j on; return the new count."""
        cdef const Matrix* centers = &self.rows.data.x
        cdef Matrix scaled
        cdef Py_ssize_t k
        bits &= first_bits(min(table.count - j, <Py_ssize_t>FLOAT_LANES))
        while bits:
            k = table.first + j + lowest_bit(bits)
            bits &= bits - 1
            if self.spherical:
                scaled = centers[0]
                scaled.data, scaled.limit = <char*>spare, <char*><size_t>-1
                scale_center(centers, k, <char*>spare, self.zeros_)
                kept[count] = Neighbour(exact(&self.x, row, &scaled, 0), k)
            else:
                kept[count] = Neighbour(exact(&self.x, row, centers, k), k)
            require_finite(kept[count].first < INFINITY)
            count += 1
        return count


cdef float nth_lowest(
    const float* values, Py_ssize_t count, Py_ssize_t n, float* minima
) noexcept nogil:
    """At least n of the padded values are this low, and seldom many more."""
    cdef Py_ssize_t groups = round_up(4 * n, FLOAT_LANES), first, j
    cdef Vector[float] least
    if groups >= count:
        return INFINITY
    for first from 0 <= first < groups by FLOAT_LANES:
        least, j = load(values + first), first + groups
        while j < count:
            least, j = minimum(least, load(values + j)), j + groups
        store(minima + first, least)
    if n == 1:
        least = broadcast(<float>0) - load(minima)
        return -largest(least)
    nth_element(minima, minima + n - 1, minima + groups)
    return minima[n - 1]
