# A small table laid out for trials, and its rows' nearest centres in 16-bit integers.
#
# Rows are rounded to multiples of 4 and centres to multiples of 8, with norms below 2^15. A product
# then takes two columns a step. The score |c|² / 2 - x·c fits 32 bits and is a multiple of 32, so
# its lowest bits can name the centre. Rounding adds about (4² + 8²) d / 12 to a squared distance.
#
# Uses: scan/codes, scan/tile

cdef enum:
    TRIAL_GROUP = 4  # centres measured at once
    NAMES = 32  # the most centres
    LONGEST = (1 << 15) - 1
    ROW_STEP = 4
    CENTER_STEP = NAMES // ROW_STEP

cdef struct Lanes:  # rows less the origin, scaled to fit LONGEST; those past n weigh nothing
    Py_ssize_t n, d, k, width, size
    float* tiles  # [tile][column][row]
    float* rows  # [row][column], padded to `width`
    float* weights
    Py_ssize_t half  # pairs of columns: column j goes with j + half
    int32_t* pairs  # [tile][pair][row]
    float* norms  # squared, of the rounded rows

cdef struct Rounded:  # centres
    int32_t* pairs  # of -c, as [centre][pair], padded to `width`
    int32_t norms[NAMES]  # half of the squared, plus the name


cdef inline Vector[float] multiples(const float* values, float step) noexcept nogil:
    return (load(<float*>values) + broadcast(step * ROUNDER)) - broadcast(step * ROUNDER)


cdef void round_rows(const Lanes* x, Py_ssize_t i) noexcept nogil:
    """A vector of them, which lie in their tile."""
    cdef const float* columns = x.tiles + (i - i % TILE) * x.d + i % TILE
    cdef int32_t* out = x.pairs + (i - i % TILE) * x.half + i % TILE
    cdef Vector[float] rounder = broadcast(ROUNDER), zero = broadcast(<float>0), norm = zero, a, b
    cdef Py_ssize_t j
    for j in range(x.half):
        a = multiples(columns + j * TILE, ROW_STEP)
        b = multiples(columns + (j + x.half) * TILE, ROW_STEP) if j + x.half < x.d else zero
        store(out + j * TILE, pair_shorts(a + rounder, b + rounder))
        norm = multiply_add(a, a, multiply_add(b, b, norm))
    store(x.norms + i, norm)


cdef inline bint round_centers(const Lanes* x, const float* centers, Rounded* out) noexcept nogil:
    """Return False where one has overshot so far that it does not fit."""
    cdef Vector[float] rounder = broadcast(ROUNDER), a, b, squares
    cdef Py_ssize_t k, j
    cdef float norm
    for k in range(x.k):
        squares = broadcast(<float>0)
        for j from 0 <= j < x.d by FLOAT_LANES:
            a = multiples(centers + j, CENTER_STEP)
            squares = multiply_add(a, a, squares)
        norm = total(squares)
        if not norm < LONGEST * LONGEST:
            return False
        for j from 0 <= j < x.half by FLOAT_LANES:
            a, b = multiples(centers + j, CENTER_STEP), multiples(centers + j + x.half, CENTER_STEP)
            store(out.pairs + k * x.width + j, pair_shorts(rounder - a, rounder - b))
        out.norms[k], centers = (<int32_t>norm >> 1 & -NAMES) + k, centers + x.width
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
        for v in range(<Py_ssize_t>TILE_VECTORS):
            best[v] = minimum(best[v], sums[a][v])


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
        squares[v] = multiply_add(
            to_floats(masked(best[v], -NAMES)),
            broadcast(<float>2),
            load(x.norms + first + v * FLOAT_LANES),
        )
        squares[v] = maximum(squares[v], broadcast(<float>0))
