# The order of the centres, which numbers the clusters.
#
# Uses: core/memory, core/matrix

ctypedef pair[double, Py_ssize_t] Key
ctypedef pair[Py_ssize_t, Py_ssize_t] Run  # of keys that the columns so far leave tied

cdef enum:
    GRID_BITS = 30  # below the data's spread: far finer than a cluster, far coarser than rounding


cdef inline double coordinate(const Matrix* c, Py_ssize_t k, Py_ssize_t j) noexcept:
    cdef const char* row = c.data + k * c.stride
    cdef double value = (<float*>row)[j] if c.kind == FLOAT32 else (<double*>row)[j]
    return value if abs(value) < INFINITY else 0  # seeds may be unchecked, and NaN breaks a sort


cdef double first_range(const Matrix* c) noexcept:
    cdef double least = INFINITY, most = -INFINITY
    cdef Py_ssize_t k
    for k in range(c.n):
        least, most = min(least, coordinate(c, k, 0)), max(most, coordinate(c, k, 0))
    return most - least


def lexicographic(centers, double variance=-1):
    """The order of the centres by their columns, on a grid so that rounding decides nothing.

    Without the rows' `variance`, the spread of the centres' first column sets the grid.
    """
    cdef Matrix c = matrix_of(centers)
    cdef int exponent
    frexp(variance if variance >= 0 else first_range(&c) ** 2, &exponent)
    cdef double cell = ldexp(1, (exponent >> 1) - GRID_BITS)
    cdef Arena arena = Arena.__new__(Arena)
    cdef Key* keys = <Key*>arena.take(c.n * sizeof(Key))
    cdef vector[Run] tied, still_tied
    cdef Py_ssize_t j = 0, p, first
    order = empty(c.n, cnp.NPY_INTP)
    cdef Py_ssize_t* out = <Py_ssize_t*>address(order)
    for p in range(c.n):
        keys[p].second = p
    tied.push_back(Run(0, c.n))
    while j < c.d and not tied.empty():
        for run in tied:
            for p in range(run.first, run.second):
                keys[p].first = rint(coordinate(&c, keys[p].second, j) / cell)
            sort(keys + run.first, keys + run.second)
            first = run.first
            for p in range(first + 1, run.second + 1):
                if p == run.second or keys[p].first != keys[first].first:
                    if p - first > 1:
                        still_tied.push_back(Run(first, p))
                    first = p
        tied.swap(still_tied)
        still_tied.clear()
        j += 1
    for p in range(c.n):
        out[p] = keys[p].second
    return order
