# The one formula that decides every label, for dense rows and for sparse ones.
#
# Uses: core/vectors, core/matrix, core/entries

cdef enum:
    PARTS = 8  # partial sums in the formula
    PART_VECTORS = PARTS // DOUBLE_LANES


cdef inline double formula(
    const Matrix* a, Py_ssize_t i, const Matrix* b, Py_ssize_t k
) noexcept nogil:
    cdef Vector[double] sums[PART_VECTORS]
    cdef Vector[double] gap
    cdef Py_ssize_t j = 0, part, half = PART_VECTORS // 2
    for part in range(<Py_ssize_t>PART_VECTORS):
        sums[part] = broadcast(<double>0)
    while j + PARTS <= a.d:
        for part in range(<Py_ssize_t>PART_VECTORS):
            gap = read_doubles(a, i, j) - read_doubles(b, k, j)
            if a.has_missing:
                gap = known(gap)
            sums[part] = sums[part] + gap * gap
            j += DOUBLE_LANES
    for part in range(<Py_ssize_t>PART_VECTORS):
        if j < a.d:
            gap = leading(read_doubles(a, i, j) - read_doubles(b, k, j), a.d - j)
            if a.has_missing:
                gap = known(gap)
            sums[part] = sums[part] + gap * gap
            j += DOUBLE_LANES
    while half:
        for part in range(half):
            sums[part] = sums[part] + sums[part + half]
        half //= 2
    return total(sums[0])


cdef double exact(const Matrix* a, Py_ssize_t i, const Matrix* b, Py_ssize_t k) noexcept nogil:
    """The squared distance that defines "nearest", the same to the bit in every build.

    Column j's squared difference, in float64, is added to partial sum j mod 8. The eight sums
    are folded by halves: ((0 + 4) + (2 + 6)) + ((1 + 5) + (3 + 7)).
    """
    cdef Matrix x, c
    if is_plain(a, i, FLOAT32) and is_plain(b, k, FLOAT32):
        x, c = as_plain(a, FLOAT32), as_plain(b, FLOAT32)
        return formula(&x, i, &c, k)
    if is_plain(a, i, FLOAT64) and is_plain(b, k, FLOAT64):
        x, c = as_plain(a, FLOAT64), as_plain(b, FLOAT64)
        return formula(&x, i, &c, k)
    if is_plain(a, i, FLOAT64) and is_plain(b, k, FLOAT32):
        x, c = as_plain(a, FLOAT64), as_plain(b, FLOAT32)
        return formula(&x, i, &c, k)
    return formula(a, i, b, k) if a.starts == NULL else sparse_exact(a, i, b, k)


cdef double sparse_formula(const Entries* x, const Entries* c, const int32_t* names) noexcept nogil:
    """The exact formula, less the columns where both are zero, which add nothing."""
    cdef double sums[PARTS]
    cdef Entries center = c[0]
    cdef Py_ssize_t p, q = 0, column
    cdef double gap
    memset(sums, 0, sizeof(sums))
    for p in range(x.count + 1):
        column = x.columns[p] if p < x.count else INT64_MAX
        while q < center.count and column_at(&center, q) < column:
            add_square(sums, names, column_at(&center, q), value_at(&center, q))
            q += 1
        if p < x.count:
            gap = value_at(x, p)
            if q < center.count and column_at(&center, q) == column:
                gap, q = gap - value_at(&center, q), q + 1
            add_square(sums, names, column, gap)
    for p in range(4):
        sums[p] += sums[p + 4]
    return (sums[0] + sums[2]) + (sums[1] + sums[3])


cdef inline Py_ssize_t column_at(const Entries* row, Py_ssize_t p) noexcept nogil:
    return p if row.columns == NULL else row.columns[p]


cdef inline void add_square(
    double* sums, const int32_t* names, Py_ssize_t column, double gap
) noexcept nogil:
    sums[(column if names == NULL else names[column]) & (PARTS - 1)] += gap * gap


cdef double sparse_exact(
    const Matrix* a, Py_ssize_t i, const Matrix* b, Py_ssize_t k
) noexcept nogil:
    cdef Entries x = entries_of(a, i), c = entries_of(b, k)
    return sparse_formula(&x, &c, a.names)
