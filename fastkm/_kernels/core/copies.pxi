# Copies of some rows.
#
# Uses: core/memory, core/matrix, core/cost, core/rows, core/tasks

@cython.final
@cython.no_gc
cdef class Gathered(Divisible):
    """Copies the rows `indices` into `array`."""

    cdef const Py_ssize_t* indices
    cdef char* out

    def __init__(self, Rows rows, indices, array):
        self.rows, self.out = rows, <char*>address(array)
        self.indices = <Py_ssize_t*>address(indices)
        self.share(0, len(indices), len(indices) * 2 * exact_cycles(&rows.data.x))

    cdef int work(
        self, int step, Scratch* scratch, Py_ssize_t start, Py_ssize_t stop
    ) except -1 nogil:
        cdef const Matrix* x = &self.rows.data.x
        cdef Py_ssize_t p, size = x.d * x.itemsize, ahead = rows_ahead(x)
        for p in range(start, stop):
            prefetch_row(x, self.indices[min(p + ahead, stop - 1)])
            memcpy(self.out + p * size, x.data + self.indices[p] * x.stride, size)
        return 0
