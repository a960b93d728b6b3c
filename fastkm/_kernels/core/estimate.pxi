# A squared distance from differences in float32, several times cheaper than the formula.
#
# Its terms are positive, so their sum is within a relative (d + 3) 2^-24, and the distance within
# half of that. Scaling a row to length one moves it by 2^-23, and squares may underflow.
#
# Uses: core/vectors, core/matrix, core/formula

cdef inline float estimate_error(const Matrix* x, double square) noexcept nogil:
    """The most by which the root of an `estimate` differs from the formula's."""
    return <float>(sqrt(square) * (x.d + 8) * 2.0 ** -24 + (1e-15 if x.factors == NULL else 2e-7))


cdef inline float sum_of_gaps(
    const Matrix* x, Py_ssize_t i, const Matrix* c, Py_ssize_t k, float factor
) noexcept nogil:
    cdef Vector[float] sums[4]
    cdef Vector[float] gap, scale = broadcast(factor)
    cdef Py_ssize_t j = 0, part
    for part in range(4):
        sums[part] = broadcast(<float>0)
    while j + 4 * FLOAT_LANES <= x.d:
        for part in range(4):
            gap = multiply_add(read_floats(x, i, j), scale, read_floats(c, k, j))
            sums[part] = multiply_add(gap, gap, sums[part])
            j += FLOAT_LANES
    while j < x.d:
        gap = leading(multiply_add(read_floats(x, i, j), scale, read_floats(c, k, j)), x.d - j)
        sums[0] = multiply_add(gap, gap, sums[0])
        j += FLOAT_LANES
    return total((sums[0] + sums[1]) + (sums[2] + sums[3]))


cdef double estimate(const Matrix* x, Py_ssize_t i, const Matrix* c, Py_ssize_t k) noexcept nogil:
    """For dense rows. What float32 cannot hold goes to the formula."""
    cdef Matrix a = x[0], b
    cdef double factor = 1 if x.factors == NULL else x.factors[i]
    cdef float square = INFINITY
    a.factors = NULL
    if x.kind != FLOAT64 and is_plain(c, k, FLOAT32) and 1e-30 < factor < 1e30:
        b = as_plain(c, FLOAT32)
        if is_plain(&a, i, FLOAT32):
            a = as_plain(x, FLOAT32)
            square = sum_of_gaps(&a, i, &b, k, <float>-factor)
        else:
            square = sum_of_gaps(&a, i, &b, k, <float>-factor)
    return square if square < INFINITY else exact(x, i, c, k)
