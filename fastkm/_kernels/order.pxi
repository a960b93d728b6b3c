# The order of the centres, which numbers the clusters.

ctypedef pair[double, Py_ssize_t] Key
ctypedef pair[Py_ssize_t, Py_ssize_t] Run  # of keys that the columns so far leave tied


def lexicographic(centers, double cell):
    """The order of the centres by their columns, rounded to multiples of `cell`, a power of two."""
    cdef Matrix c = matrix_of(centers)
    cdef Arena arena = Arena()
    cdef Key* keys = <Key*>arena.take(c.n * sizeof(Key))
    cdef vector[Run] tied, still_tied
    cdef Py_ssize_t j = 0, p, first
    cdef double values[DOUBLE_LANES]
    order = empty(c.n, intp)
    cdef Py_ssize_t* out = <Py_ssize_t*>address(order)
    for p in range(c.n):
        keys[p].second = p
    tied.push_back(Run(0, c.n))
    while j < c.d and not tied.empty():
        for run in tied:
            for p in range(run.first, run.second):
                store(<double*>values, read_doubles(&c, keys[p].second, j))
                keys[p].first = rint(values[0] / cell)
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
