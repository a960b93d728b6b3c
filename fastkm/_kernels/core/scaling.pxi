# Scaling rows and centres to length one.
#
# Uses: core/memory, core/matrix, core/formula

cdef double squared_length(const Matrix* x, Py_ssize_t i, const double* zeros) noexcept nogil:
    cdef Matrix origin = x[0]
    cdef Entries nothing = Entries(NULL, <int32_t*>zeros, 0, 1, False)
    origin.kind, origin.itemsize = FLOAT32, 4
    if x.kind == FLOAT64:
        origin.kind, origin.itemsize = FLOAT64, 8
    origin.data, origin.limit, origin.compact = <char*>zeros, <char*><size_t>-1, &nothing
    origin.factors = NULL
    return exact(x, i, &origin, 0)


cdef double inverse_norm(const Matrix* x, Py_ssize_t i, const double* zeros) noexcept nogil:
    """One over a row's length, or zero for a zero row. `zeros` is as long as a padded dense row."""
    cdef Matrix scaled = x[0]
    cdef double factor = 1, square = squared_length(x, i, zeros)
    if not 1e-280 < square < INFINITY:  # measure again, within float64's range
        factor = 2.0 ** (600 if square < 1 else -600)
        scaled.factors = &factor - i
        square = squared_length(&scaled, i, zeros)
    return 0 if square == 0 else factor / sqrt(square)


cdef double* scaling_factors(const Matrix* x, Arena arena, const double* zeros) except NULL:
    """For a few rows."""
    cdef double* factors = <double*>arena.take(x.n * sizeof(double))
    cdef Py_ssize_t i
    for i in range(x.n):
        factors[i] = inverse_norm(x, i, zeros)
    return factors


cdef double scale_center(
    const Matrix* c, Py_ssize_t k, char* out, const double* zeros
) noexcept nogil:
    """Write a float centre at length one, or as it is if it has that but for rounding."""
    cdef double factor = inverse_norm(c, k, zeros)
    cdef const char* center = c.data + k * c.stride
    cdef Py_ssize_t j
    if abs(factor - 1) < (2.0 ** -52 if c.kind == FLOAT64 else 2.0 ** -23) + c.d * 2.0 ** -52:
        memcpy(out, center, c.d * c.itemsize)
    elif c.kind == FLOAT64:
        for j in range(c.d):
            (<double*>out)[j] = (<double*>center)[j] * factor
    else:
        for j in range(c.d):
            (<float*>out)[j] = <float>((<float*>center)[j] * factor)
    return factor


def inverse_norms(array, factors, Py_ssize_t start, Py_ssize_t stop):
    cdef Matrix x = matrix_of(array)
    cdef Arena arena = Arena.__new__(Arena)
    cdef const double* zeros = <double*>arena.zeros(8 * padded(&x) if x.starts == NULL else 8)
    cdef double* out = <double*>address(factors)
    cdef Py_ssize_t i
    with nogil:
        for i in range(start, stop):
            out[i] = inverse_norm(&x, i, zeros)


def scale_centers(centers):
    """A copy of float centres at length one."""
    cdef Matrix c = matrix_of(centers)
    cdef Arena arena = Arena.__new__(Arena)
    cdef const double* zeros = <double*>arena.zeros(8 * padded(&c))
    scaled = empty_table(c.n, c.d, c.kind)
    cdef char* out = <char*>address(scaled)
    cdef Py_ssize_t k = 0
    with nogil:
        while k < c.n and scale_center(&c, k, out + k * c.d * c.itemsize, zeros) != 0:
            k += 1
    if k < c.n:
        raise ValueError(f"Centre {k} is zero, so it has no cosine to any row.")
    return scaled
