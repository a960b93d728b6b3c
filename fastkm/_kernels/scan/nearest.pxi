# From scores to labels: the estimate settles most rows, and the exact formula the close calls.
#
# Uses: core/memory, core/vectors, core/range, scan/packing, scan/packed, scan/tile, scan/score,
# Uses: scan/close_calls

cdef inline Vector[float] blur(const Tile* t, Py_ssize_t r, Vector[float] within) noexcept nogil:
    """How far coding can move the distance from rows r... to a centre that is `within` of them."""
    cdef Vector[float] own = load(t.residual + r)
    cdef Vector[float] norm = root(load(<float*>t.square + r)) + own + within
    cdef Vector[float] other = multiply_add(
        norm, broadcast(t.s.relative_residual), broadcast(<float>2e-12)
    )
    return own + minimum(other, broadcast(t.s.residual))


cdef uint64_t find_best(Tile* t, floating _) noexcept nogil:
    """Give each row the best of the listed centres; return the rows too close to call."""
    cdef const Scoring* s = t.s
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), r
    cdef floating* cutoff = <floating*>t.cutoff
    cdef Vector[floating] twice_g = broadcast(<floating>(2 * s.g)), limit
    cdef Vector[floating] twice_tiny = broadcast(<floating>(2 * s.tiny))
    cdef uint64_t clear = 0
    score_tile(t, _)
    for r in range(TILE_VECTORS * lanes):
        t.labels[r] = <int32_t>(<floating*>t.place)[r]
    if t.n_listed < s.centers.n:
        for r in range(TILE_VECTORS * lanes):
            t.labels[r] = t.listed[t.labels[r]]
    for r in range(TILE_VECTORS * lanes):
        cutoff[r] = <floating>s.terms[t.labels[r]].square
    for r from 0 <= r < TILE_VECTORS * lanes by lanes:
        limit = multiply_add(load(cutoff + r) + load(<floating*>t.square + r), twice_g, twice_tiny)
        store(cutoff + r, limit + load(<floating*>t.best + r))
    if s.precision == BYTES:
        allow_for_coding(t)
    for r from 0 <= r < TILE_VECTORS * lanes by lanes:
        clear |= less_bits(load(cutoff + r), load(<floating*>t.second + r)) << r
    return ~clear & first_bits(t.count)


cdef void allow_for_coding(Tile* t) noexcept nogil:
    """Set `upper`, and raise the cutoff to that of any centre that may lie within it."""
    cdef Vector[float] floor, upper, reach, up = broadcast(ROUND_UP)
    cdef Py_ssize_t r
    for r in range(<Py_ssize_t>TILE):
        t.upper[r] = t.s.terms[t.labels[r]].residual
    for r from 0 <= r < TILE by FLOAT_LANES:
        floor = load(<float*>t.floor + r)
        upper = root(floor + load(<float*>t.cutoff + r)) + load(t.residual + r) + load(t.upper + r)
        upper = upper * up
        reach = (upper + blur(t, r, upper)) * up
        store(t.upper + r, upper)
        store(<float*>t.cutoff + r, reach * reach - floor)


cdef void bound_above(Tile* t, floating _) noexcept nogil:
    """Set `upper` for scored rows."""
    cdef Vector[float] square
    cdef Py_ssize_t r
    if floating is double:
        for r in range(t.count):
            t.upper[r] = above(t.floor[r] + t.cutoff[r])
    elif t.s.precision == SINGLE:
        for r from 0 <= r < TILE by FLOAT_LANES:
            square = load(<float*>t.floor + r) + load(<float*>t.cutoff + r)
            store(t.upper + r, root(square) * broadcast(ROUND_UP))


cdef void bound_below(Tile* t, const floating* scores) noexcept nogil:
    """Set `lower` to a bound on the distance to any centre that scores `scores` or more.

    It is zero for a row so far off that its scores may have overflowed.
    """
    cdef Vector[float] floor, square, lower, zero = broadcast(<float>0)
    cdef Vector[float] largest = broadcast(LARGEST_BOUND), down = broadcast(ROUND_DOWN)
    cdef Py_ssize_t r
    if floating is double:
        for r in range(t.count):
            t.lower[r] = below(t.floor[r] + scores[r]) if t.floor[r] < INFINITY else 0
    else:
        for r from 0 <= r < TILE by FLOAT_LANES:
            floor = load(<float*>t.floor + r)
            square = minimum(maximum(floor + load(scores + r), zero), largest)
            lower = root(square) * down
            if t.s.precision == BYTES:
                lower = maximum(lower - blur(t, r, lower), zero) * down
            store(t.lower + r, if_less(floor, largest, lower, zero))


cdef inline bint label_as(Tile* t, bint with_bounds, floating _) noexcept nogil:
    cdef uint64_t close = find_best(t, _)
    cdef floating* rival = <floating*>t.second
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), r
    if with_bounds:
        for r from 0 <= r < TILE_VECTORS * lanes by lanes:  # survivors get exact distances
            store(rival + r, maximum(load(rival + r), load(<floating*>t.cutoff + r)))
        bound_above(t, _)
        bound_below(t, rival)
    return close == 0 or decide(t, close, _)


cdef int label_tile(Tile* t, bint with_bounds) except -1 nogil:
    """Give each row of the tile its nearest centre."""
    if t.s.precision == DOUBLE:
        return require_finite(label_as(t, with_bounds, <double>0))
    return require_finite(label_as(t, with_bounds, <float>0))


def label(PackedCenters packed, labels, Py_ssize_t start, Py_ssize_t stop):
    """Write the nearest centre of each row in a range to `labels`, an int32 array."""
    label_range(packed, <int32_t*>address(labels), start, stop)


cdef label_range(PackedCenters packed, int32_t* out, Py_ssize_t start, Py_ssize_t stop):
    cdef Arena arena = Arena()
    cdef Tile* t = new_tile(arena, &packed.s)
    with nogil:
        while start < stop:
            take_range(t, start, stop)
            label_tile(t, False)
            memcpy(out + start, t.labels, t.count * sizeof(int32_t))
            start += t.count


def probe(PackedCenters packed):
    """Return the exact distances that the estimate leaves per row, over a tile of spread rows."""
    cdef Arena arena = Arena()
    cdef Tile* t = new_tile(arena, &packed.s)
    cdef Py_ssize_t r
    with nogil:
        t.count = t.size
        for r in range(t.size):
            t.rows[r] = (2 * r + 1) * packed.s.data.x.n // (2 * t.size)
        label_tile(t, False)
    return t.exact_calls / <double>t.count
