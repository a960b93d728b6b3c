# Scores a tile of rows against centres. Rows lie in the lanes and centres are broadcast, so
# that the running minimum needs no step across lanes.
#
# Uses: core/vectors, core/matrix, core/cost, scan/packing, scan/tile, scan/ranking, scan/gather,
# Uses: scan/sparse

cdef inline void score_floats(
    Tile* t, const Scoring* s, Py_ssize_t d, Py_ssize_t place, Py_ssize_t count, floating _
) noexcept nogil:
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), a, v, j, end
    cdef const floating* columns = <floating*>t.columns
    cdef const floating* centers[GROUP]
    cdef Vector[floating] sums[TILE_VECTORS][GROUP]
    cdef Vector[floating] x[TILE_VECTORS]
    cdef Vector[floating] c
    for a in range(count):
        j = t.listed[place + a]
        centers[a] = <floating*>(s.vectors + j * s.stride)
        c = broadcast(<floating>(s.terms[j].short_bias if floating is float else s.terms[j].bias))
        for v in range(<Py_ssize_t>TILE_VECTORS):
            sums[v][a] = c
    j = 0
    while True:
        end = min(j + STRETCH, d)
        if d > FEW_COLUMNS:
            fetch_some(&t.fetch)
        while True:
            for v in range(<Py_ssize_t>TILE_VECTORS):
                x[v] = load(<floating*>columns + (j * TILE_VECTORS + v) * lanes)
            for a in range(count):
                c = broadcast(<floating>centers[a][j])
                for v in range(<Py_ssize_t>TILE_VECTORS):
                    sums[v][a] = multiply_add(x[v], c, sums[v][a])
            j += 1
            if j == end:
                break
        if j == d:
            break
    for v in range(<Py_ssize_t>TILE_VECTORS):
        keep_lines(t, <Vector[floating]*>sums[v], v, place, count, count)


cdef inline void multiply_codes(
    Tile* t, const Scoring* s, const int32_t* columns, const float* steps, const int32_t* ids,
    Py_ssize_t count, Vector[float]* scores,
) noexcept nogil:
    """Scores as [vector][GROUP]. With a tile, fetch the next one meanwhile."""
    cdef Py_ssize_t a, v, j, first, words = (s.centers.d + 3) >> 2, offset = padded(&s.centers) >> 2
    cdef const int32_t* centers[GROUP]
    cdef Vector[int32_t] sums[TILE_VECTORS][GROUP]
    cdef Vector[int32_t] running[TILE_VECTORS][GROUP]
    cdef Vector[int32_t] x[TILE_VECTORS]
    cdef Vector[int32_t] c
    cdef Vector[float] step
    for a in range(count):
        centers[a] = <int32_t*>(s.vectors + ids[a] * s.stride)
        for v in range(<Py_ssize_t>TILE_VECTORS):
            sums[v][a] = broadcast(<int32_t>(0 if NARROW_SUMS else centers[a][offset]))
    for first from 0 <= first < words by STRETCH:
        if t != NULL:
            fetch_some(&t.fetch)
            fetch_some(&t.values)
        for a in range(count):
            for v in range(<Py_ssize_t>TILE_VECTORS):
                running[v][a] = sums[v][a]
                if NARROW_SUMS:
                    running[v][a] = broadcast(<int32_t>centers[a][offset])
        offset += 1
        for j in range(first, min(first + STRETCH, words)):
            for v in range(<Py_ssize_t>TILE_VECTORS):
                x[v] = load(<int32_t*>columns + j * TILE + v * FLOAT_LANES)
            for a in range(count):
                c = broadcast(<int32_t>centers[a][j])
                for v in range(<Py_ssize_t>TILE_VECTORS):
                    running[v][a] = dot_bytes(running[v][a], x[v], c)
        for a in range(count):
            for v in range(<Py_ssize_t>TILE_VECTORS):
                sums[v][a] = add_narrow(sums[v][a], running[v][a])
    for v in range(<Py_ssize_t>TILE_VECTORS):
        step = load(<float*>steps + v * FLOAT_LANES)
        for a in range(count):
            scores[v * GROUP + a] = multiply_add(
                to_floats(sums[v][a]),
                step * broadcast(<float>s.terms[ids[a]].step),
                broadcast(<float>s.terms[ids[a]].short_bias),
            )


