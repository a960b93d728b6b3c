# Close calls: the centres that survive the estimate are measured, at last exactly.
#
# Uses: core/range, core/matrix, core/formula, core/estimate, core/cost, scan/packing, scan/tile

cdef double ESTIMATE_COST = 0.5  # in exact distances
# The residuals' share of a row's distance. They are a worst case: the usual error is 1/√d of them.
cdef float MOST_RESIDUAL = 0.15

cdef enum:
    USUAL_ROWS = 4  # for a surviving centre; listed without a branch, which would be mispredicted


cdef inline Vector[float] blur(const Tile* t, Py_ssize_t r, Vector[float] within) noexcept nogil:
    """How far coding can move the distance from rows r... to a centre that is `within` of them."""
    cdef Vector[float] own = load(t.residual + r)
    cdef Vector[float] norm = root(load(<float*>t.square + r)) + own + within
    cdef Vector[float] other = multiply_add(
        norm, broadcast(t.s.relative_residual), broadcast(<float>2e-12)
    )
    return own + minimum(other, broadcast(t.s.residual))


cdef void cut_off_at_upper(Tile* t) noexcept nogil:
    """Set the cutoff of coded rows to that of any centre that may lie within `upper`."""
    cdef Vector[float] reach
    cdef Py_ssize_t r
    for r from 0 <= r < TILE by FLOAT_LANES:
        reach = (load(t.upper + r) + blur(t, r, load(t.upper + r))) * broadcast(ROUND_UP)
        store(<float*>t.cutoff + r, reach * reach - load(<float*>t.floor + r))


cdef bint decide(Tile* t, uint64_t close, floating _) noexcept nogil:
    """Settle close calls by the exact formula; return whether all were finite."""
    cdef const Scoring* s = t.s
    if s.approximate and s.precision == BYTES:
        close = settle_approximately(t, close)
        if not close:
            return True
    if s.data.x.has_missing:
        close = settle_blank_rows(t, close, _)
        if not close:
            return True
    cdef Py_ssize_t k, r, p, count
    cdef double best[TILE]
    cdef double second[TILE]
    cdef double square
    cdef uint64_t todo
    cdef int32_t wins
    if s.precision != BYTES:
        count = list_survivors(t, close, _)
    else:
        close = measure_survivors(t, close, &count)
        count = keep_survivors(t, close, count)
    todo = close
    while todo:
        r = lowest_bit(todo)
        todo &= todo - 1
        prefetch_row(&s.data.x, t.rows[r])
        best[r], second[r] = INFINITY, INFINITY
    for p in range(count):
        k, r = t.survivors[p] // MOST_ROWS, t.survivors[p] % MOST_ROWS
        square = exact(&s.data.x, t.rows[r], &s.centers, k)
        second[r] = min(second[r], max(best[r], square))
        wins = (square < best[r]) | ((square == best[r]) & (k < t.labels[r]))
        t.labels[r] ^= (t.labels[r] ^ k) & -wins  # without a branch
        best[r] = min(best[r], square)
    t.exact_calls += count
    while close:
        r = lowest_bit(close)
        close &= close - 1
        if not best[r] < INFINITY:
            return False
        t.upper[r] = above(best[r])
        t.lower[r] = min(t.lower[r], below(second[r]))
    return True


cdef uint64_t settle_blank_rows(Tile* t, uint64_t close, floating _) noexcept nogil:
    """A row with no values ties with every centre. Return the other close calls."""
    cdef const floating* present = <floating*>t.columns + t.s.centers.d * t.size
    cdef uint64_t todo = close
    cdef Py_ssize_t r, j
    while todo:
        r, j = lowest_bit(todo), 0
        todo &= todo - 1
        while j < t.s.centers.d and present[j * t.size + r] == 0:
            j += 1
        if j == t.s.centers.d and (<floating*>t.square)[r] == 0:
            t.labels[r], t.upper[r], t.lower[r] = t.listed[0], above(0), 0
            close ^= <uint64_t>1 << r
    return close


cdef uint64_t settle_approximately(Tile* t, uint64_t close) noexcept nogil:
    """For training: let the best score stand where the codes are fine enough; return the rest."""
    cdef uint64_t todo = close
    cdef Py_ssize_t r
    while todo:
        r = lowest_bit(todo)
        todo &= todo - 1
        residual = t.residual[r] + t.s.terms[t.labels[r]].residual
        if residual < MOST_RESIDUAL * t.upper[r] < LARGEST_BOUND:
            t.lower[r] = 0
            close ^= <uint64_t>1 << r
    return close


