# A row's stored values, and the columns in use.
#
# Uses: core/memory, core/matrix

ctypedef fused Word:
    uint32_t
    uint64_t

cdef enum:
    MARKED_COLUMNS = 2048  # at once, in the nearest cache

cdef struct Point:  # to take from sparse rows: its dense values, and the columns of those not zero
    const double* values
    const int32_t* columns
    Py_ssize_t count


cdef inline double value_at(const Entries* row, Py_ssize_t p) noexcept nogil:
    return row.factor * ((<float*>row.values)[p] if row.single else (<double*>row.values)[p])


cdef inline Entries entries_of(const Matrix* m, Py_ssize_t i) noexcept nogil:
    cdef Entries row
    if m.compact != NULL and m.compact[i].columns != NULL:
        return m.compact[i]
    row.single, row.factor = m.kind == FLOAT32, 1 if m.factors == NULL else m.factors[i]
    if m.starts == NULL:
        row.values, row.count = m.data + i * m.stride, m.d
        row.columns = NULL
    else:
        row.values, row.count = m.data + m.starts[i] * m.itemsize, m.starts[i + 1] - m.starts[i]
        row.columns = m.columns + m.starts[i]
    return row


cdef inline double gap_at(
    const Entries* row, const Point* point, Py_ssize_t p, Py_ssize_t* column
) noexcept nogil:
    """Term p of the row less the point: first the row's columns, then those that it lacks."""
    if p < row.count:
        column[0] = row.columns[p]
        return value_at(row, p) - point.values[column[0]] if point.count else value_at(row, p)
    column[0] = point.columns[p - row.count]
    if binary_search(row.columns, row.columns + row.count, <int32_t>column[0]):
        return 0
    return -point.values[column[0]]


cdef double add_entries(
    double* sums, const Matrix* m, Py_ssize_t i, Point anchor, double weight
) noexcept nogil:
    """Add row i less the anchor, times `weight`, to dense sums; return its squared norm."""
    cdef Entries x = entries_of(m, i)
    cdef double square = 0, value
    cdef Py_ssize_t p, j = 0
    for p in range(x.count + anchor.count):
        value = gap_at(&x, &anchor, p, &j)
        sums[j] += weight * value
        square += value * value
    return square


def mark_nonzero(centers, marks, Py_ssize_t start, Py_ssize_t stop):
    """Mark the columns of a range in which any float32 or float64 centre is not zero."""
    cdef Matrix c = matrix_of(centers)
    cdef uint8_t* used = <uint8_t*>address(marks)
    cdef uint64_t words[MARKED_COLUMNS]
    with nogil:
        while start < stop:
            if c.itemsize == 8:
                mark_words(&c, <uint64_t*>words, used, start, stop)
            else:
                mark_words(&c, <uint32_t*>words, used, start, stop)
            start += MARKED_COLUMNS


cdef inline void mark_words(
    const Matrix* c, Word* words, uint8_t* used, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """On bits, in loops without branches, which the compiler turns into vectors."""
    cdef Py_ssize_t j, k, count = min(stop - start, <Py_ssize_t>MARKED_COLUMNS)
    cdef const Word* values
    memset(words, 0, count * sizeof(Word))
    for k in range(c.n):
        values = <Word*>(c.data + k * c.stride) + start
        for j in range(count):
            words[j] |= values[j]
    for j in range(count):
        used[start + j] |= words[j] != 0


def columns_ascend(columns, starts, Py_ssize_t width, Py_ssize_t start, Py_ssize_t stop):
    """Whether a range of CSR rows, with int32 indices, lies in bounds and in strict order."""
    cdef const int32_t* column = <int32_t*>address(columns)
    cdef const int32_t* first = <int32_t*>address(starts)
    cdef Py_ssize_t size = len(columns), i = start, p, faults = 0
    with nogil:
        while i < stop and 0 <= first[i] <= first[i + 1] <= size and not faults:
            if first[i] < first[i + 1]:
                faults = column[first[i]] < 0 or column[first[i + 1] - 1] >= width
            for p in range(first[i] + 1, first[i + 1]):
                faults += column[p - 1] >= column[p]
            i += 1
    return i == stop and not faults
