# Centres prepared for a fast estimate of each squared distance D, with a proven error.
#
# Let x and c be a row and a centre less the origin, d their length, and u the unit roundoff.
#
# Floats. D = |x|² + |c|² - 2 x·c. Rounding x and c, the three sums of d terms and the few
# operations around them is off by at most (d + 12) u (|x| + |c|)² <= 2 (d + 12) u (|x|² + |c|²).
# The exact formula is itself within (d/8 + 6) 2^-53 D of D. With g = 2.5 (d + 16) u, both fit in
#     E = g (|x|² + |c|²) + tiny,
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
    SMALL_GROUP = 2  # for the centres that are left over
    MOST_BYTE_COLUMNS = 1 << 16  # keeps byte products in int32, and d u far below one

# Squared norms of centres up to which no product with a row of finite norm overflows.
cdef double LARGEST_SINGLE = 1e30
cdef double LARGEST_DOUBLE = 1e290

BYTE_SPEEDUP = BYTE_SPEED

cdef struct Center:
    double square
    double bias  # (1 - g) |c|²
    float short_bias
    float step  # times -2
    float residual
    float full_square  # before coding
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
    Py_ssize_t stride
    float* floats  # beside codes: c, zero-padded
    int32_t* everyone  # 0, 1, ..., K
    const uint8_t* codes  # NULL where rows are coded as they are read
    const Coding* codings


cdef double prepare_floats(Scoring* s, floating _) noexcept nogil:
    """Return the largest squared norm."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), k, j
    cdef floating* vector
    cdef double most = 0
    for k in range(s.centers.n):
        vector = <floating*>(s.vectors + k * s.stride)
        s.terms[k].square = centre_row(&s.centers, k, s.data, vector)
        for j from 0 <= j < s.centers.d by lanes:
            store(vector + j, load(vector + j) * broadcast(<floating>-2))
        most = max(most, s.terms[k].square) if s.terms[k].square < INFINITY else INFINITY
    return most


cdef double prepare_bytes(Scoring* s) noexcept nogil:
    """Return the largest squared norm."""
    cdef Py_ssize_t k
    cdef Coding coding
    cdef Center* c
    cdef float* vector
    cdef double square, most = 0
    for k in range(s.centers.n):
        c = s.terms + k
        vector = s.floats + k * padded(&s.centers)
        square = c.full_square = centre_row(&s.centers, k, s.data, vector)
        if not square <= LARGEST_SINGLE:
            return INFINITY
        c.offset = -ROW_OFFSET * <int32_t>encode(
            vector, s.centers.d, CENTER_LEVELS, 0, <uint8_t*>s.vectors + k * s.stride, &coding
        )
        c.square, c.step, c.residual = coding.square, -2 * coding.step, coding.residual
        s.residual = max(s.residual, c.residual)
        if square > 1e-24:  # below this, the residual is within the margin that `blur` adds
            s.relative_residual = max(s.relative_residual, 1.02 * c.residual / sqrt(square))
        most = max(most, square)
    return most


@cython.final
cdef class Screen(Arena):
    """Centres ready to be scored against `rows`, in at least the given precision."""

    cdef Scoring s
    cdef tuple owners

    def __init__(self, Rows rows, centers, int precision, Codes codes=None):
        cdef Scoring* s = &self.s
        cdef Py_ssize_t k
        self.owners = rows, centers, codes
        s.data, s.centers = &rows.data, matrix_of(centers)
        if s.centers.d != rows.data.x.d:
            raise ValueError("Rows and centres differ in width.")
        if codes is not None:
            s.codes, s.codings = codes.codes, codes.codings
        s.terms = <Center*>self.zeros((s.centers.n + 1) * sizeof(Center))
        s.everyone = <int32_t*>self.take((s.centers.n + 1) * sizeof(int32_t))
        if s.centers.d > MOST_BYTE_COLUMNS or self.prepare(precision) > LARGEST_SINGLE:
            most = self.prepare(DOUBLE)
            require_finite(most < INFINITY)
            if most > LARGEST_DOUBLE:
                s.tiny = INFINITY  # leaves every centre to the exact formula
        for k in range(s.centers.n + 1):
            s.everyone[k] = k
            s.terms[k].bias = (1 - s.g) * s.terms[k].square if k < s.centers.n else INFINITY
            s.terms[k].short_bias = <float>s.terms[k].bias

    cdef double prepare(self, int precision) except -1:
        cdef Scoring* s = &self.s
        cdef Py_ssize_t d = s.centers.d
        s.precision = precision
        s.g = 2.5 * (d + 16) * (2.0 ** -53 if precision == DOUBLE else 2.0 ** -24)
        s.tiny = 1e-300 if precision == DOUBLE else 1e-30
        s.stride = round_up(d, 4) * (1 if precision == BYTES else 4 if precision == SINGLE else 8)
        if s.stride % 1024 == 0:
            s.stride += LINE  # or a group's centres would compete for one cache set
        s.vectors = <char*>self.take((s.centers.n + 1) * s.stride)
        memset(s.vectors + s.centers.n * s.stride, 0, s.stride)
        if precision == BYTES:
            s.floats = <float*>self.take(s.centers.n * padded(&s.centers) * sizeof(float))
            return prepare_bytes(s)
        return prepare_floats(s, <float>0) if precision == SINGLE else prepare_floats(s, <double>0)

    @property
    def precision(self):
        return self.s.precision