cdef inline void score_bytes(Tile* t, Py_ssize_t place, Py_ssize_t count) noexcept nogil:
    cdef Vector[float] scores[TILE_VECTORS * GROUP]
    cdef Py_ssize_t v
    multiply_codes(t, t.s, <int32_t*>t.columns, t.step, t.listed + place, count, scores)
    for v in range(<Py_ssize_t>TILE_VECTORS):
        keep_lines(t, <Vector[float]*>scores + v * GROUP, v, place, count, 1)


cdef inline void score_group(
    Tile* t, const Scoring* s, Py_ssize_t d, Py_ssize_t place, Py_ssize_t count, floating _
) noexcept nogil:
    if d:
        score_floats(t, s, d, place, count, _)
    else:
        score_bytes(t, place, count)


cdef inline bint is_out_of_reach(const Tile* t, float gap, floating _) noexcept nogil:
    """Whether centres that far from the pivot are farther from each row than its best so far.

    That has |c|² <= 2 |x|² + 2 D, so D <= (best + (1 + 6 g) |x|² + 2 tiny) / (1 - 4 g).
    """
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), r
    cdef Vector[floating] grown = broadcast(<floating>(1 + 8 * t.s.g)), least, most
    cdef uint64_t beyond = ~<uint64_t>0
    for r from 0 <= r < TILE_VECTORS * lanes by lanes:
        if floating is float:
            least = broadcast(gap) - load(<float*>t.reach + r)
        else:
            least = broadcast(<double>gap) - load_doubles(<float*>t.reach + r)
        least = maximum(least, broadcast(<floating>0))
        most = multiply_add(load(<floating*>t.square + r), grown, load(<floating*>t.best + r))
        most = multiply_add(most, grown, broadcast(<floating>(4 * t.s.tiny)))
        beyond &= less_bits(most, least * least)
    return beyond == first_bits(lanes)


cdef inline void score_groups(Tile* t, Py_ssize_t d, floating _) noexcept nogil:
    """`d` is zero for codes."""
    cdef Scoring s = t.s[0]  # a copy, which no store can alias
    cdef Py_ssize_t count = t.n_listed, place = 0
    while place + GROUP <= count + 1:
        score_group(t, &s, d, place, GROUP, _)
        place += GROUP
        if d and t.gaps != NULL and place < count and is_out_of_reach(t, t.gaps[place], _):
            t.n_listed = place
            return
    if count - place > 2:
        score_group(t, &s, d, place, 4, _)
    elif count - place == 2:
        score_group(t, &s, d, place, 2, _)
    elif count > place:
        score_group(t, &s, d, place, 1, _)


cdef inline void score_dense(Tile* t, floating _) noexcept nogil:
    cdef Py_ssize_t d = t.s.depth
    if not t.is_gathered:
        prepare_fetch(t)
        gather(t, _)
    if floating is float and t.s.precision == BYTES:
        score_groups(t, 0, _)
        return
    if floating is float and d == 8:  # the usual width of a product quantiser's tables
        score_groups(t, 8, _)
        return
    if d > FEW_COLUMNS:
        score_groups(t, d, _)
        return
    t.fetch.share = 4 * TILE
    fetch_some(&t.fetch)
    if d == 1:  # constant sizes, so that each is compiled on its own
        score_groups(t, 1, _)
    elif d == 2:
        score_groups(t, 2, _)
    elif d == 3:
        score_groups(t, 3, _)
    else:
        score_groups(t, 4, _)


cdef inline Vector[floating] floor_of(const Scoring* s, Vector[floating] square) noexcept nogil:
    return square * broadcast(<floating>(1 - s.g)) - broadcast(<floating>s.tiny)


cdef void score_tile(Tile* t, floating _) noexcept nogil:
    """Score the tile's rows against the listed centres."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), r
    t.rows_scored += t.count
    for r in range(t.count, t.size):
        t.rows[r] = t.rows[0]
    for r from 0 <= r < TILE_VECTORS * lanes by lanes:
        store(<floating*>t.best + r, broadcast(<floating>INFINITY))
        store(<floating*>t.second + r, broadcast(<floating>INFINITY))
        store(<floating*>t.place + r, broadcast(<floating>0))
    if t.s.data.x.starts != NULL:
        score_sparse(t)
    else:
        score_dense(t, _)
    t.pairs_scored += t.count * t.n_listed
    for r from 0 <= r < TILE_VECTORS * lanes by lanes:
        store(<floating*>t.floor + r, floor_of(t.s, load(<floating*>t.square + r)))
