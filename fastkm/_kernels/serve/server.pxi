# Serves rows from centres that were prepared once.
#
# Uses: core/memory, core/range, core/matrix, core/scaling, core/cost, core/rows, scan/packing,
# Uses: scan/packed, scan/tile, scan/labelling, serve/table, serve/direct, serve/search, serve/calls

cdef enum:
    CHUNK_ROWS = 480  # packed at once, which bounds the memory
    LANE_ROWS = 20  # up to which centres, and not rows, fill the lanes
    MANY_ROWS = 2048  # beyond which a precision and pivots are chosen for the rows at hand


@cython.final
cdef class Server:
    """The centres as `tiles`, and `packed` against themselves.

    A call returns None, unless it is given a plain array that the kernels read as it lies.
    """

    cdef Tiles tiles
    cdef PackedCenters packed
    cdef bint spherical
    cdef readonly Py_ssize_t close_calls  # other centres that the last search measured

    def __init__(self, Tiles tiles, PackedCenters packed, bint spherical):
        self.tiles, self.packed, self.spherical = tiles, packed, spherical

    def predict(self, array):
        """Labels, unless the rows are many, or one is not finite."""
        cdef Matrix x
        if not view_plain(array, &x, self.tiles.rows.data.x.d) or x.n > MANY_ROWS:
            return None
        labels = empty(x.n, cnp.NPY_INT32)
        try:
            if x.n > LANE_ROWS and not self.suits_slabs(x.n):
                self.label_rows(x, <int32_t*>address(labels))
            else:
                self.search_rows(x, 1, <int32_t*>address(labels), NULL, False)
        except NotFinite:
            return None
        return labels

    def search(self, array, Py_ssize_t n):
        """The distances and the indices of each row's n nearest."""
        cdef Matrix x
        cdef const Matrix* c = &self.tiles.rows.data.x
        if not view_plain(array, &x, c.d):
            return None
        cdef bint single = x.kind != FLOAT64 and c.kind != FLOAT64
        cdef Py_ssize_t start, calls = 0
        indices = empty_table(x.n, n, cnp.NPY_INT32)
        distances = empty_table(x.n, n, FLOAT32 if single else FLOAT64)
        for start from 0 <= start < x.n by CHUNK_ROWS:
            if start:
                PyErr_CheckSignals()
            calls += self.search_rows(
                part_of_rows(x, start, min(<Py_ssize_t>CHUNK_ROWS, x.n - start)), n,
                <int32_t*>address(indices) + start * n,
                <char*>address(distances) + start * n * (4 if single else 8), single,
            )
        self.close_calls = calls
        return distances, indices

    cdef bint suits_slabs(self, Py_ssize_t n) except -1:
        """Whether tiles of n rows would leave threads idle, or each read centres from afar."""
        cdef Py_ssize_t k = self.packed.s.centers.n
        if k < SLAB // 2:
            return False
        if k * self.packed.s.stride > CACHED_BYTES:
            return True
        return 2 * n <= TILE * self.packed.threads_for(n * row_cycles(&self.packed.s, k))

    cdef Py_ssize_t search_rows(
        self, Matrix x, Py_ssize_t n, int32_t* indices, char* distances, bint single
    ) except? -1:
        """Return the close calls."""
        cdef Search job = Search.__new__(Search)
        job.rows, job.block = self.tiles.rows, min(x.n, 2 * GROUP if x.n < 100 else 4 * GROUP)
        if x.n * job.rows.data.x.n * x.d > SMALL_JOB:  # the limits on threads may have changed
            job.rows.threads = 0
        job.take_rows(x, self.spherical)
        job.pack_rows(self.tiles.precision)
        job.tiles = self.tiles if job.s.precision == self.tiles.precision else None
        job.run(n)
        job.write(indices, distances, single)
        return job.exact_calls.load() - x.n * job.slabs * n

    cdef label_rows(self, Matrix x, int32_t* out):
        cdef Rows rows = Rows.__new__(Rows)
        cdef Scoring s = self.packed.s
        cdef Labelling job = Labelling.__new__(Labelling)
        rows.data, rows.hire, s.data = self.packed.rows.data, self.packed.rows.hire, &rows.data
        rows.data.x, job.rows, job.s, job.out = x, rows, &s, out
        if self.spherical:
            rows.data.x.factors = scaling_factors(&x, rows, <double*>rows.zeros(8 * padded(&x)))
        job.over_rows(0, row_cycles(&s, s.centers.n) + exact_cycles(&x), TILE)
