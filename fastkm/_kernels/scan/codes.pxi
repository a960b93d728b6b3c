# Rows and centres as one byte a column, each with a step and the norm of what rounding lost.
#
# With NARROW_SUMS, a block's products are added in 16 bits, twice as fast: its even pairs of
# columns in one sum and its odd pairs in another. Sums may wrap on the way, if their true totals
# fit. A step is large enough to keep each half's norm within 1.98 times the highest level, and
# rounding 32 values adds at most 2.83. So by Cauchy and Schwarz a total is at most
#     (1.98 * 127 + 2.83) (1.98 * 63 + 2.83) < 32,500.
#
# Uses: core/memory, core/vectors, core/range, core/matrix, core/cost, core/rows, core/tasks

cdef enum:
    ROW_LEVELS = 127
    CODE_BLOCK = 64  # columns

cdef float PER_BLOCK_NORM = 1 / 1.98
cdef float SMALLEST_STEP = 1e-18  # keeps the product of two steps from underflowing
cdef float ROUNDER = 12582912  # 1.5 * 2^23: adding it leaves the nearest integer in the low bits

cdef struct Coding:
    float square  # of the norm of step * codes
    float step
    float residual  # at least the norm of (vector - step * codes)

cdef struct Coder:  # codes a vector of rows at once, so that sums across lanes share their steps
    float* centred  # [row][column]
    Py_ssize_t size  # of a padded row
    uint8_t* codes[FLOAT_LANES]  # where they go; up to a vector more may be written
    int32_t* offsets[FLOAT_LANES]  # for centres: what cancels ROW_OFFSET in each block's sums
    float full_square[FLOAT_LANES]  # before coding
    float square[FLOAT_LANES]
    float step[FLOAT_LANES]
    float residual[FLOAT_LANES]


cdef inline Py_ssize_t code_bytes(const Matrix* m) noexcept nogil:
    return round_up(m.d, 4)


cdef inline Py_ssize_t code_blocks(const Matrix* m) noexcept nogil:
    return round_up(m.d, CODE_BLOCK) // CODE_BLOCK if NARROW_SUMS else 1


cdef int prepare_coder(Coder* coder, Scratch* scratch, const Matrix* m) except -1 nogil:
    coder.size = padded(m)
    coder.centred = <float*>borrow(scratch, FLOAT_LANES * coder.size * sizeof(float))
    return 0


cdef inline Vector[float] centre_block(
    const Matrix* m, Py_ssize_t i, Py_ssize_t first, Py_ssize_t count, const Data* data, float* out,
    Vector[float]* top,
) noexcept nogil:
    """Write some columns less the origin, and raise `top` to their sizes; return their squares."""
    cdef Vector[float] value, squares = broadcast(<float>0)
    cdef Py_ssize_t j
    for j from 0 <= j < count by FLOAT_LANES:
        if j * sizeof(float) % LINE == 0:
            prefetch(m.data + (i + 1) * m.stride + (first + j) * m.itemsize + 1024)
        value = centred(m, i, first + j, data, <float>0)
        if j + FLOAT_LANES > count:
            value = leading(value, count - j)
        store(out + first + j, value)
        top[0], squares = maximum_size(top[0], value), multiply_add(value, value, squares)
    return squares


cdef inline Vector[float] coarsest(
    Coder* coder, Matrix m, const Py_ssize_t* rows, Py_ssize_t n, Data data
) noexcept nogil:
    """Centre the rows. Return for each the value that the highest level must stand for."""
    cdef Vector[float] tops[FLOAT_LANES]
    cdef Vector[float] norms[FLOAT_LANES]
    cdef Vector[float] top, norm, most, squares
    cdef Py_ssize_t r, i, first
    cdef float* out
    for r in range(<Py_ssize_t>FLOAT_LANES):
        top = norm = most = broadcast(<float>0)
        i, out = rows[r * (r < n)], coder.centred + r * coder.size
        for first from 0 <= first < m.d * (r < n) by CODE_BLOCK:
            if first + CODE_BLOCK <= m.d:
                squares = centre_block(&m, i, first, CODE_BLOCK, &data, out, &top)
            else:
                squares = centre_block(&m, i, first, m.d - first, &data, out, &top)
            norm, most = norm + squares, maximum(most, pair_totals(squares))
        tops[r] = maximum(top, root(most) * broadcast(PER_BLOCK_NORM)) if NARROW_SUMS else top
        norms[r] = norm
    store(<float*>coder.full_square, reduce_each(<Vector[float]*>norms, True))
    return reduce_each(<Vector[float]*>tops, False)


cdef Vector[float] coarsest_of_any(
    Coder* coder, const Matrix* m, const Py_ssize_t* rows, Py_ssize_t n, const Data* data
) noexcept nogil:
    cdef Py_ssize_t r, last = 0
    for r in range(n):
        last = max(last, rows[r])
    if is_plain(m, last, FLOAT32) and data.short_origin != NULL:
        return coarsest(coder, as_plain(m, FLOAT32), rows, n, data[0])
    if is_plain(m, last, FLOAT64):
        return coarsest(coder, as_plain(m, FLOAT64), rows, n, data[0])
    return coarsest(coder, m[0], rows, n, data[0])