cdef Py_ssize_t list_survivors(Tile* t, uint64_t close, floating _) noexcept nogil:
    """List each close call with each centre that it cannot rule out; return how many pairs.

    Codes list a centre by its place, until `drop_by_residuals` has read its score.
    """
    cdef bint by_place = t.s.precision == BYTES
    cdef Py_ssize_t start, first, k, p, n_parts, n, count = 0, end = t.n_listed
    cdef Py_ssize_t parts[MOST_ROWS]
    cdef uint64_t rows[MOST_ROWS * PARTS]
    cdef int32_t centers[MOST_ROWS * PARTS]
    for start from 0 <= start < end by MOST_ROWS * PARTS:
        n_parts = n = 0
        for first from start <= first < min(start + MOST_ROWS * PARTS, end) by PARTS:
            parts[n_parts] = first
            n_parts += first + PARTS >= end or close & ~ruled_out(t, first, PARTS, _) != 0
        for p in range(n_parts):
            for k in range(parts[p], min(parts[p] + PARTS, end)):
                rows[n] = close & ~ruled_out(t, k, 1, _)
                centers[n] = k if by_place else t.listed[k]
                n += rows[n] != 0
        for p in range(n):
            count += list_pairs(centers[p], rows[p], t.survivors + count)
    return count


cdef inline Py_ssize_t list_pairs(int32_t k, uint64_t rows, uint32_t* out) noexcept nogil:
    """May write one pair more than it returns."""
    cdef Py_ssize_t _step, count = 0
    while rows:
        for _step in range(<Py_ssize_t>USUAL_ROWS):
            out[count] = k * MOST_ROWS + lowest_bit(rows | <uint64_t>1 << 63)
            count += rows != 0
            rows &= rows - 1
    return count


cdef inline Py_ssize_t keep_survivors(Tile* t, uint64_t rows, Py_ssize_t count) noexcept nogil:
    """Drop the pairs of all other rows; return how many are left."""
    cdef Py_ssize_t p, kept = 0
    cdef uint32_t pair
    for p in range(count if rows else 0):
        pair = t.survivors[kept] = t.survivors[p]
        kept += rows >> (pair % MOST_ROWS) & 1
    return kept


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


cdef Py_ssize_t drop_by_residuals(Tile* t, Py_ssize_t count) noexcept nogil:
    """Cutoffs allow for the largest residual. Drop the pairs that a centre's own rules out."""
    cdef Py_ssize_t p, r, k, kept = 0
    cdef uint32_t pair
    cdef float reach, score
    for p in range(count):
        pair = t.survivors[p]
        r = pair % MOST_ROWS
        k, score = t.listed[pair // MOST_ROWS], (<float*>t.scores)[pair // MOST_ROWS * TILE + r]
        reach = (t.upper[r] + t.residual[r] + t.s.terms[k].residual) * ROUND_UP
        t.survivors[kept] = k * MOST_ROWS + r
        kept += not reach * reach - (<float*>t.floor)[r] < score
    return kept


cdef uint64_t measure_survivors(Tile* t, uint64_t close, Py_ssize_t* count) noexcept nogil:
    """Settle close calls by `estimate`; return those that remain, and `count` the survivors.

    The best is measured first, since its distance rules out far more than a bound on it does.
    """
    cdef const Matrix* x = &t.s.data.x
    cdef double best[TILE]
    cdef double second[TILE]
    cdef int32_t first[TILE]
    cdef double square
    cdef Py_ssize_t p, r, k
    cdef uint64_t todo = close
    memcpy(first, t.labels, sizeof(first))
    p = 0
    while todo and t.s.codes != NULL:
        if not t.values.share:
            prefetch_row(x, t.rows[lowest_bit(todo)])
        todo, p = todo & (todo - 1), p + 1
    t.mostly_close = 2 * p > t.count
    todo = close
    while todo:
        r = lowest_bit(todo)
        todo &= todo - 1
        best[r], second[r] = estimate(x, t.rows[r], &t.s.centers, first[r]), INFINITY
        t.upper[r] = min(above(best[r]) + estimate_error(x, best[r]), t.upper[r])
    cut_off_at_upper(t)
    count[0] = drop_by_residuals(t, list_survivors(t, close, <float>0))
    for p in range(count[0]):
        k, r = t.survivors[p] // MOST_ROWS, t.survivors[p] % MOST_ROWS
        if k != first[r]:
            square = estimate(x, t.rows[r], &t.s.centers, k)
            second[r] = min(second[r], max(best[r], square))
            t.labels[r] ^= (t.labels[r] ^ k) & -<int32_t>(square < best[r])
            best[r] = min(best[r], square)
    t.exact_calls += ESTIMATE_COST * count[0]
    todo = close
    while todo:
        r = lowest_bit(todo)
        todo &= todo - 1
        square = min(second[r], 1e70)
        t.lower[r] = min(t.lower[r], below(square) - estimate_error(x, square))
        if above(best[r]) + estimate_error(x, best[r]) < below(square) - estimate_error(x, square):
            close ^= <uint64_t>1 << r
    return close
