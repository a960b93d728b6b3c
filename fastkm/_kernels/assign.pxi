# From scores to labels: the screen settles most rows, and the exact formula the close calls.

# Bounds are float32 distances, rounded outward by far more than any rounding on their way.
cdef float ROUND_UP = 1 + 2.0 ** -20
cdef float ROUND_DOWN = 1 - 2.0 ** -20
cdef float SMALLEST_BOUND = 1e-37
cdef float LARGEST_BOUND = 1e37


class NotFinite(ValueError):
    """A row's distance to its nearest centre is NaN or overflows."""


cdef inline uint64_t first_bits(Py_ssize_t count) noexcept nogil:
    return (~<uint64_t>0) >> (64 - count)


cdef inline float above(double square) noexcept nogil:
    return <float>sqrt(square) * ROUND_UP + SMALLEST_BOUND


cdef inline float below(double square) noexcept nogil:
    return <float>min(sqrt(square), LARGEST_BOUND) * ROUND_DOWN if square > 0 else 0


cdef uint64_t judge(Tile* t, floating _) noexcept nogil:
    """Score all centres and give each row the best; return the rows that are too close to call."""
    cdef const Scoring* s = t.s
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), r, v
    cdef floating* cutoff = <floating*>t.cutoff
    cdef Vector[floating] twice_g = broadcast(<floating>(2 * s.g)), limit
    cdef Vector[floating] twice_tiny = broadcast(<floating>(2 * s.tiny))
    cdef const Center* c
    cdef uint64_t clear = 0
    score_tile(t, s.everyone, s.centers.n, _)
    for r in range(TILE_VECTORS * lanes):
        t.labels[r] = <int32_t>(<floating*>t.place)[r]
    for r in range(TILE_VECTORS * lanes):
        cutoff[r] = <floating>s.terms[t.labels[r]].square
    for v in range(<Py_ssize_t>TILE_VECTORS):
        r = v * lanes
        limit = multiply_add(load(cutoff + r) + load(<floating*>t.square + r), twice_g, twice_tiny)
        store(cutoff + r, limit + load(<floating*>t.best + r))
    if s.precision == BYTES:
        for r in range(<Py_ssize_t>TILE):
            c = s.terms + t.labels[r]
            cutoff[r] -= 2 * (t.residual[r] * c.reach + t.norm[r] * c.residual)
    for v in range(<Py_ssize_t>TILE_VECTORS):
        r = v * lanes
        clear |= less_bits(load(cutoff + r), load(<floating*>t.second + r)) << r
    return ~clear & first_bits(t.count)


cdef void bound(Tile* t, floating _) noexcept nogil:
    """Turn the scores of judged rows into bounds on distances."""
    cdef Vector[float] floor, square
    cdef Py_ssize_t r
    if floating is double:
        for r in range(t.count):
            t.upper[r] = above(t.floor[r] + t.cutoff[r])
            t.lower[r] = below(t.floor[r] + t.second[r])
    else:
        for r from 0 <= r < TILE by FLOAT_LANES:
            floor = load(<float*>t.floor + r)
            square = floor + load(<float*>t.cutoff + r)
            store(t.upper + r, root(square) * broadcast(ROUND_UP))
            square = maximum(floor + load(<float*>t.second + r), broadcast(<float>0))
            square = minimum(square, broadcast(LARGEST_BOUND))
            store(t.lower + r, root(square) * broadcast(ROUND_DOWN))


cdef bint decide(Tile* t, uint64_t close, floating _) noexcept nogil:
    """Settle close calls by the exact formula; return whether all were finite."""
    cdef const Scoring* s = t.s
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), size = TILE_VECTORS * lanes
    cdef Py_ssize_t k, r, v
    cdef Vector[floating] cutoff[TILE_VECTORS]
    cdef double best[TILE]
    cdef double second[TILE]
    cdef double square
    cdef uint64_t out, todo = close
    while todo:
        r = lowest_bit(todo)
        todo &= todo - 1
        prefetch_row(&s.data.x, t.rows[r])
        best[r], second[r] = INFINITY, INFINITY
    for v in range(<Py_ssize_t>TILE_VECTORS):
        cutoff[v] = load(<floating*>t.cutoff + v * lanes)
    for k in range(s.centers.n):
        out = 0
        for v in range(<Py_ssize_t>TILE_VECTORS):
            r = v * lanes
            out |= less_bits(cutoff[v], load(<floating*>t.scores + k * size + r)) << r
        todo = close & ~out
        while todo:
            r = lowest_bit(todo)
            todo &= todo - 1
            square = exact(&s.data.x, t.rows[r], &s.centers, k)
            t.exact_calls += 1
            second[r] = min(second[r], max(best[r], square))
            if square < best[r]:
                best[r], t.labels[r] = square, k
    while close:
        r = lowest_bit(close)
        close &= close - 1
        if not best[r] < INFINITY:
            return False
        square = <double>(<floating*>t.floor)[r] + (<floating*>t.cutoff)[r]
        t.upper[r] = above(best[r])
        t.lower[r] = min(below(second[r]), below(square))
    return True


cdef inline bint label_as(Tile* t, bint with_bounds, floating _) noexcept nogil:
    cdef uint64_t close = judge(t, _)
    if with_bounds:
        bound(t, _)
    return close == 0 or decide(t, close, _)


cdef int label_tile(Tile* t, bint with_bounds) except -1 nogil:
    """Give each row of the tile its nearest centre."""
    if t.s.precision == DOUBLE:
        return require_finite(label_as(t, with_bounds, <double>0))
    return require_finite(label_as(t, with_bounds, <float>0))


cdef inline int require_finite(bint finite) except -1 nogil:
    if not finite:
        with gil:
            raise NotFinite()
    return 0


def label(Screen screen, labels, Py_ssize_t start, Py_ssize_t stop):
    """Write the nearest centre of each row in a range to `labels`, an int32 array."""
    label_range(screen, <int32_t*>address(labels), start, stop)


cdef label_range(Screen screen, int32_t* out, Py_ssize_t start, Py_ssize_t stop):
    cdef Arena arena = Arena()
    cdef Tile* t = new_tile(arena, &screen.s)
    with nogil:
        while start < stop:
            take_range(t, start, stop)
            label_tile(t, False)
            memcpy(out + start, t.labels, t.count * sizeof(int32_t))
            start += t.count


def probe(Screen screen):
    """Return the exact distances that the screen leaves per row, over a tile of spread rows."""
    cdef Arena arena = Arena()
    cdef Tile* t = new_tile(arena, &screen.s)
    cdef Py_ssize_t r
    with nogil:
        t.count = t.size
        for r in range(t.size):
            t.rows[r] = (2 * r + 1) * screen.s.data.x.n // (2 * t.size)
        label_tile(t, False)
    return t.exact_calls / <double>t.count
