# Scores a tile of rows against centres. Rows lie in the lanes and centres are broadcast, so
# that the running minimum needs no step across lanes.
#
# Uses: core/vectors, core/cost, scan/codes, scan/packing, scan/tile, scan/gather, scan/sparse

cdef inline void score_floats(
    Tile* t, const floating* columns, const int32_t* ids, Py_ssize_t place, Py_ssize_t count
) noexcept nogil:
    cdef const Scoring* s = t.s
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), a, v, j
    cdef const floating* centers[GROUP]
    cdef Vector[floating] sums[TILE_VECTORS][GROUP]
    cdef Vector[floating] x[TILE_VECTORS]
    cdef Vector[floating] c
    for a in range(count):
        j = ids[place + a]
        centers[a] = <floating*>(s.vectors + j * s.stride)
        c = broadcast(<floating>(s.terms[j].short_bias if floating is float else s.terms[j].bias))
        for v in range(<Py_ssize_t>TILE_VECTORS):
            sums[v][a] = c
    for j in range(s.depth):
        if j & (STRETCH - 1) == 0:
            fetch_some(&t.fetch)
        for v in range(<Py_ssize_t>TILE_VECTORS):
            x[v] = load(<floating*>columns + (j * TILE_VECTORS + v) * lanes)
        for a in range(count):
            c = broadcast(<floating>centers[a][j])
            for v in range(<Py_ssize_t>TILE_VECTORS):
                sums[v][a] = multiply_add(x[v], c, sums[v][a])
    for v in range(<Py_ssize_t>TILE_VECTORS):
        keep_best(t, <Vector[floating]*>sums[v], v, place, count)


