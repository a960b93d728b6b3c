# From scores to labels: the screen settles most rows, and the exact formula the close calls.

# Bounds are float32 distances, rounded outward by far more than any rounding on their way.
cdef float ROUND_UP = 1 + 2.0 ** -20
cdef float ROUND_DOWN = 1 - 2.0 ** -20
cdef float SMALLEST_BOUND = 1e-37
cdef float LARGEST_BOUND = 1e37

cdef double DUEL_COST = 0.5  # in exact distances


class NotFinite(ValueError):
    """A row's distance to its nearest centre is NaN or overflows."""


cdef inline uint64_t first_bits(Py_ssize_t count) noexcept nogil:
    return (~<uint64_t>0) >> (64 - count)


cdef inline float above(double square) noexcept nogil:
    return <float>sqrt(square) * ROUND_UP + SMALLEST_BOUND


cdef inline float below(double square) noexcept nogil:
    return <float>min(sqrt(square), LARGEST_BOUND) * ROUND_DOWN if square > 0 else 0


cdef inline Vector[float] blur(const Tile* t, Py_ssize_t r, Vector[float] within) noexcept nogil:
    """How far coding can move the distance from rows r... to a centre that is `within` of them."""
    cdef Vector[float] own = load(t.residual + r)
    cdef Vector[float] norm = root(load(<float*>t.square + r)) + own + within
    cdef Vector[float] other = multiply_add(
        norm, broadcast(t.s.relative_residual), broadcast(<float>2e-12)
    )
    return own + minimum(other, broadcast(t.s.residual))


cdef uint64_t judge(Tile* t, floating _) noexcept nogil:
    """Score the listed centres and give each row the best; return the rows that are too close to call."""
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
    """Set `upper` for judged rows."""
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
    """Set `lower` to a bound on the distance to any centre that scores `scores` or more."""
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
            store(t.lower + r, if_less(floor, largest, lower, zero))  # or scores may have overflowed


cdef bint decide(Tile* t, uint64_t close, floating _) noexcept nogil:
    """Settle close calls by the exact formula; return whether all were finite."""
    cdef const Scoring* s = t.s
    cdef Py_ssize_t k, r, place, count = list_survivors(t, close, _)
    cdef double best[TILE]
    cdef double second[TILE]
    cdef double square
    cdef uint64_t todo
    if s.precision == BYTES and s.codes != NULL:
        close = hold_duels(t, close, count)
    todo = close
    while todo:
        r = lowest_bit(todo)
        todo &= todo - 1
        prefetch_row(&s.data.x, t.rows[r])
        best[r], second[r] = INFINITY, INFINITY
    for place in range(count):
        k, todo = t.listed[t.survivors[place].place], t.survivors[place].rows & close
        while todo:
            r = lowest_bit(todo)
            todo &= todo - 1
            square = exact(&s.data.x, t.rows[r], &s.centers, k)
            t.exact_calls += 1
            second[r] = min(second[r], max(best[r], square))
            t.labels[r] = k if square < best[r] else t.labels[r]
            best[r] = min(best[r], square)
    while close:
        r = lowest_bit(close)
        close &= close - 1
        if not best[r] < INFINITY:
            return False
        t.upper[r] = above(best[r])
        t.lower[r] = min(t.lower[r], below(second[r]))
    return True


cdef uint64_t hold_duels(Tile* t, uint64_t close, Py_ssize_t count) noexcept nogil:
    """Settle close calls from the rows' codes, which are in cache; return those that remain."""
    cdef Py_ssize_t place, r
    cdef int32_t k
    cdef int32_t first[TILE]
    cdef uint64_t todo, unsettled = 0
    cdef float lead
    memcpy(first, t.labels, sizeof(first))
    for place in range(count):
        k, todo = t.listed[t.survivors[place].place], t.survivors[place].rows & ~unsettled
        while todo:
            r = lowest_bit(todo)
            todo &= todo - 1
            if k != first[r]:
                lead = duel(t, r, t.labels[r], k)
                t.labels[r] = k if lead < -1 else t.labels[r]
                unsettled |= <uint64_t>(not abs(lead) > 1) << r
                t.exact_calls += DUEL_COST
    close &= ~unsettled
    while close:
        t.lower[lowest_bit(close)] = 0  # the losers' distances are not known
        close &= close - 1
    return unsettled


cdef inline float duel(const Tile* t, Py_ssize_t r, int32_t a, int32_t b) noexcept nogil:
    """How much nearer row r is to centre a than to b, in units of the largest possible error.

    The squared distances differ by (a - b)·(2 x - a - b). The coded row in place of x changes
    that by at most 2 |a - b| times its residual, and 2 E covers the rounding.
    """
    cdef const Scoring* s = t.s
    cdef const uint8_t* codes = s.codes + t.rows[r] * code_bytes(&s.centers)
    cdef const float* first = s.floats + a * padded(&s.centers)
    cdef const float* second = s.floats + b * padded(&s.centers)
    cdef Vector[float] lead = broadcast(<float>0), apart = lead, x, gap
    cdef Vector[float] step = broadcast(<float>(2 * t.step[r]))
    cdef Py_ssize_t j
    for j from 0 <= j < s.centers.d by FLOAT_LANES:
        x = load_unsigned(codes + j) if ROW_OFFSET > 0 else load_signed(<signed char*>codes + j)
        x = (x - broadcast(<float>ROW_OFFSET)) * step
        gap = load(first + j) - load(second + j)
        lead = multiply_add(gap, x - load(first + j) - load(second + j), lead)
        apart = multiply_add(gap, gap, apart)
    cdef float squares = (<float*>t.square)[r] + s.terms[a].full_square + s.terms[b].full_square
    cdef float error = 2.02 * t.residual[r] * sqrt(total(apart)) + 2 * (s.g * squares + s.tiny)
    return total(lead) / error


cdef Py_ssize_t list_survivors(Tile* t, uint64_t close, floating _) noexcept nogil:
    """List the centres that some close call cannot rule out; return how many."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), k, v, count = 0
    cdef Vector[floating] cutoff[TILE_VECTORS]
    cdef const floating* scores = <floating*>t.scores
    cdef Survivor* survivors = t.survivors
    cdef uint64_t out
    for v in range(<Py_ssize_t>TILE_VECTORS):
        cutoff[v] = load(<floating*>t.cutoff + v * lanes)
    for k in range(t.n_listed):
        out = 0
        for v in range(<Py_ssize_t>TILE_VECTORS):
            out |= less_bits(cutoff[v], load(scores + (k * TILE_VECTORS + v) * lanes)) << v * lanes
        survivors[count].place, survivors[count].rows = k, close & ~out
        count += (close & ~out) != 0
    return count


cdef inline bint label_as(Tile* t, bint with_bounds, floating _) noexcept nogil:
    cdef uint64_t close = judge(t, _)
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
