# Lower bounds on the distances from a few rows to a slab of centres.
#
# Here the roles are swapped: centres lie in the lanes, so that one row fills a vector. A table
# holds squares L with
#     distance >= sqrt(L) - the row's residual - the centre's residual.
# What is not finite is written as zero, which rules nothing out.
#
# Uses: core/memory, core/matrix, core/cost, core/rows, core/tasks, scan/packing, scan/packed,
# Uses: scan/tile, scan/gather, scan/score

cdef enum:
    TILE_BYTES = TILE_VECTORS * VECTOR_BYTES  # of one column, or of one figure for each centre

cdef struct Table:
    Matrix x, centers
    Py_ssize_t first, count  # of the centres
    Py_ssize_t first_row, n_rows
    bint skipped  # whether the first row is a zero row, and none of x
    Py_ssize_t width
    float* squares  # [row][centre], padded with infinity
    bint has_residuals  # otherwise they are zero, and not written
    float* residuals
    float* row_residuals
    const float* row_squares  # about the origin, where the squares are also near upper bounds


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


cdef int prepare_table(
    Table* table, Scratch* scratch, Py_ssize_t n_rows, Py_ssize_t count
) except -1 nogil:
    """Make room for so many rows and centres."""
    table.n_rows, table.width = n_rows, count + PADDING  # or its lines would share one cache set
    table.squares = <float*>borrow(scratch, ((n_rows + 1) * table.width + n_rows) * sizeof(float))
    table.residuals = table.squares + n_rows * table.width
    table.row_residuals = table.residuals + table.width
    table.row_squares = NULL
    memset(table.residuals, 0, table.width * sizeof(float))
    return 0


cdef inline Vector[float] harmless(Vector[float] square) noexcept nogil:
    cdef Vector[float] zero = broadcast(<float>0)
    return if_less(square, broadcast(<float>INFINITY), maximum(square, zero), zero)


cdef void pad_table(Table* table) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(table.n_rows):
        store(table.squares + i * table.width + table.count, broadcast(<float>INFINITY))


cdef void fill_by_tiles(Table* table, Tile* t, Tiles tiles, floating _) noexcept nogil:
    """The tile scores centres against packed rows. Without `tiles`, it gathers them too.

    A zero row must be the origin.
    """
    cdef Py_ssize_t j, i, width = table.width, first = table.first_row + table.skipped
    cdef const floating* scores = <floating*>t.scores
    cdef const floating* floor = <floating*>t.floor
    cdef float* out
    cdef char* kept = NULL
    cdef bint is_coded = t.s.precision == BYTES
    cdef const floating* squares = <const floating*>t.full_square if is_coded else floor
    t.listed, t.n_listed = t.s.everyone + first, table.n_rows - table.skipped
    t.is_gathered = tiles is not None
    for i in range(t.n_listed):
        table.row_residuals[i + table.skipped] = t.s.terms[first + i].residual
    if not is_coded:
        memset(table.row_residuals, 0, table.n_rows * sizeof(float))
    if t.is_gathered:
        kept = tiles.memory + table.first // t.size * tiles.stride
        if is_coded:
            fill_by_codes(table[0], t.s[0], kept, tiles.stride)
            pad_table(table)
            return
        take_range(t, 0, t.size)
        t.fetch.share = 0
    for j from 0 <= j < table.count by t.size:
        if t.is_gathered:
            memcpy(t.square, kept, TILE_BYTES)
            t.columns, kept = kept + 3 * TILE_BYTES, kept + tiles.stride
        else:
            take_range(t, table.first + j, table.first + table.count)
        score_tile(t, _)
        if is_coded:
            memcpy(table.residuals + j, t.residual, TILE_BYTES)
        out = table.squares + j
        if table.skipped:
            write_line(out, squares, <const floating*>NULL)
        for i in range(t.n_listed):
            write_line(out + (i + table.skipped) * width, floor, scores + i * t.size)
    pad_table(table)


cdef void fill_by_codes(Table table, Scoring s, const char* kept, Py_ssize_t stride) noexcept nogil:
    """From tiles that are `kept`. For a few rows, ranking would cost as much as the products."""
    cdef Py_ssize_t j, i
    for j from 0 <= j < table.count by TILE:
        memcpy(table.residuals + j, kept + 2 * TILE_BYTES, TILE_BYTES)
        i = 0
        while i + GROUP <= table.n_rows:
            i += write_lines(&table, &s, <float*>kept, i, j, GROUP)
        if table.n_rows - i >= 4:  # constant sizes, so that each is compiled on its own
            i += write_lines(&table, &s, <float*>kept, i, j, 4)
        if table.n_rows - i >= 2:
            i += write_lines(&table, &s, <float*>kept, i, j, 2)
        if table.n_rows > i:
            write_lines(&table, &s, <float*>kept, i, j, 1)
        kept += stride


cdef inline Py_ssize_t write_lines(
    const Table* table, const Scoring* s, float* kept, Py_ssize_t i, Py_ssize_t j, Py_ssize_t count
) noexcept nogil:
    cdef Vector[float] scores[TILE_VECTORS * GROUP]
    cdef Vector[float] floor
    cdef const int32_t* rows = s.everyone + table.first_row + i
    cdef Py_ssize_t a, v
    multiply_codes(NULL, s, <int32_t*>kept + 3 * TILE, kept + TILE, rows, count, scores)
    for v in range(<Py_ssize_t>TILE_VECTORS):
        floor = floor_of(s, load(kept + v * FLOAT_LANES))
        for a in range(count):
            store(
                table.squares + (i + a) * table.width + j + v * FLOAT_LANES,
                harmless(floor + scores[v * GROUP + a]),
            )
    return count


cdef inline void write_line(
    float* out, const floating* floor, const floating* scores
) noexcept nogil:
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), v
    cdef Vector[floating] squares[TILE_VECTORS]
    for v in range(<Py_ssize_t>TILE_VECTORS):
        squares[v] = load(floor + v * lanes)
        if scores != NULL:
            squares[v] = squares[v] + load(scores + v * lanes)
    for v from 0 <= v < TILE_VECTORS by FLOAT_LANES // lanes:
        if floating is float:
            store(out + v * lanes, harmless(squares[v]))
        else:
            store(out + v * lanes, harmless(narrow(squares[v], squares[v + 1])))
