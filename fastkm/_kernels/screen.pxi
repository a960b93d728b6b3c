# Centres prepared for a fast estimate of each squared distance D, with a proven error.
#
# Let x and c be a row and a centre less the origin, d their length, and u the unit roundoff.
#
# Floats. D = |x|² + |c|² - 2 x·c. Let N = |x|² + |c|². The two norms are off by at most d u N.
# Rounding x and c and the running sum of d products adds (d + 12) u (|x| + |c|)² <= 2 (d + 12) u N.
# The exact formula is itself within (d/8 + 6) 2^-53 D of D, and D <= 2 N. All of that fits in
#     E = g N + tiny,  g = 3.25 (d + 16) u,
# where tiny covers products that underflow.
#
# A score is the estimate less E, without the terms in x alone. So with floor = (1 - g) |x|² - tiny,
#     floor + score <= D <= floor + score + 2 E,
# and only centres whose score is within 2 E of the lowest can be nearest.
#
# Bytes. The same holds for the coded vectors, whose integer dot product is exact. By the triangle
# inequality, the true distance is within r + s of theirs, where r and s are the residuals of x
# and c. For a centre within T of the row, |c| <= |x| + T, so s is at most
#     min(the largest s, the largest s / |c| times (|x| + T)),
# and a far-off centre with a large residual does not blur the rest.

cpdef enum:
    BYTES
    SINGLE
    DOUBLE

cdef enum:
    GROUP = 6  # centres scored at once: with a tile's vectors, they fill the registers
    MOST_BYTE_COLUMNS = 1 << 16  # keeps byte products in int32, and d u far below one

# Squared norms of centres up to which no product with a row of finite norm overflows.
cdef double LARGEST_SINGLE = 1e30
cdef double LARGEST_DOUBLE = 1e290

BYTE_SPEEDUP = BYTE_SPEED

cdef struct Center:
    double square
    double full_square  # before coding
    double bias  # (1 - g) |c|²
    float short_bias
    float step  # times -2
    float residual
    int32_t offset  # cancels ROW_OFFSET

cdef struct Scoring:
    const Data* data
    Matrix centers
    int precision
    double g
    double tiny
    float residual  # the largest of any centre
    float relative_residual
    Center* terms  # one more than there are centres: the last pads groups and never wins
    char* vectors  # -2 c, or the codes of c
    uint32_t* slots  # for sparse rows: see `transpose_centers`
    Py_ssize_t stride
    float* floats  # beside codes: c, zero-padded
    int32_t* everyone  # 0, 1, ..., K
    const uint8_t* codes  # NULL where rows are coded as they are read
    const Coding* codings
    bint rough  # see `settle_roughly`


cdef inline void prepare_floats(Scoring* s, Py_ssize_t k, floating* vector) noexcept nogil:
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), j
    s.terms[k].square = s.terms[k].full_square = centre_row(&s.centers, k, s.data, vector)
    for j from 0 <= j < s.centers.d by lanes:
        store(vector + j, load(vector + j) * broadcast(<floating>-2))


cdef inline void prepare_bytes(Scoring* s, Py_ssize_t k) noexcept nogil:
    cdef Center* c = s.terms + k
    cdef float* vector = s.floats + k * padded(&s.centers)
    cdef Coding coding
    c.full_square = centre_row(&s.centers, k, s.data, vector)
    if c.full_square <= LARGEST_SINGLE:
        c.offset = -ROW_OFFSET * <int32_t>encode(
            vector, s.centers.d, CENTER_LEVELS, 0, <uint8_t*>s.vectors + k * s.stride, &coding
        )
        c.square, c.step, c.residual = coding.square, -2 * coding.step, coding.residual


