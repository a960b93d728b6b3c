# Calls that serve a few rows at once from centres as they lie.
#
# Uses: core/memory, core/range, core/matrix, core/formula, core/cost, core/rows, scan/packing,
# Uses: scan/packed, scan/labelling, serve/search

cdef enum:
    DIRECT_ROWS = 20  # up to which centres that are not prepared are not gathered either
    FEW_ROWS = 64  # up to which they are not packed
    FEW_VALUES = 1728  # in the centres, up to which the formula alone is quickest for one row
    COPYING_ROWS = 6  # that copying the centres counts for beside it
    SMALL_JOB = 1 << 22  # too little to repay a choice of precision

cdef extern from "cpu.hpp":
    bint flushes_denormals()


cdef bint view_plain(array, Matrix* x, Py_ssize_t d) noexcept:
    if not cnp.PyArray_CheckExact(array) or flushes_denormals():
        return False
    return view_matrix(array, x) and x.n > 0 and x.d == d


cdef inline int label_by_formula(Matrix x, Matrix c, Py_ssize_t d, int32_t* out) except -1 nogil:
    """On copies in float64, padded to `d` with zeros, which change no bit."""
    cdef double values[2 * FEW_VALUES]
    cdef Matrix copy = as_plain(&c, FLOAT64)  # the centres, and then a row
    cdef Py_ssize_t i, k, label
    cdef double square, best
    cdef bint finite = True
    copy.data, copy.d, copy.stride = <char*>values, d, d * sizeof(double)
    memset(values, 0, (c.n + 1) * copy.stride)
    for k in range(c.n):
        copy_padded(&c, k, values + k * d, c.d)
    for i in range(x.n):
        best, label = INFINITY, 0
        copy_padded(&x, i, values + c.n * d, x.d)
        for k in range(c.n):
            square = formula(&copy, c.n, &copy, k)
            finite &= square < INFINITY
            label ^= (label ^ k) & -<Py_ssize_t>(square < best)  # without a branch
            best = min(best, square)
        out[i] = label
    return require_finite(finite)


cdef bint label_as_they_lie(Matrix x, Matrix c, bint spherical, hire, int32_t* out) except -1:
    """Return False where a general pass would be quicker."""
    cdef Py_ssize_t d = round_up(c.d, PARTS), most = (1 + COPYING_ROWS) * FEW_VALUES
    if (x.n + COPYING_ROWS) * c.n * (d + PARTS) <= most and not spherical:
        if d == PARTS:  # a constant size, so that the row stays in registers
            label_by_formula(x, c, PARTS, out)
        else:
            label_by_formula(x, c, d, out)
        return True
    if x.n > DIRECT_ROWS and (x.n > FEW_ROWS or (8 * x.n > c.n and not spherical)):
        return False
    cdef Search job = new_search(x, c, spherical, hire)
    if x.n > DIRECT_ROWS:
        job.rows.find_origin(np.zeros(c.d) if spherical else None)
        job.pack_rows(precision_once(x.n, c.n, c.d))
    try:
        write_labels(job, out)
    except TooCoarse:
        job.pack_rows(SINGLE)
        write_labels(job, out)
    return True


cdef Search new_search(Matrix x, Matrix c, bint spherical, hire):
    cdef Search job = Search.__new__(Search)
    job.rows, job.block, job.spherical = Rows.__new__(Rows), x.n, spherical
    job.rows.data.x, job.rows.hire = c, hire
    job.take_rows(x, spherical)
    return job


cdef write_labels(Search job, int32_t* out):
    job.run(1)
    job.write(out, NULL, False)


cdef PackedCenters packed_once(Matrix x, Matrix c, hire):
    """Without the constructors, whose calls would show in the smallest jobs."""
    cdef Rows rows = Rows.__new__(Rows)
    cdef PackedCenters packed = PackedCenters.__new__(PackedCenters)
    rows.data.x, rows.hire = x, hire
    rows.find_origin()
    packed.load(rows, c, precision_once(x.n, c.n, c.d), None)
    return packed


cdef bint view_centers(centers, Matrix* c) noexcept:
    if not (cnp.PyArray_CheckExact(centers) and view_matrix(centers, c)):
        return False
    return c.kind in (FLOAT32, FLOAT64) and c.n > 0 and 0 < c.d <= MOST_BYTE_COLUMNS


def label_small(array, centers, bint spherical, hire):
    """Labels for a small job on plain arrays, or None where the general path must take it.

    Nothing is kept that an edit of the centres could leave stale.
    """
    cdef Matrix x, c
    if not (view_centers(centers, &c) and view_plain(array, &x, c.d)):
        return None
    cdef bint is_small = not spherical and x.n * (c.n + 16) * (c.d + 8) <= SMALL_JOB
    if x.n > FEW_ROWS and not is_small:
        return None
    labels = empty(x.n, cnp.NPY_INT32)
    try:
        if label_as_they_lie(x, c, spherical, hire, <int32_t*>address(labels)):
            return labels
        if is_small:
            label(packed_once(x, c, hire), labels)
            return labels
    except (NotFinite, NotNormalised):  # the general path says where, or scales them
        return None


cdef bint is_stack(array) noexcept:
    if not cnp.PyArray_CheckExact(array):
        return False
    return cnp.PyArray_NDIM(array) == 3 and cnp.PyArray_ISALIGNED(array)


def label_small_stack(tables, centers, Py_ssize_t count, bint spherical, hire):
    """The same for a few rows of `count` tables in a 3-D array, each against its own centres."""
    cdef Matrix x, c
    cdef Py_ssize_t i
    if not (is_stack(tables) and is_stack(centers) and len(tables) == len(centers) == count):
        return None
    if not (view_centers(centers[0], &c) and view_plain(tables[0], &x, c.d)) or x.n > FEW_ROWS:
        return None
    cdef Py_ssize_t step = cnp.PyArray_STRIDE(tables, 0)
    cdef Py_ssize_t center_step = cnp.PyArray_STRIDE(centers, 0)
    x.limit += (count - 1) * max(step, 0)
    c.limit += (count - 1) * max(center_step, 0)
    labels = empty_table(count, x.n, cnp.NPY_INT32)
    cdef int32_t* out = <int32_t*>address(labels)
    cdef Search job
    try:
        for i in range(count if spherical else 1):  # scaled rows are a copy of one table's
            job = new_search(shifted(x, i * step), shifted(c, i * center_step), spherical, hire)
            job.more, job.step, job.center_step = (count - 1) * (not spherical), step, center_step
            write_labels(job, out + i * x.n)
    except (NotFinite, NotNormalised):
        return None
    return labels
