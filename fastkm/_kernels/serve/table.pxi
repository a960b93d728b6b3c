# Lower bounds on the distances from a few rows to a slab of centres.
#
# Here the roles are swapped: centres lie in the lanes, so that one row fills a vector. A table
# holds squares L with
#     distance >= sqrt(L) - the row's residual - the centre's residual.
# What is not finite is written as zero, which rules nothing out.
#
# Uses: core/memory, core/vectors, core/matrix, core/cost, core/rows, core/tasks, scan/packing,
# Uses: scan/packed, scan/tile, scan/gather, scan/score

cdef enum:
    BATCH = 4  # centres measured at once
    NARROW_COLUMNS = 16  # up to which transposing centres costs less than adding across lanes
    CACHED_BYTES = 1 << 22  # of centres, up to which prefetching only costs time
    TILE_BYTES = TILE_VECTORS * VECTOR_BYTES  # of one column, or of one figure for each centre

cdef struct Table:
    Py_ssize_t first, count  # of the centres
    Py_ssize_t first_row, n_rows
    Py_ssize_t width
    float* squares  # [row][centre], padded with infinity
    float* residuals
    float* row_residuals


@cython.final
cdef class Tiles(Divisible):
    """Centres, given as `rows`, gathered once: their squares, steps, residuals and columns."""

    cdef readonly int precision
    cdef const Scoring* s
    cdef char* memory
    cdef Py_ssize_t stride, size

    def __init__(self, Rows rows, int precision):
        cdef PackedCenters packed = PackedCenters(rows, rows.origin, precision)
        cdef Py_ssize_t n = rows.data.x.n, d = rows.data.x.d
        self.rows, self.s, self.precision = rows, &packed.s, packed.s.precision
        self.size = TILE // 2 if self.precision == DOUBLE else TILE
        self.stride = TILE_BYTES * (3 + ((d + 3) // 4 if self.precision == BYTES else d))
        self.memory = <char*>self.take((n // self.size + 1) * self.stride)
        self.over_rows(0, 3 * exact_cost(d))

    cdef int work(
        self, int step, Scratch* scratch, Py_ssize_t start, Py_ssize_t stop
    ) except -1 nogil:
        cdef Tile* t = new_tile(scratch, self.s)
        cdef Py_ssize_t first, r
        cdef char* out
        for first from start <= first < stop by self.size:
            for r in range(self.size):
                t.rows[r] = min(first + r, stop - 1)
            if self.precision == DOUBLE:
                gather(t, <double>0)
            else:
                gather(t, <float>0)
            out = self.memory + first // self.size * self.stride
            memcpy(out, t.square, TILE_BYTES)
            memcpy(out + TILE_BYTES, t.step, TILE_BYTES)
            memcpy(out + 2 * TILE_BYTES, t.residual, TILE_BYTES)
            memcpy(out + 3 * TILE_BYTES, t.columns, self.stride - 3 * TILE_BYTES)
        return 0


cdef inline Vector[float] harmless(Vector[float] square) noexcept nogil:
    return if_less(square, broadcast(<float>INFINITY), square, broadcast(<float>0))


cdef void pad_table(Table* table) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(table.n_rows):
        store(table.squares + i * table.width + table.count, broadcast(<float>INFINITY))


cdef void fill_by_tiles(Table* table, Tile* t, Tiles tiles, floating _) noexcept nogil:
    """The tile scores centres against packed rows. Without `tiles`, it gathers them too."""
    cdef Py_ssize_t j, i, r, width = table.width
    cdef const floating* scores = <floating*>t.scores
    cdef float* out
    cdef char* kept = NULL
    cdef Vector[float] square
    t.listed, t.n_listed = t.s.everyone + table.first_row, table.n_rows
    t.is_gathered = tiles is not None
    for i in range(table.n_rows):
        table.row_residuals[i] = t.s.terms[table.first_row + i].residual * (t.s.precision == BYTES)
    if t.s.precision != BYTES:
        memset(table.residuals, 0, width * sizeof(float))
    if t.is_gathered:
        take_range(t, 0, t.size)
        kept = tiles.memory + table.first // t.size * tiles.stride
    for j from 0 <= j < table.count by t.size:
        if t.is_gathered:
            memcpy(t.square, kept, TILE_BYTES)
            memcpy(t.step, kept + TILE_BYTES, TILE_BYTES)
            memcpy(t.residual, kept + 2 * TILE_BYTES, TILE_BYTES)
            t.columns, kept = kept + 3 * TILE_BYTES, kept + tiles.stride
        else:
            take_range(t, table.first + j, table.first + table.count)
        score_tile(t, _)
        if t.s.precision == BYTES:
            memcpy(table.residuals + j, t.residual, TILE_BYTES)
        out = table.squares + j
        for i in range(table.n_rows):
            for r from 0 <= r < (TILE if floating is float else TILE // 2) by FLOAT_LANES:
                if floating is float:
                    square = load(<float*>t.floor + r) + load(<float*>scores + i * TILE + r)
                else:
                    square = narrow(
                        load(t.floor + r) + load(<double*>scores + i * t.size + r),
                        load(t.floor + r + DOUBLE_LANES)
                        + load(<double*>scores + i * t.size + r + DOUBLE_LANES),
                    )
                store(out + i * width + r, harmless(square))
    pad_table(table)


cdef void fill_directly(
    Table* table, const Matrix* x, const Matrix* centers, floating* rows
) noexcept nogil:
    """From differences in the centres' own type, which are within a relative (d + 3) 2^-24."""
    cdef Matrix c = centers[0]
    cdef Py_ssize_t size = padded(x), last = table.first + table.count - 1, i, j, k, a
    cdef const char* batch[BATCH]
    cdef char spare[VECTOR_BYTES]
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), whole = (c.d - 1) & -lanes
    cdef Vector[floating] tails[BATCH]
    cdef Vector[float] kept = broadcast(<float>(1 - (c.d + 3) * 2.0 ** -22))
    cdef float* out
    memset(table.residuals, 0, table.width * sizeof(float))
    memset(rows, 0, table.n_rows * size * sizeof(floating))
    for i in range(table.n_rows):
        copy_row(x, table.first_row + i, rows + i * size)
        table.row_residuals[i] = 0
        if floating is float and x.kind == FLOAT64:  # rounding has moved it
            table.row_residuals[i] = 2.0 ** -23 * length_of(<float*>rows + i * size, size) + 1e-20
    cdef bint is_narrow = floating is float and c.d <= NARROW_COLUMNS
    for k from 0 <= k < table.count * is_narrow by FLOAT_LANES:
        measure_narrow(table, &c, k, <float*>rows, size)
    for k from 0 <= k < table.count * (not is_narrow) by BATCH:
        for a in range(<Py_ssize_t>BATCH):
            j = min(table.first + k + a, last)
            batch[a] = c.data + j * c.stride
            tails[a] = leading(load(<floating*>locate(&c, j, whole, spare)), c.d - whole)
        if c.n * c.stride > CACHED_BYTES:
            prefetch_bytes(batch[0] + 2 * BATCH * c.stride, BATCH * c.d * c.itemsize)
        for i from 0 <= i < table.n_rows by 2:
            out = table.squares + i * table.width + k
            if i + 1 < table.n_rows:
                measure_batch(rows + i * size, size, batch, tails, whole, out, table.width, 2)
            else:
                measure_batch(rows + i * size, size, batch, tails, whole, out, table.width, 1)
    for i in range(table.n_rows):
        out = table.squares + i * table.width
        for k from 0 <= k < table.count by FLOAT_LANES:
            store(out + k, harmless(load(out + k) * kept))
    pad_table(table)


cdef inline void measure_narrow(
    Table* table, const Matrix* c, Py_ssize_t k, const float* rows, Py_ssize_t size
) noexcept nogil:
    """Every row against a vector of float32 centres, from number k of the table on."""
    cdef Vector[float] columns[NARROW_COLUMNS]
    cdef Vector[float] gap, squares
    cdef char spare[VECTOR_BYTES]
    cdef Py_ssize_t i, j, a
    for j from 0 <= j < c.d by FLOAT_LANES:
        for a in range(<Py_ssize_t>FLOAT_LANES):
            i = table.first + min(k + a, table.count - 1)
            columns[j + a] = load(<float*>locate(c, i, j, spare))
        transpose(<Vector[float]*>columns + j)
    for i in range(table.n_rows):
        squares = broadcast(<float>0)
        for j in range(c.d):
            gap = columns[j] - broadcast(<float>rows[i * size + j])
            squares = multiply_add(gap, gap, squares)
        store(table.squares + i * table.width + k, squares)


cdef inline float length_of(const float* values, Py_ssize_t size) noexcept nogil:
    cdef Vector[float] squares = broadcast(<float>0)
    cdef Py_ssize_t j
    for j from 0 <= j < size by FLOAT_LANES:
        squares = multiply_add(load(<float*>values + j), load(<float*>values + j), squares)
    return sqrt(total(squares))


cdef inline void measure_batch(
    floating* rows, Py_ssize_t size, const char** batch, Vector[floating]* tails, Py_ssize_t whole,
    float* out, Py_ssize_t width, Py_ssize_t count,
) noexcept nogil:
    """One or two rows against a batch of centres, each of which is read once."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), a, i, j = 0
    cdef Vector[floating] sums[2][BATCH]
    cdef Vector[floating] gap, center
    for a in range(<Py_ssize_t>BATCH):
        for i in range(2):
            gap = load(rows + i * size + whole) - tails[a] if i < count else broadcast(<floating>0)
            sums[i][a] = gap * gap
    while j < whole:
        for a in range(<Py_ssize_t>BATCH):
            center = load(<floating*>batch[a] + j)
            for i in range(count):
                gap = load(rows + i * size + j) - center
                sums[i][a] = multiply_add(gap, gap, sums[i][a])
            if count == 1:  # its two sums take turns, so that neither waits
                sums[0][a], sums[1][a] = sums[1][a], sums[0][a]
        j += lanes
    for a in range(<Py_ssize_t>BATCH):
        for i in range(count):
            out[i * width + a] = <float>total(sums[i][a] if count == 2 else sums[0][a] + sums[1][a])