cdef inline Vector[float] round_block(
    const float* x, Py_ssize_t count, float per_step, bint is_row, uint8_t* codes,
    Vector[float]* square, Vector[float]* lost,
) noexcept nogil:
    """Add up the squares of the levels, and of what they lose; return the levels' sums."""
    cdef Vector[float] rounder = broadcast(<float>(ROUNDER + ROW_OFFSET * is_row)), value, level
    cdef Vector[float] summed = broadcast(<float>0), squares = summed, losses = summed
    cdef Py_ssize_t j
    for j from 0 <= j < count by FLOAT_LANES:
        value = load(<float*>x + j)
        level = multiply_add(value, broadcast(per_step), rounder)
        store_low_bytes(codes + j, level)
        level = rounder - level
        value, summed = multiply_add(value, broadcast(per_step), level), summed - level
        squares, losses = multiply_add(level, level, squares), multiply_add(value, value, losses)
    square[0], lost[0] = square[0] + squares, lost[0] + losses
    return summed


cdef inline void round_row(
    const Coder* coder, Py_ssize_t r, Py_ssize_t d, float per_step, bint is_row,
    Vector[float]* square, Vector[float]* lost,
) noexcept nogil:
    cdef Vector[float] levels, summed = broadcast(<float>0)
    cdef const float* x = coder.centred + r * coder.size
    cdef uint8_t* codes = coder.codes[r]
    cdef float totals[FLOAT_LANES]
    cdef Py_ssize_t j
    cdef uint32_t even, odd
    for j from 0 <= j < d by CODE_BLOCK:
        if j + CODE_BLOCK <= d:
            levels = round_block(x + j, CODE_BLOCK, per_step, is_row, codes + j, square, lost)
        else:
            levels = round_block(x + j, d - j, per_step, is_row, codes + j, square, lost)
        summed = summed + levels
        if NARROW_SUMS and not is_row:
            store(<float*>totals, pair_totals(levels))
            even, odd = -ROW_OFFSET * <int32_t>totals[0], -ROW_OFFSET * <int32_t>totals[2]
            coder.offsets[r][j // CODE_BLOCK] = (even & 0xFFFF) | odd << 16
    if not (NARROW_SUMS or is_row):
        coder.offsets[r][0] = -ROW_OFFSET * <int32_t>total(summed)


cdef inline void encode(
    Coder* coder, const Matrix* m, const Py_ssize_t* rows, Py_ssize_t n, const Data* data,
    bint is_row,
) noexcept nogil:
    """Round n rows or centres, less the origin, to integers. Centres that are too long are not."""
    cdef Vector[float] squares[FLOAT_LANES]
    cdef Vector[float] losses[FLOAT_LANES]
    cdef Vector[float] square, lost, step = coarsest_of_any(coder, m, rows, n, data)
    cdef float per_step[FLOAT_LANES]
    cdef float per_level = 1.0 / (ROW_LEVELS if is_row else CENTER_LEVELS)
    cdef Py_ssize_t r, d = m.d
    step = maximum(step * broadcast(per_level), broadcast(SMALLEST_STEP))
    store(<float*>per_step, broadcast(<float>1) / step)
    for r in range(<Py_ssize_t>FLOAT_LANES):
        square = lost = broadcast(<float>0)
        if r < n and (is_row or coder.full_square[r] <= LARGEST_SINGLE):
            round_row(coder, r, d, per_step[r], is_row, &square, &lost)
        squares[r], losses[r] = square, lost
    square = reduce_each(<Vector[float]*>squares, True)
    # The margins cover the rounding of the sum, of x and the step, and underflow.
    lost = root(reduce_each(<Vector[float]*>losses, True)) * broadcast(<float>1.01)
    lost = multiply_add(root(square), broadcast(<float>1e-6), lost)
    store(<float*>coder.residual, multiply_add(lost, step, broadcast(<float>1e-16)))
    store(<float*>coder.square, square * step * step)
    store(<float*>coder.step, step)


cdef void encode_rows(
    Coder* coder, const Data* data, const Py_ssize_t* rows, Py_ssize_t n
) noexcept nogil:
    encode(coder, &data.x, rows, n, data, True)


@cython.final
cdef class Codes(Divisible):
    """The byte codes of all rows, kept for the passes of a fit."""

    cdef uint8_t* codes
    cdef Coding* codings

    def __init__(self, Rows rows):
        self.rows = rows
        self.codes = <uint8_t*>self.take(rows.data.x.n * code_bytes(&rows.data.x))
        self.codings = <Coding*>self.take(rows.data.x.n * sizeof(Coding))
        self.over_rows(0, 2 * exact_cycles(&rows.data.x))

    cdef int work(
        self, int step, Scratch* scratch, Py_ssize_t start, Py_ssize_t stop
    ) except -1 nogil:
        cdef const Data* data = &self.rows.data
        cdef Py_ssize_t rows[FLOAT_LANES]
        cdef Py_ssize_t first, r, n, size = code_bytes(&data.x)
        cdef uint8_t* last = <uint8_t*>borrow(scratch, FLOAT_LANES * size)
        cdef uint8_t* out
        cdef Coder coder
        prepare_coder(&coder, scratch, &data.x)
        for first from start <= first < stop by FLOAT_LANES:
            n, out = min(<Py_ssize_t>FLOAT_LANES, stop - first), self.codes + first * size
            if (stop - first - n) * size < FLOAT_LANES:  # what follows belongs to another task
                out = last
            for r in range(n):
                rows[r], coder.codes[r] = first + r, out + r * size
            encode_rows(&coder, data, rows, n)
            for r in range(n):
                self.codings[first + r] = Coding(coder.square[r], coder.step[r], coder.residual[r])
            if out == last:
                memcpy(self.codes + first * size, last, n * size)
        return 0