@cython.final
@cython.no_gc
cdef class Screen(Clusterwise):
    """Centres ready to be scored against `rows`, in at least the given precision."""

    cdef Scoring s
    cdef object owner
    cdef Codes codes
    cdef char* entries  # of the compact centres
    cdef const float* drifts  # while following: centres that have none are ready

    def __init__(self, Rows rows, centers, int precision, Codes codes=None, bint rough=False):
        self.owner, self.s.rough = centers, rough
        self.load(rows, matrix_of(centers), precision, codes)

    cdef load(self, Rows rows, Matrix centers, int precision, Codes codes):
        """For kernels, which keep the centres alive themselves."""
        cdef Scoring* s = &self.s
        self.rows, s.data, s.centers = rows, &rows.data, centers
        if s.centers.d != rows.data.x.d:
            raise ValueError("Rows and centres differ in width.")
        if s.centers.n * s.centers.stride <= FEW_BYTES:
            pad(&s.centers, self)
        self.read(codes)
        s.terms = <Center*>self.zeros((s.centers.n + 1) * sizeof(Center))
        s.everyone = <int32_t*>self.take((s.centers.n + 1) * sizeof(int32_t))
        if s.centers.d > MOST_BYTE_COLUMNS or s.data.x.starts != NULL:
            precision = DOUBLE
        if precision == DOUBLE or self.prepare(precision) > LARGEST_SINGLE:
            most = self.prepare(DOUBLE)
            require_finite(most < INFINITY)
            if most > LARGEST_DOUBLE:
                s.tiny = INFINITY  # leaves every centre to the exact formula
        self.set_terms()

    cpdef read(self, Codes codes):
        """Take the rows' bytes from `codes`, if there are any."""
        if codes is not None:
            self.codes, self.s.codes, self.s.codings = codes, codes.codes, codes.codings

    def follow(self, centers, Plan plan):
        """Prepare again only the centres that `plan` moves. If False, this screen is of no use."""
        cdef Scoring* s = &self.s
        if s.precision == DOUBLE or s.centers.n * s.centers.stride <= FEW_BYTES:
            return False
        self.owner, s.centers = centers, matrix_of(centers)
        self.drifts = plan.drifts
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
            c.bias = (1 - s.g) * c.square if k < s.centers.n else INFINITY
            c.short_bias = <float>c.bias
            if s.precision == BYTES:
                s.residual = max(s.residual, c.residual)
                if c.full_square > 1e-24:  # or the residual is within the margin that `blur` adds
                    s.relative_residual = max(
                        s.relative_residual, 1.02 * c.residual / sqrt(c.full_square)
                    )

    cdef double prepare(self, int precision) except -1:
        """Return the largest squared norm."""
        cdef Scoring* s = &self.s
        cdef Py_ssize_t n = s.centers.n, d = s.centers.d
        s.precision = precision
        s.g = 3.25 * (d + 16) * (2.0 ** -53 if precision == DOUBLE else 2.0 ** -24)
        s.tiny = 1e-300 if precision == DOUBLE else 1e-30
        if s.data.x.starts != NULL:
            s.stride = round_up(n, DOUBLE_LANES) * sizeof(double)
            s.vectors = <char*>self.take((d + 1) * s.stride)
            s.slots = <uint32_t*>self.take(d * (s.stride // VECTOR_BYTES) * sizeof(uint32_t))
            s.centers.compact = <Entries*>self.take(n * sizeof(Entries))
            self.entries = <char*>self.take(n * 16 * s.data.longest)
        else:
            s.stride = round_up(d * (1 if precision == BYTES else 4 * precision), VECTOR_BYTES)
            s.stride += LINE * (s.stride % 1024 == 0)  # or a group would share one cache set
            s.vectors = <char*>self.take((n + 1) * s.stride)
            memset(s.vectors + n * s.stride, 0, s.stride)
        if precision == BYTES:
            s.floats = <float*>self.take(n * padded(&s.centers) * sizeof(float))
        return self.prepare_centers()

    cdef double prepare_centers(self) except -1:
        cdef Scoring* s = &self.s
        cdef double most = 0
        cdef Py_ssize_t k
        self.over_clusters(s.centers.n)
        for k in range(s.centers.n):
            most = max(most, s.terms[k].full_square) if s.terms[k].full_square >= 0 else INFINITY
        return most

    cdef int work(self, int step, Py_ssize_t start, Py_ssize_t stop) except -1 nogil:
        cdef Scoring* s = &self.s
        cdef Py_ssize_t k
        for k in range(start, stop):
            if self.drifts != NULL and self.drifts[k] == 0:
                continue
            if s.data.x.starts != NULL:
                if k % DOUBLE_LANES == 0:
                    transpose_centers(s, k, self.entries + k * 16 * s.data.longest)
            elif s.precision == BYTES:
                prepare_bytes(s, k)
            elif s.precision == SINGLE:
                prepare_floats(s, k, <float*>(s.vectors + k * s.stride))
            else:
                prepare_floats(s, k, <double*>(s.vectors + k * s.stride))
        return 0

    @property
    def precision(self):
        return self.s.precision
