# Rows and centres as one byte a column, each with a step and the norm of what rounding lost.
#
# With NARROW_SUMS, a block's products are added in 16 bits, twice as fast: its even pairs of
# columns in one sum and its odd pairs in another. Sums may wrap on the way, if their true totals
# fit. A step is large enough to keep each half's norm within 1.98 times the highest level, and
# rounding 32 values adds at most 2.83. So by Cauchy and Schwarz a total is at most
#     (1.98 * 127 + 2.83) (1.98 * 63 + 2.83) < 32,500.
#
# Uses: core/memory, core/matrix, core/cost, core/rows, core/tasks

cdef enum:
    ROW_LEVELS = 127
    CODE_BLOCK = 64  # columns

cdef float PER_BLOCK_NORM = 1 / 1.98
cdef float EVEN_PAIRS[16]
EVEN_PAIRS = [1, 1, 0, 0] * 4
cdef float SMALLEST_STEP = 1e-18  # keeps the product of two steps from underflowing
cdef float ROUNDER = 12582912  # 1.5 * 2^23: adding it leaves the nearest integer in the low bits

cdef struct Coding:
    float square  # of the norm of step * codes
    float step
    float residual  # at least the norm of (vector - step * codes)


cdef inline Py_ssize_t code_bytes(const Matrix* m) noexcept nogil:
    return round_up(m.d, 4)


cdef inline Py_ssize_t code_blocks(const Matrix* m) noexcept nogil:
    return round_up(m.d, CODE_BLOCK) // CODE_BLOCK if NARROW_SUMS else 1


cdef inline float even_pairs(Vector[float] x) noexcept nogil:
    """The sum of the lanes whose products share the lower half of a 32-bit sum."""
    return total(x * load(<float*>EVEN_PAIRS))


cdef inline float coarsest(const float* x, Py_ssize_t d) noexcept nogil:
    """The value that the highest level must stand for."""
    cdef Vector[float] zero = broadcast(<float>0), top = zero, bottom = zero, squares, other, value
    cdef float even, most = 0
    cdef Py_ssize_t first, j
    for first from 0 <= first < d by CODE_BLOCK:
        squares = other = zero
        for j from first <= j < min(first + CODE_BLOCK, d) by FLOAT_LANES:
            value = load(<float*>x + j)
            top, bottom = maximum(top, value), minimum(bottom, value)
            squares, other = other, multiply_add(value, value, squares)  # so that neither waits
        if NARROW_SUMS:
            even = even_pairs(squares + other)
            most = max(most, even, total(squares + other) - even)
    return max(largest(maximum(top, zero - bottom)), sqrtf(most) * PER_BLOCK_NORM)


cdef inline void encode(
    const float* x, Py_ssize_t d, uint8_t* codes, Coding* coding, int32_t* offsets
) noexcept nogil:
    """Round a zero-padded vector to integers: a row's, or with `offsets` a centre's.

    A block's offset cancels what ROW_OFFSET adds to its sums.
    """
    cdef bint is_row = offsets == NULL
    cdef Vector[float] rounder = broadcast(<float>(ROUNDER + ROW_OFFSET * is_row))
    cdef Vector[float] lost = broadcast(<float>0), square = lost, summed = lost, value, level
    cdef Vector[float] other_lost = lost, other_square = lost
    cdef Py_ssize_t first, j
    cdef uint32_t even, both
    cdef float step = coarsest(x, d) * <float>(1.0 / (ROW_LEVELS if is_row else CENTER_LEVELS))
    coding.step = step = max(step, SMALLEST_STEP)
    cdef Vector[float] per_step = broadcast(<float>1 / step)
    for first from 0 <= first < d by CODE_BLOCK:
        for j from first <= j < min(first + CODE_BLOCK, d) by FLOAT_LANES:
            value = load(<float*>x + j)
            level = multiply_add(value, per_step, rounder)
            store_low_bytes(codes + j, level)
            level = rounder - level
            summed = summed - level
            value = multiply_add(value, per_step, level)
            square, other_square = other_square, multiply_add(level, level, square)
            lost, other_lost = other_lost, multiply_add(value, value, lost)
        if NARROW_SUMS and not is_row:
            even = -ROW_OFFSET * <int32_t>even_pairs(summed)
            both = -ROW_OFFSET * <int32_t>total(summed)
            offsets[first // CODE_BLOCK] = (even & 0xFFFF) | (both - even) << 16
            summed = broadcast(<float>0)
    if not (NARROW_SUMS or is_row):
        offsets[0] = -ROW_OFFSET * <int32_t>total(summed)
    cdef float levels = total(square + other_square)
    coding.square = levels * step * step
    # The margins cover the rounding of the sum, of x and the step, and underflow.
    coding.residual = (sqrtf(total(lost + other_lost)) * 1.01 + sqrtf(levels) * 1e-6) * step + 1e-16


cdef void encode_row(
    const Data* data, Py_ssize_t i, float* spare, uint8_t* codes, Coding* coding
) noexcept nogil:
    """May write up to one vector past the row's codes."""
    centre_row(&data.x, i, data, spare)
    encode(spare, data.x.d, codes, coding, NULL)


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
        cdef Py_ssize_t i, size = code_bytes(&data.x)
        cdef float* spare = <float*>borrow(scratch, padded(&data.x) * sizeof(float))
        cdef uint8_t* codes = <uint8_t*>borrow(scratch, size)
        for i in range(start, stop):
            if (stop - i - 1) * size >= FLOAT_LANES:
                encode_row(data, i, spare, self.codes + i * size, self.codings + i)
            else:  # what follows belongs to another task
                encode_row(data, i, spare, codes, self.codings + i)
                memcpy(self.codes + i * size, codes, size)
        return 0
