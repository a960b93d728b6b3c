# Passes that only read rows: copying some of them, and measuring their lengths.
#
# Uses: core/memory, core/matrix, core/formula, core/cost, core/rows, core/tasks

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


def inverse_norms(array, factors, Py_ssize_t start, Py_ssize_t stop):
    """Write one over each row's length, or zero for a zero row."""
    cdef Matrix x = matrix_of(array), scaled = x
    zeros = np.zeros((1, x.d + 2 * PADDING), np.float32 if x.kind == FLOAT32 else np.float64)
    cdef Matrix origin = matrix_of(zeros)
    cdef double* out = <double*>address(factors)
    cdef double square
    cdef Py_ssize_t i
    cdef Entries nothing = Entries(NULL, <int32_t*>out, 0, 1, False)
    origin.d, origin.compact, scaled.factors = x.d, &nothing, out
    with nogil:
        for i in range(start, stop):
            out[i], square = 1, exact(&x, i, &origin, 0)
            if not 1e-280 < square < INFINITY:  # measure again, within float64's range
                out[i] = 2.0 ** (600 if square < 1 else -600)
                square = exact(&scaled, i, &origin, 0)
            out[i] = 0 if square == 0 else out[i] / sqrt(square)
