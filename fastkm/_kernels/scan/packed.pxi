# Centres packed for scoring, and packed again as they move.
#
# Uses: core/memory, core/range, core/matrix, core/cost, core/rows, core/tasks, scan/codes,
# Uses: scan/packing

@cython.final
@cython.no_gc
cdef class PackedCenters(Divisible):
    """Centres ready to be scored against `rows`, in at least the given precision."""

    cdef Scoring s
    cdef object owner
    cdef Codes codes
    cdef char* entries  # of the compact centres
    cdef const float* drifts  # while following: centres that have none are ready

    def __init__(self, Rows rows, centers, int precision, Codes codes=None, bint approximate=False):
        self.owner, self.s.approximate = centers, approximate
        self.load(rows, matrix_of(centers), precision, codes)

    cdef load(self, Rows rows, Matrix centers, int precision, Codes codes):
        """For kernels, which keep the centres alive themselves."""
        cdef Scoring* s = &self.s
        self.rows, s.data, s.centers = rows, &rows.data, centers
        if s.centers.d != rows.data.x.d:
            raise ValueError("Rows and centres differ in width.")
        if s.centers.n * s.centers.stride <= FEW_BYTES:
            pad(&s.centers, self)
        if codes is not None:
            self.codes, s.codes, s.codings = codes, codes.codes, codes.codings
        s.terms = <Center*>self.zeros((s.centers.n + 1) * sizeof(Center))
        s.everyone = <int32_t*>self.take((s.centers.n + 1) * sizeof(int32_t))
        s.depth = s.centers.d << s.data.x.has_missing
        precision = max(precision, <int>SINGLE) if s.data.x.has_missing else precision
        if s.depth > MOST_BYTE_COLUMNS or s.data.x.starts != NULL:
            precision = DOUBLE
        if precision == DOUBLE or self.prepare(precision) > LARGEST_SINGLE:
            most = self.prepare(DOUBLE)
            require_finite(most < INFINITY)
            if most > LARGEST_DOUBLE:
                s.tiny = INFINITY  # leaves every centre to the exact formula
        self.set_terms()

    cdef bint follow(self, centers, const float* drifts) except -1:
        """Pack again only the centres that have drifted. If False, these are of no more use."""
        cdef Scoring* s = &self.s
        if s.precision == DOUBLE or s.centers.n * s.centers.stride <= FEW_BYTES:
            return False
        self.owner, s.centers = centers, matrix_of(centers)
        self.drifts = drifts
        if self.prepare_centers() > LARGEST_SINGLE:
            return False
        self.set_terms()
        return True

    cdef void set_terms(self) noexcept:
        cdef Scoring* s = &self.s
        cdef Center* c
        cdef Py_ssize_t k
        s.residual = s.relative_residual = 0
        for k in range(s.centers.n + 1):
            c, s.everyone[k] = s.terms + k, k
            c.bias = ((not s.data.x.has_missing) - s.g) * c.square if k < s.centers.n else INFINITY
            c.short_square, c.short_bias = <float>c.square, <float>c.bias
            if s.precision == BYTES:
                s.residual = max(s.residual, c.residual)
                if c.full_square > 1e-24:  # or the residual is within the margin that `blur` adds
                    s.relative_residual = max(
                        s.relative_residual, 1.02 * c.residual / sqrt(c.full_square)
                    )

    cdef double prepare(self, int precision) except -1:
        """Return the largest squared norm."""
        cdef Scoring* s = &self.s
        cdef Py_ssize_t n = s.centers.n, d = s.depth
        s.precision = precision
        s.g = error_share(precision, d)
        s.tiny = 1e-300 if precision == DOUBLE else 1e-30
        if s.data.x.starts != NULL:
            s.stride = round_up(n, DOUBLE_LANES) * sizeof(double)
            s.vectors = <char*>self.take((d + 1) * s.stride)
            s.slots = <uint32_t*>self.take(d * (s.stride // VECTOR_BYTES) * sizeof(uint32_t))
            s.centers.compact = <Entries*>self.take(n * sizeof(Entries))
            self.entries = <char*>self.take(n * 16 * s.data.longest)
        else:
            if precision == BYTES:
                s.stride = padded(&s.centers) + code_blocks(&s.centers) * sizeof(int32_t)
            else:
                s.stride = round_up(4 * precision * d, VECTOR_BYTES)
            s.stride += LINE * (s.stride % 1024 == 0)  # or a group would share one cache set
            s.vectors = <char*>self.take((n + 1) * s.stride)
            memset(s.vectors + n * s.stride, 0, s.stride)
        return self.prepare_centers()

    cdef double prepare_centers(self) except -1:
        cdef Scoring* s = &self.s
        cdef double most = 0
        cdef Py_ssize_t k
        self.over_clusters(s.centers.n, 0, 2 if s.precision == BYTES else 1)
        for k in range(s.centers.n):
            most = max(most, s.terms[k].full_square) if s.terms[k].full_square >= 0 else INFINITY
        return most

    cdef int work(
        self, int step, Scratch* scratch, Py_ssize_t start, Py_ssize_t stop
    ) except -1 nogil:
        cdef Scoring* s = &self.s
        cdef Py_ssize_t waiting[FLOAT_LANES]
        cdef Py_ssize_t k, n = 0
        cdef Coder coder
        if s.precision == BYTES:
            prepare_coder(&coder, scratch, &s.centers)
        for k in range(start, stop):
            if self.drifts != NULL and self.drifts[k] == 0:
                continue
            if s.data.x.starts != NULL:
                if k % DOUBLE_LANES == 0:
                    transpose_centers(s, k, self.entries + k * 16 * s.data.longest)
            elif s.precision == BYTES:
                waiting[n], n = k, (n + 1) % FLOAT_LANES
                if n == 0:
                    prepare_bytes(s, &coder, waiting, FLOAT_LANES)
            elif s.precision == SINGLE:
                prepare_floats(s, k, <float*>(s.vectors + k * s.stride))
            else:
                prepare_floats(s, k, <double*>(s.vectors + k * s.stride))
        if n:
            prepare_bytes(s, &coder, waiting, n)
        return 0

    @property
    def precision(self):
        return self.s.precision
