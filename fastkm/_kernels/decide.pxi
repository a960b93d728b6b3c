# Close calls: the centres that survive the screen meet in duels, and then by the exact formula.

cdef double DUEL_COST = 0.5  # in exact distances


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


cdef Py_ssize_t list_survivors(Tile* t, uint64_t close, floating _) noexcept nogil:
    """List the centres that some close call cannot rule out; return how many."""
    cdef Py_ssize_t first, k, count = 0
    cdef uint64_t rows
    for first from 0 <= first < t.n_listed by PARTS:
        if first + PARTS <= t.n_listed and not close & ~ruled_out(t, first, PARTS, _):
            continue
        for k in range(first, min(first + PARTS, t.n_listed)):
            rows = close & ~ruled_out(t, k, 1, _)
            t.survivors[count] = Survivor(k, rows)
            count += rows != 0
    return count


cdef inline uint64_t ruled_out(
    const Tile* t, Py_ssize_t first, Py_ssize_t count, floating _
) noexcept nogil:
    """The rows whose cutoff is below the scores of `count` listed centres."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), size = TILE_VECTORS * lanes, k, v
    cdef const floating* scores = <floating*>t.scores + first * size
    cdef Vector[floating] least
    cdef uint64_t rows = 0
    for v in range(<Py_ssize_t>TILE_VECTORS):
        least = load(scores + v * lanes)
        for k in range(1, count):
            least = minimum(least, load(scores + k * size + v * lanes))
        rows |= less_bits(load(<floating*>t.cutoff + v * lanes), least) << v * lanes
    return rows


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
