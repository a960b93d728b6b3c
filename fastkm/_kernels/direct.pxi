# Labels for small jobs, in one call and with nothing cached that an edit could leave stale.

cdef enum:
    FEW_ROWS = 8  # above this, a screen is repaid
    FEW_VALUES = 1 << 14  # centres x columns that are not worth releasing the GIL for
    LOOK_EVERY = 64  # columns between looks at whether a centre has lost already
    SMALL_JOB = 1 << 22  # too little for a second thread

cdef object int32 = np.dtype(np.int32)
cdef object ndarray = np.ndarray


cdef inline bint exceeds(
    const floating* x, const floating* c, Py_ssize_t d, double limit
) noexcept nogil:
    """Whether a leading part of the squared distance is sure to be above `limit`.

    Its terms are positive, so the sum's relative error is below (d + 3) 2^-24.
    """
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), j = 0, _step
    cdef Vector[floating] gap, sums = broadcast(<floating>0)
    cdef double part
    limit = limit * (1 + (d + 3) * 2.0 ** -22) + 1e-30
    while j + LOOK_EVERY <= d:
        for _step in range(LOOK_EVERY // lanes):
            gap = load(<floating*>x + j) - load(<floating*>c + j)
            sums = multiply_add(gap, gap, sums)
            j += lanes
        part = total(sums)
        if part > limit:
            return part < INFINITY
    while j + lanes <= d:
        gap = load(<floating*>x + j) - load(<floating*>c + j)
        sums = multiply_add(gap, gap, sums)
        j += lanes
    return limit < total(sums) < INFINITY


cdef int32_t nearest(const Matrix* x, Py_ssize_t i, const Matrix* centers) except -1 nogil:
    """The nearest centre to row i."""
    cdef const char* row = x.data + i * x.stride
    cdef const char* center
    cdef bint singles = x.kind == centers.kind == FLOAT32 and x.d >= FLOAT_LANES
    cdef bint doubles = x.kind == centers.kind == FLOAT64 and x.d >= 2 * DOUBLE_LANES
    cdef double square, best = INFINITY
    cdef int32_t k, label = 0
    for k in range(centers.n):
        center = centers.data + k * centers.stride
        if singles and exceeds(<float*>row, <float*>center, x.d, best):
            continue
        if doubles and exceeds(<double*>row, <double*>center, x.d, best):
            continue
        square = exact(x, i, centers, k)
        require_finite(square < INFINITY)
        if square < best:
            best, label = square, k
    return label


def label_small(array, centers):
    """Labels for a small job on plain arrays, or None where the general path must take it."""
    cdef Matrix x, c
    cdef Py_ssize_t i
    if type(array) is not ndarray or type(centers) is not ndarray:
        return None
    try:
        if not (view_matrix(array, &x) and view_matrix(centers, &c)):
            return None
        if x.n == 0 or c.n == 0 or not 0 < x.d == c.d <= MOST_BYTE_COLUMNS:
            return None
        if x.n > FEW_ROWS and x.n * (c.n + 16) * (c.d + 8) > SMALL_JOB:
            return None
        labels = empty(x.n, int32)
        out = <int32_t*>address(labels)
        if x.n > FEW_ROWS:
            label_range(Screen(Rows(array), centers, SINGLE), out, 0, x.n)
        elif c.n * c.d <= FEW_VALUES:
            for i in range(x.n):
                out[i] = nearest(&x, i, &c)
        else:
            with nogil:
                for i in range(x.n):
                    out[i] = nearest(&x, i, &c)
    except ValueError:  # dates have no buffer, or a value is not finite: the general path explains
        return None
    return labels
