# A small table laid out for trials, and its rows' nearest centres in 16-bit integers.
#
# Rows and centres are rounded to whole numbers, with norms below 2^14. A product then takes two
# columns a step, and the score |c|² - 2 x·c fits 32 bits, the lowest of which name the centre.
# Rounding adds about d / 6 to a squared distance, and the name takes up to 32 from it.
#
# Uses: scan/codes, scan/tile

cdef enum:
    TRIAL_GROUP = 4  # centres measured at once
    NAMES = 32  # the most centres
    LONGEST = (1 << 14) - 1

cdef struct Lanes:  # rows less the origin, scaled to fit LONGEST; those past n weigh nothing
    Py_ssize_t n, d, k, width, size
    float* tiles  # [tile][column][row]
    float* rows  # [row][column], padded to `width`
    float* weights
    Py_ssize_t half  # pairs of columns: column j goes with j + half
    int32_t* pairs  # [tile][pair][row]
    float* norms  # squared, of the rounded rows

cdef struct Rounded:  # centres
    int32_t* pairs  # of -2 c, as [centre][pair], padded to `width`
    int32_t norms[NAMES]


cdef void round_rows(const Lanes* x, Py_ssize_t i) noexcept nogil:
    """A vector of them, which lie in their tile."""
    cdef const float* columns = x.tiles + (i - i % TILE) * x.d + i % TILE
    cdef int32_t* out = x.pairs + (i - i % TILE) * x.half + i % TILE
    cdef Vector[float] rounder = broadcast(ROUNDER), norm = broadcast(<float>0), a, b
    cdef Py_ssize_t j
    for j in range(x.half):
        a = load(<float*>columns + j * TILE) + rounder
        b = load(<float*>columns + (j + x.half) * TILE) + rounder if j + x.half < x.d else rounder
        store(out + j * TILE, pair_shorts(a, b))
        a, b = a - rounder, b - rounder
        norm = multiply_add(a, a, multiply_add(b, b, norm))
    store(x.norms + i, norm)


cdef inline Vector[float] whole(const float* values) noexcept nogil:
    return (load(<float*>values) + broadcast(ROUNDER)) - broadcast(ROUNDER)


cdef inline bint round_centers(const Lanes* x, const float* centers, Rounded* out) noexcept nogil:
    """Return False where one has overshot so far that it does not fit."""
    cdef Vector[float] rounder = broadcast(ROUNDER), factor = broadcast(<float>-2), a, b, squares
    cdef Py_ssize_t k, j
    cdef float norm
    for k in range(x.k):
        squares = broadcast(<float>0)
        for j from 0 <= j < x.d by FLOAT_LANES:
            squares = multiply_add(whole(centers + j), whole(centers + j), squares)
        norm = total(squares)
        if not norm < LONGEST * LONGEST:
            return False
        for j from 0 <= j < x.half by FLOAT_LANES:
            a = multiply_add(whole(centers + j), factor, rounder)
            b = multiply_add(whole(centers + j + x.half), factor, rounder)
            store(out.pairs + k * x.width + j, pair_shorts(a, b))
        out.norms[k], centers = <int32_t>norm + NAMES // 2, centers + x.width
    return True


cdef inline void rank_rounded(
    const Lanes* x, const Rounded* centers, Py_ssize_t first, Py_ssize_t k, Py_ssize_t count,
    Vector[int32_t]* best,
) noexcept nogil:
    cdef Vector[int32_t] sums[TRIAL_GROUP][TILE_VECTORS]
    cdef Vector[int32_t] values[TILE_VECTORS]
    cdef Vector[int32_t] center
    cdef int32_t* pairs = x.pairs + first * x.half
    cdef Py_ssize_t a, v, j
    for a in range(count):
        for v in range(<Py_ssize_t>TILE_VECTORS):
            sums[a][v] = broadcast(<int32_t>centers.norms[k + a])
    for j in range(max(x.half, 1)):  # which spares the compiler a way around the loop
        for v in range(<Py_ssize_t>TILE_VECTORS):
            values[v] = load(pairs + j * TILE + v * FLOAT_LANES)
        for a in range(count):
            center = broadcast(<int32_t>centers.pairs[(k + a) * x.width + j])
            for v in range(<Py_ssize_t>TILE_VECTORS):
                sums[a][v] = dot_shorts(sums[a][v], values[v], center)
    for a in range(count):
        center = broadcast(<int32_t>(k + a))
        for v in range(<Py_ssize_t>TILE_VECTORS):
            best[v] = minimum(best[v], masked(sums[a][v], -NAMES) | center)


cdef inline void nearest_rounded(
    const Lanes* x, const Rounded* centers, Py_ssize_t first, Vector[float]* squares,
    Vector[float]* where,
) noexcept nogil:
    """For a tile's rows."""
    cdef Vector[int32_t] best[TILE_VECTORS]
    cdef Py_ssize_t v, k = 0
    for v in range(<Py_ssize_t>TILE_VECTORS):
        best[v] = broadcast(<int32_t>0x7FFFFFFF)
    while k + TRIAL_GROUP <= x.k:
        rank_rounded(x, centers, first, k, TRIAL_GROUP, best)
        k += TRIAL_GROUP
    if x.k - k == 3:  # constant sizes, so that each is compiled on its own
        rank_rounded(x, centers, first, k, 3, best)
    elif x.k - k == 2:
        rank_rounded(x, centers, first, k, 2, best)
    elif x.k - k == 1:
        rank_rounded(x, centers, first, k, 1, best)
    for v in range(<Py_ssize_t>TILE_VECTORS):
        where[v] = to_floats(masked(best[v], NAMES - 1))
        squares[v] = to_floats(best[v]) - where[v] + load(x.norms + first + v * FLOAT_LANES)
        squares[v] = maximum(squares[v], broadcast(<float>0))
