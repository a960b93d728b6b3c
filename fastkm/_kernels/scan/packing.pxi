# Centres prepared for a fast estimate of each squared distance D, with a proven error.
#
# Let x and c be a row and a centre less the origin, d their length, and u the unit roundoff.
#
# Floats. D = |x|² + |c|² - 2 x·c. Let N = |x|² + |c|². In units of u N, the errors are at most:
#     4      from rounding x and c, since (|x| + |c|)² <= 2 N
#     d + 1  in the two norms
#     2 d    in the running sum, which stays within 2 N, and 1 in products that are not fused
#     5      in scaling the norms by 1 - g, and in adding up a cutoff.
# The exact formula is itself within (d/8 + 6) 2^-53 D of D, and D <= 2 N. All of that fits in
#     E = g N + tiny,  g = 3.25 (d + 5) u in float32, and 3.25 (d + 16) u in float64,
# where tiny covers products that underflow.
#
# A score is the estimate less E, without the terms in x alone. So with floor = (1 - g) |x|² - tiny,
#     floor + score <= D <= floor + score + 2 E,
# and only centres whose score is within 2 E of the lowest can be nearest.
#
# Missing values. With a mask m, D = |m x|² + (m x, m)·(-2 c, c²): a product of twice the length,
# with no |c|² in the score, and otherwise the same.
#
# Bytes. The same holds for the coded vectors, whose integer dot product is exact. By the triangle
# inequality, the true distance is within r + s of theirs, where r and s are the residuals of x
# and c. For a centre within T of the row, |c| <= |x| + T, so s is at most
#     min(the largest s, the largest s / |c| times (|x| + T)),
# and a far-off centre with a large residual does not blur the rest.
#
# Uses: core/vectors, core/matrix, core/cost, core/rows, scan/codes

cdef enum:
    GROUP = 6  # centres scored at once: with a tile's vectors, they fill the registers
    MOST_BYTE_COLUMNS = 1 << 16  # keeps byte products in int32, and d u far below one

cdef struct Center:
    double square
    double full_square  # before coding
    double bias  # (1 - g) |c|²
    float short_square
    float short_bias
    float step  # times -2
    float residual

cdef struct Scoring:
    const Data* data
    Matrix centers
    int precision
    Py_ssize_t depth  # columns in a product
    double g
    double tiny
    float residual  # the largest of any centre
    float relative_residual
    Center* terms  # one more than there are centres: the last pads groups and never wins
    char* vectors  # -2 c, or the padded codes of c and then each block's offset
    uint32_t* slots  # for sparse rows: see `transpose_centers`
    Py_ssize_t stride
    int32_t* everyone  # 0, 1, ..., K
    const uint8_t* codes  # NULL where rows are coded as they are read
    const Coding* codings
    bint approximate  # see `settle_approximately`


cdef inline double error_share(int precision, Py_ssize_t d) noexcept nogil:
    return 3.25 * ((d + 16) * 2.0 ** -53 if precision == DOUBLE else (d + 5) * 2.0 ** -24)


cdef inline double row_cycles(const Scoring* s, double k) noexcept nogil:
    return scoring_cost(s.precision, k, width_of(&s.data.x))


cdef inline void prepare_floats(Scoring* s, Py_ssize_t k, floating* vector) noexcept nogil:
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), j
    s.terms[k].square = s.terms[k].full_square = centre_row(&s.centers, k, s.data, vector)
    for j from 0 <= j < s.centers.d by lanes:
        store(vector + j, load(vector + j) * broadcast(<floating>-2))
    for j in range(s.depth - s.centers.d):
        vector[s.centers.d + j] = (vector[j] / 2) * (vector[j] / 2)


cdef void prepare_bytes(
    Scoring* s, Coder* coder, const Py_ssize_t* centers, Py_ssize_t n
) noexcept nogil:
    cdef Center* c
    cdef Py_ssize_t r
    for r in range(n):
        coder.codes[r] = <uint8_t*>s.vectors + centers[r] * s.stride
        coder.offsets[r] = <int32_t*>(coder.codes[r] + padded(&s.centers))
    encode(coder, &s.centers, centers, n, s.data, False)
    for r in range(n):
        c = s.terms + centers[r]
        c.full_square, c.square = coder.full_square[r], coder.square[r]
        c.step, c.residual = -2 * coder.step[r], coder.residual[r]


cdef void transpose_centers(Scoring* s, Py_ssize_t first, char* spare) noexcept nogil:
    """Write a vector's worth of centres, times -2, as [slot][centre]; note their norms.

    `slots` is [column][vector]. Most words are in few clusters, so all zero vectors share slot 0.
    """
    cdef Vector[double] block[FLOAT_LANES]
    cdef Vector[double] squares = broadcast(<double>0), zero = squares, gap
    cdef Py_ssize_t count = min(<Py_ssize_t>DOUBLE_LANES, s.centers.n - first), a, j, lane
    cdef Entries* compact = s.centers.compact + first
    cdef double column[DOUBLE_LANES]
    cdef char* out = s.vectors + first * sizeof(double)
    cdef uint32_t* slots = s.slots + first // DOUBLE_LANES
    cdef Py_ssize_t stride = s.stride, used = 0
    cdef Matrix centers = s.centers
    cdef uint64_t nonzero, short_enough = first_bits(count)
    store(<double*>out, zero)
    for a in range(count):  # a centre as sparse as a row keeps its entries too, for the formula
        compact[a] = Entries(spare, <int32_t*>(spare + 8 * s.data.longest), 0, 1, False)
        spare += 16 * s.data.longest
    for j from 0 <= j < centers.d by DOUBLE_LANES:
        for a in range(<Py_ssize_t>DOUBLE_LANES):
            block[a] = read_doubles(&centers, first + min(a, count - 1), j)
        transpose(<Vector[double]*>block)
        for lane in range(min(<Py_ssize_t>DOUBLE_LANES, centers.d - j)):
            gap = block[lane] - broadcast(<double>s.data.origin[j + lane])
            squares = squares + gap * gap
            nonzero = less_bits(zero, gap) | less_bits(gap, zero)
            store(<double*>(out + (used + 1) * stride), gap * broadcast(<double>-2))
            used += nonzero != 0
            slots[(j + lane) * (stride // VECTOR_BYTES)] = used * (nonzero != 0)
            nonzero = short_enough & (less_bits(zero, block[lane]) | less_bits(block[lane], zero))
            store(<double*>column, block[lane])
            while nonzero:
                a = lowest_bit(nonzero)
                nonzero &= nonzero - 1
                if compact[a].count == s.data.longest:
                    compact[a].columns = NULL
                    short_enough &= ~(<uint64_t>1 << a)
                else:
                    (<double*>compact[a].values)[compact[a].count] = column[a]
                    (<int32_t*>compact[a].columns)[compact[a].count] = j + lane
                    compact[a].count += 1
    store(<double*>column, squares)
    for a in range(count):
        s.terms[first + a].square = s.terms[first + a].full_square = column[a]
