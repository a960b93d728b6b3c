# Labels for small jobs, in one call and with nothing cached that an edit could leave stale.
#
# Uses: core/memory, core/vectors, core/range, core/matrix, core/formula, core/cost, core/rows,
# Uses: scan/packing, scan/packed, scan/labelling

cdef enum:
    FEW_ROWS = 8  # above this, an estimate is repaid
    FEW_VALUES = 1 << 14  # centres x columns that are not worth releasing the GIL for
    SMALL_JOB = 1 << 22  # too little for a second thread
    CACHED_BYTES = 3 << 18  # of centres, that a core's cache is likely to keep
    BATCH = 4  # centres measured at once

cdef extern from "cpu.hpp":
    bint flushes_denormals()

cdef size_t resume = 0  # the centres read last are still in cache, so the next row starts with them


cdef inline unsigned contenders(
    const floating* x, Vector[floating] tail, const Matrix* c, Py_ssize_t first, floating limit
) noexcept nogil:
    """A bit for each centre of a batch whose squared distance may be within `limit`."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), j = 0, a
    cdef const char* batch = c.data + first * c.stride
    cdef Vector[floating] sums[BATCH]
    cdef Vector[floating] gap
    cdef floating square
    cdef unsigned bits = 0
    for a in range(<Py_ssize_t>BATCH):
        sums[a] = broadcast(<floating>0)
    while j + lanes < c.d:
        for a in range(<Py_ssize_t>BATCH):
            gap = load(x + j) - load(<floating*>(batch + a * c.stride) + j)
            sums[a] = multiply_add(gap, gap, sums[a])
        j += lanes
    for a in range(<Py_ssize_t>BATCH):
        gap = leading(tail - load(<floating*>(batch + a * c.stride) + j), c.d - j)
        square = total(multiply_add(gap, gap, sums[a]))
        bits |= <unsigned>(not ((limit < square) & (square < INFINITY))) << a
    return bits


cdef inline int32_t nearest_as(
    const Matrix* x, Py_ssize_t i, const Matrix* centers, floating _
) except -1 nogil:
    """Rule out centres in the type that they share with the row, if they do.

    The terms of a squared distance are positive, so its relative error is below (d + 3) 2^-24.
    """
    global resume
    cdef Matrix c = centers[0]
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), size = round_up(c.n, BATCH)
    cdef Py_ssize_t first = resume % size, _step, k, chosen = 0
    cdef char spare[VECTOR_BYTES]
    cdef Vector[floating] tail = load(<floating*>locate(x, i, (c.d - 1) & -lanes, spare))
    cdef bint alike = x.kind == c.kind and x.itemsize == sizeof(floating)
    alike &= c.stride >= c.d * c.itemsize
    cdef double square, best = INFINITY
    cdef floating limit = INFINITY
    cdef uint64_t todo
    resume = first + size - min(size, round_up(CACHED_BYTES // (c.stride + 1), BATCH))
    for _step in range(size // BATCH):
        if alike and c.data + (first + BATCH) * c.stride <= c.limit:
            todo = contenders(<floating*>(x.data + i * x.stride), tail, &c, first, limit)
        else:
            todo = first_bits(min(<Py_ssize_t>BATCH, c.n - first))
        while todo:
            k = first + lowest_bit(todo)
            todo &= todo - 1
            square = exact(x, i, centers, k)
            require_finite(square < INFINITY)
            if square < best or (square == best and k < chosen):
                best, chosen = square, k
                limit = <floating>(best * (1 + (c.d + 3) * 2.0 ** -22) + 1e-30)
        first = first + BATCH if first + BATCH < size else 0
    return chosen


cdef int32_t nearest(const Matrix* x, Py_ssize_t i, const Matrix* centers) except -1 nogil:
    """The nearest centre to row i."""
    if x.kind == FLOAT64:
        return nearest_as(x, i, centers, <double>0)
    return nearest_as(x, i, centers, <float>0)


def label_small(array, centers):
    """Labels for a small job on plain arrays, or None where the general path must take it."""
    cdef Matrix x, c
    cdef Py_ssize_t i
    if not (cnp.PyArray_CheckExact(array) and cnp.PyArray_CheckExact(centers)):
        return None
    if not (view_matrix(array, &x) and view_matrix(centers, &c)) or flushes_denormals():
        return None
    if x.n == 0 or c.n == 0 or not 0 < x.d == c.d <= MOST_BYTE_COLUMNS:
        return None
    if x.n > FEW_ROWS and x.n * (c.n + 16) * (c.d + 8) > SMALL_JOB:
        return None
    labels = empty(x.n, cnp.NPY_INT32)
    out = <int32_t*>address(labels)
    try:
        if x.n > FEW_ROWS:
            label(PackedCenters(Rows(array), centers, SINGLE), labels)
        elif c.n * c.d <= FEW_VALUES:
            for i in range(x.n):
                out[i] = nearest(&x, i, &c)
        else:
            with nogil:
                for i in range(x.n):
                    out[i] = nearest(&x, i, &c)
    except NotFinite:  # the general path says where
        return None
    return labels
