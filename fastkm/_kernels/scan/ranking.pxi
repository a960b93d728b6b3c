# Each row's two lowest scores, and the place of the lowest in the list.
#
# Following all three takes six steps a score, and a minimum takes one. So the scores count as a
# grid, whose lines are the groups scored at once, with a minimum over each line and each column.
# The lowest score is the lowest of both, and the next lies in another line or in another column.
# Codes have lines of one score: their products hide the steps, and their lists outgrow the cache.
#
# Uses: core/vectors, core/formula, core/cost, scan/packing, scan/tile

cdef inline void note_score(
    Vector[floating] score, Vector[floating] place, Vector[floating]* best,
    Vector[floating]* second, Vector[floating]* where,
) noexcept nogil:
    cdef Vector[floating] lowest = minimum(score, best[0])
    second[0] = minimum(second[0], maximum(best[0], score))
    where[0], best[0] = if_fallen(lowest, best[0], place, where[0]), lowest


cdef inline void keep_lines(
    Tile* t, Vector[floating]* scores, Py_ssize_t v, Py_ssize_t place, Py_ssize_t count,
    Py_ssize_t width,
) noexcept nogil:
    """Record a group's scores for one vector of rows, and note each line's minimum."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), r = v * lanes, a
    cdef Vector[floating] best = load(<floating*>t.best + r), lowest
    cdef Vector[floating] second = load(<floating*>t.second + r)
    cdef Vector[floating] where = load(<floating*>t.place + r)
    cdef Vector[floating] first = broadcast(<floating>place)
    cdef floating* out = <floating*>t.scores + place * TILE_VECTORS * lanes + r
    for a in range(count):
        store(out + a * TILE_VECTORS * lanes, scores[a])
        lowest = minimum(scores[a], lowest) if a % width else scores[a]
        if (a + 1) % width == 0:
            note_score(lowest, first, &best, &second, &where)
            first = first + broadcast(<floating>width)
    store(<floating*>t.best + r, best)
    store(<floating*>t.second + r, second)
    store(<floating*>t.place + r, where)


cdef inline Vector[floating] best_column(
    floating* scores, Py_ssize_t count, Py_ssize_t width, Vector[floating]* second
) noexcept nogil:
    cdef Py_ssize_t size = TILE_VECTORS * VECTOR_BYTES // sizeof(floating), first, a
    cdef Vector[floating] least[PARTS]
    cdef Vector[floating] where = broadcast(<floating>0)
    for a in range(width - 1):
        store(scores + (count + a) * size, broadcast(<floating>INFINITY))
    for a in range(width):
        least[a] = load(scores + a * size)
    first = width
    while first < count:
        for a in range(width):
            least[a] = minimum(load(scores + (first + a) * size), least[a])
        first += width
    for a in range(1, width):
        note_score(least[a], broadcast(<floating>a), <Vector[floating]*>least, second, &where)
    return where


cdef inline void rank(Tile* t, floating _) noexcept nogil:
    """After scoring, which has ranked the lines."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), r, p
    cdef Vector[floating] best, second, where, place
    cdef floating* scores
    for r from 0 <= r < TILE_VECTORS * lanes * (t.s.precision != BYTES) by lanes:
        scores, best = <floating*>t.scores + r, load(<floating*>t.best + r)
        second, where = load(<floating*>t.second + r), load(<floating*>t.place + r)
        if floating is double and t.s.data.x.starts != NULL:
            where = where + best_column(scores, t.n_listed, DOUBLE_LANES, &second)
        else:
            where = where + best_column(scores, t.n_listed, GROUP, &second)
        # After a tie, or where NaN hides some scores, line and column may be those of two scores.
        place = broadcast(<floating>t.n_listed)
        if less_bits(best, second) & less_bits(where, place) != first_bits(lanes):
            best = second = broadcast(<floating>INFINITY)
            where = place = broadcast(<floating>0)
            for p in range(t.n_listed):
                note_score(load(scores + p * TILE_VECTORS * lanes), place, &best, &second, &where)
                place = place + broadcast(<floating>1)
            store(<floating*>t.best + r, best)
        store(<floating*>t.second + r, second)
        store(<floating*>t.place + r, where)
