# From scores to labels: the estimate settles most rows, and the exact formula the close calls.
#
# Uses: core/memory, core/vectors, core/range, core/cost, scan/packing, scan/packed, scan/tile,
# Uses: scan/ranking, scan/score, scan/close_calls

cdef uint64_t find_best(Tile* t, floating _) noexcept nogil:
    """Give each row the best of the listed centres; return the rows too close to call."""
    cdef const Scoring* s = t.s
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), r
    cdef floating* cutoff = <floating*>t.cutoff
    cdef Vector[floating] twice_g = broadcast(<floating>(2 * s.g)), limit
    cdef Vector[floating] twice_tiny = broadcast(<floating>(2 * s.tiny))
    cdef const int32_t* listed = t.listed
    cdef const Center* terms = s.terms
    cdef uint64_t clear = 0
    cdef int32_t k
    score_tile(t, _)
    rank(t, _)
    for r in range(TILE_VECTORS * lanes):
        t.labels[r] = <int32_t>(<floating*>t.place)[r]
    for r in range(TILE_VECTORS * lanes):
        k = listed[t.labels[r]]
        t.labels[r] = k
        cutoff[r] = <floating>(terms[k].short_square if floating is float else terms[k].square)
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
    cdef Vector[float] floor, upper
    cdef Py_ssize_t r
    for r in range(<Py_ssize_t>TILE):
        t.upper[r] = t.s.terms[t.labels[r]].residual
    for r from 0 <= r < TILE by FLOAT_LANES:
        floor = load(<float*>t.floor + r)
        upper = root(floor + load(<float*>t.cutoff + r)) + load(t.residual + r) + load(t.upper + r)
        store(t.upper + r, upper * broadcast(ROUND_UP))
    cut_off_at_upper(t)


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
        if t.s.precision != BYTES:  # all survivors get exact distances
            for r from 0 <= r < TILE_VECTORS * lanes by lanes:
                store(rival + r, maximum(load(rival + r), load(<floating*>t.cutoff + r)))
        bound_above(t, _)
        bound_below(t, rival)
    return close == 0 or decide(t, close, _)


cdef int label_tile(Tile* t, bint with_bounds) except -1 nogil:
    """Give each row of the tile its nearest centre."""
    if t.s.precision == DOUBLE:
        return require_finite(label_as(t, with_bounds, <double>0))
    return require_finite(label_as(t, with_bounds, <float>0))


def probe(PackedCenters packed):
    """Return the exact distances that the estimate leaves per row, over a tile of spread rows."""
    cdef Arena arena = Arena()
    cdef Tile* t = new_tile(&arena.scratch, &packed.s)
    with nogil:
        take_spread(t, t.size)
        label_tile(t, False)
    return t.exact_calls / <double>t.count
