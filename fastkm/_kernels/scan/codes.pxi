# Rows and centres as one byte a column, each with a step and the norm of what rounding lost.
#
# Uses: core/memory, core/matrix, core/rows

cdef enum:
    ROW_LEVELS = 127

cdef float SMALLEST_STEP = 1e-18  # keeps the product of two steps from underflowing
cdef float ROUNDER = 12582912  # 1.5 * 2^23: adding it leaves the nearest integer in the low bits

cdef struct Coding:
    float square  # of the norm of step * codes
    float step
    float residual  # at least the norm of (vector - step * codes)


cdef inline Py_ssize_t code_bytes(const Matrix* m) noexcept nogil:
    return round_up(m.d, 4)


cdef inline float encode(
    const float* x, Py_ssize_t d, float levels, float offset, uint8_t* codes, Coding* coding
) noexcept nogil:
    """Round a zero-padded vector to integers within +-levels; return their sum."""
    cdef Vector[float] zero = broadcast(<float>0), rounder = broadcast(<float>(ROUNDER + offset))
    cdef Vector[float] top = zero, lost = zero, summed = zero, square = zero, value, level
    cdef Py_ssize_t j
    for j from 0 <= j < d by FLOAT_LANES:
        value = load(<float*>x + j)
        top = maximum(top, maximum(value, zero - value))
    coding.step = max(largest(top) / levels, SMALLEST_STEP)
    cdef Vector[float] step = broadcast(<float>coding.step)
    cdef Vector[float] per_step = broadcast(<float>(1 / coding.step))
    for j from 0 <= j < d by FLOAT_LANES:
        value = load(<float*>x + j)
        level = multiply_add(value, per_step, rounder)
        store_low_bytes(codes + j, level)
        level = level - rounder
        summed = summed + level
        level = level * step
        square = multiply_add(level, level, square)
        value = value - level
        lost = multiply_add(value, value, lost)
    coding.square = total(square)
    # The margins cover the rounding of the sum, of x and the coded vector, and underflow.
    coding.residual = sqrt(total(lost)) * 1.01 + sqrt(coding.square) * 1e-6 + 1e-16
    return total(summed)


cdef void encode_row(
    const Data* data, Py_ssize_t i, float* spare, uint8_t* codes, Coding* coding
) noexcept nogil:
    """May write up to one vector past the row's codes."""
    centre_row(&data.x, i, data, spare)
    encode(spare, data.x.d, ROW_LEVELS, ROW_OFFSET, codes, coding)


@cython.final
cdef class Codes(Arena):
    """The byte codes of all rows, kept for the passes of a fit."""

    cdef Rows rows
    cdef uint8_t* codes
    cdef Coding* codings

    def __init__(self, Rows rows):
        self.rows = rows
        self.codes = <uint8_t*>self.take(rows.data.x.n * code_bytes(&rows.data.x))
        self.codings = <Coding*>self.take(rows.data.x.n * sizeof(Coding))

    def fill(self, Py_ssize_t start, Py_ssize_t stop):
        cdef const Data* data = &self.rows.data
        cdef Py_ssize_t i, size = code_bytes(&data.x)
        cdef Arena arena = Arena()
        cdef float* spare = <float*>arena.take(padded(&data.x) * sizeof(float))
        cdef uint8_t* codes = <uint8_t*>arena.take(size)
        with nogil:
            for i in range(start, stop):
                if (stop - i - 1) * size >= FLOAT_LANES:
                    encode_row(data, i, spare, self.codes + i * size, self.codings + i)
                else:  # what follows belongs to another task
                    encode_row(data, i, spare, codes, self.codings + i)
                    memcpy(self.codes + i * size, codes, size)
