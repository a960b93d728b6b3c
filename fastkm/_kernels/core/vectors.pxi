# Lanes of a vector, and the bits that stand for them.

cdef float FLOAT_RAMP[16]
cdef double DOUBLE_RAMP[16]
FLOAT_RAMP = list(range(16))
DOUBLE_RAMP = list(range(16))


cdef inline uint64_t first_bits(Py_ssize_t count) noexcept nogil:
    return (~<uint64_t>0) >> (64 - count)


cdef inline Py_ssize_t list_bits(Py_ssize_t* out, Py_ssize_t first, uint64_t bits) noexcept nogil:
    """Write the places of the set bits, counted from `first`; return how many."""
    cdef Py_ssize_t count = 0
    while bits:
        out[count], count = first + lowest_bit(bits), count + 1
        bits &= bits - 1
    return count


cdef inline uint64_t changed_bits(
    const int32_t* before, const int32_t* after, Py_ssize_t count
) noexcept nogil:
    """Which of so many labels differ. They fill whole vectors."""
    cdef uint64_t bits = 0
    cdef Py_ssize_t r
    for r from 0 <= r < count by FLOAT_LANES:
        bits |= unequal_bits(load(<int32_t*>before + r), load(<int32_t*>after + r)) << r
    return bits


cdef inline Vector[floating] leading(Vector[floating] x, Py_ssize_t count) noexcept nogil:
    """`x` with all but its first `count` lanes set to zero."""
    cdef Vector[floating] zero = broadcast(<floating>0)
    if floating is float:
        return if_less(load(<float*>FLOAT_RAMP), broadcast(<float>count), x, zero)
    else:
        return if_less(load(<double*>DOUBLE_RAMP), broadcast(<double>count), x, zero)


cdef inline Vector[floating] known(Vector[floating] x) noexcept nogil:
    """`x` with zero for NaN."""
    cdef Vector[floating] zero = broadcast(<floating>0)
    return if_less(zero, x, x, if_less(x, zero, x, zero))


cdef inline Vector[floating] if_known(Vector[floating] x, Vector[floating] value) noexcept nogil:
    return if_less(x, broadcast(<floating>INFINITY), value, broadcast(<floating>0))


cdef inline void transpose(Vector[floating]* block) noexcept nogil:
    """Turn a square of lanes about its diagonal, by log2(lanes) perfect shuffles."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), i, span = 1
    cdef Vector[floating] before[FLOAT_LANES]
    while span < lanes:
        for i in range(lanes):
            before[i] = block[i]
        for i in range(lanes // 2):
            block[2 * i] = zip_low(before[i], before[i + lanes // 2], span == 1)
            block[2 * i + 1] = zip_high(before[i], before[i + lanes // 2], span == 1)
        span *= 2


cdef inline void load_columns(const float* rows, Py_ssize_t d, Vector[float]* out) noexcept nogil:
    """A vector of rows that lie end to end. Their width `d` is a power of two below the lanes."""
    cdef Vector[float] before[FLOAT_LANES]
    cdef Py_ssize_t j, span = 1
    for j in range(d):
        out[j] = load(<float*>rows + j * FLOAT_LANES)
    while span < d:
        for j in range(d):
            before[j] = out[j]
        for j in range(d // 2):
            out[j] = even_lanes(before[2 * j], before[2 * j + 1])
            out[j + d // 2] = odd_lanes(before[2 * j], before[2 * j + 1])
        span *= 2


cdef inline Vector[floating] reduce_each(Vector[floating]* block, bint adds) noexcept nogil:
    """The sum or else the maximum of each vector of a square, which is used up."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating)
    fold_halves(block, lanes // 2, True, adds)
    fold_halves(block, lanes // 4, False, adds)
    fold_halves(block, lanes // 8, False, adds)
    fold_halves(block, lanes // 16, False, adds)
    return block[0]


cdef inline void fold_halves(
    Vector[floating]* block, Py_ssize_t count, bint is_first, bint adds
) noexcept nogil:
    """A step of `transpose`, whose two results become one."""
    cdef Vector[floating] low, high
    cdef Py_ssize_t i
    for i in range(count):
        low = zip_low(block[i], block[i + count], is_first)
        high = zip_high(block[i], block[i + count], is_first)
        block[i] = low + high if adds else maximum(low, high)