cdef inline void score_narrow(
    Tile* t, const floating* columns, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t d
) noexcept nogil:
    """With so few columns, the rows and their lowest scores stay in registers in place of sums."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), size = TILE_VECTORS * lanes, p, v, j
    cdef Py_ssize_t stride = t.s.stride
    cdef const char* vectors = t.s.vectors
    cdef const Center* terms = t.s.terms
    cdef const int32_t* ids = t.listed
    cdef const floating* center
    cdef floating* out = <floating*>t.scores
    cdef Vector[floating] best[TILE_VECTORS]
    cdef Vector[floating] second[TILE_VECTORS]
    cdef Vector[floating] where[TILE_VECTORS]
    cdef Vector[floating] score, place = broadcast(<floating>start)
    for v in range(<Py_ssize_t>TILE_VECTORS):
        best[v] = load(<floating*>t.best + v * lanes)
        second[v] = load(<floating*>t.second + v * lanes)
        where[v] = load(<floating*>t.place + v * lanes)
    for p in range(start, stop):
        center = <floating*>(vectors + ids[p] * stride)
        for v in range(<Py_ssize_t>TILE_VECTORS):
            score = broadcast(
                <floating>(terms[ids[p]].short_bias if floating is float else terms[ids[p]].bias)
            )
            for j in range(d):
                score = multiply_add(
                    load(<floating*>columns + j * size + v * lanes), broadcast(<floating>center[j]),
                    score,
                )
            note_score(score, place, best + v, second + v, where + v)
            store(out + p * size + v * lanes, score)
        place = place + broadcast(<floating>1)
    for v in range(<Py_ssize_t>TILE_VECTORS):
        store(<floating*>t.best + v * lanes, best[v])
        store(<floating*>t.second + v * lanes, second[v])
        store(<floating*>t.place + v * lanes, where[v])


cdef inline void score_bytes(
    Tile* t, const int32_t* ids, Py_ssize_t place, Py_ssize_t count
) noexcept nogil:
    cdef const Scoring* s = t.s
    cdef Py_ssize_t a, v, j, first, words = (s.centers.d + 3) >> 2, blocks = code_blocks(&s.centers)
    cdef const int32_t* centers[GROUP]
    cdef const int32_t* offsets[GROUP]
    cdef const int32_t* columns = <int32_t*>t.columns
    cdef const Center* terms[GROUP]
    cdef Vector[int32_t] sums[TILE_VECTORS][GROUP]
    cdef Vector[int32_t] running[TILE_VECTORS][GROUP]
    cdef Vector[int32_t] x[TILE_VECTORS]
    cdef Vector[int32_t] c
    cdef Vector[float] scores[GROUP]
    cdef Vector[float] step
    for a in range(count):
        centers[a] = <int32_t*>(s.vectors + ids[place + a] * s.stride)
        terms[a], offsets[a] = s.terms + ids[place + a], s.offsets + ids[place + a] * blocks
        for v in range(<Py_ssize_t>TILE_VECTORS):
            sums[v][a] = broadcast(<int32_t>(0 if NARROW_SUMS else offsets[a][0]))
    for first from 0 <= first < words by STRETCH:
        fetch_some(&t.fetch)
        fetch_some(&t.values)
        for a in range(count):
            for v in range(<Py_ssize_t>TILE_VECTORS):
                running[v][a] = sums[v][a]
                if NARROW_SUMS:
                    running[v][a] = broadcast(<int32_t>offsets[a][<size_t>first // STRETCH])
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
        step = load(t.step + v * FLOAT_LANES)
        for a in range(count):
            scores[a] = multiply_add(
                to_floats(sums[v][a]),
                step * broadcast(<float>terms[a].step),
                broadcast(<float>terms[a].short_bias),
            )
        keep_best(t, <Vector[float]*>scores, v, place, count)


cdef inline void score_group(
    Tile* t, const int32_t* ids, Py_ssize_t place, Py_ssize_t count, floating _
) noexcept nogil:
    if floating is float and t.s.precision == BYTES:
        score_bytes(t, ids, place, count)
    else:
        score_floats(t, <floating*>t.columns, ids, place, count)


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


cdef inline void score_few_columns(Tile* t, Py_ssize_t d, floating _) noexcept nogil:
    cdef Py_ssize_t place = 0, end
    t.fetch.share = 4 * TILE
    fetch_some(&t.fetch)
    while place < t.n_listed:
        end = t.n_listed if t.gaps == NULL else min(place + 2 * GROUP, t.n_listed)
        score_narrow(t, <floating*>t.columns, place, end, d)
        place = end
        if t.gaps != NULL and is_out_of_reach(t, t.gaps[place], _):
            t.n_listed = place


cdef inline void score_dense(Tile* t, floating _) noexcept nogil:
    cdef const int32_t* ids = t.listed
    cdef Py_ssize_t count = t.n_listed, place = 0, d = t.s.depth
    if not t.is_gathered:
        prepare_fetch(t)
        gather(t, _)
    if t.s.precision != BYTES:
        if d == 1:  # constant sizes, so that each is compiled on its own
            score_few_columns(t, 1, _)
        elif d == 2:
            score_few_columns(t, 2, _)
        elif d == 3:
            score_few_columns(t, 3, _)
        elif d == 4:
            score_few_columns(t, 4, _)
        if d <= 4:
            return
    while place + GROUP <= count + 1:
        score_group(t, ids, place, GROUP, _)
        place += GROUP
        if t.gaps != NULL and place < count and is_out_of_reach(t, t.gaps[place], _):
            t.n_listed = place
            return
    if count - place > 2:
        score_group(t, ids, place, 4, _)
    elif count - place == 2:
        score_group(t, ids, place, 2, _)
    elif count > place:
        score_group(t, ids, place, 1, _)


cdef void score_tile(Tile* t, floating _) noexcept nogil:
    """Score the tile's rows against the listed centres."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), r
    cdef Vector[floating] kept = broadcast(<floating>(1 - t.s.g))
    cdef Vector[floating] tiny = broadcast(<floating>t.s.tiny)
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
        store(<floating*>t.floor + r, load(<floating*>t.square + r) * kept - tiny)
