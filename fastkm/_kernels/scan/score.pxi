# Scores a tile of rows against centres. Rows lie in the lanes and centres are broadcast, so
# that the running minimum needs no step across lanes.
#
# Uses: scan/packing, scan/tile, scan/gather, scan/sparse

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
    for j in range(s.centers.d):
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


cdef inline void score_bytes(
    Tile* t, const int32_t* ids, Py_ssize_t place, Py_ssize_t count
) noexcept nogil:
    cdef const Scoring* s = t.s
    cdef Py_ssize_t a, v, j
    cdef const int32_t* centers[GROUP]
    cdef const Center* terms[GROUP]
    cdef Vector[int32_t] sums[TILE_VECTORS][GROUP]
    cdef Vector[int32_t] x[TILE_VECTORS]
    cdef Vector[int32_t] c
    cdef Vector[float] scores[GROUP]
    cdef Vector[float] step
    for a in range(count):
        centers[a] = <int32_t*>(s.vectors + ids[place + a] * s.stride)
        terms[a] = s.terms + ids[place + a]
        for v in range(<Py_ssize_t>TILE_VECTORS):
            sums[v][a] = broadcast(<int32_t>terms[a].offset)
    for j in range((s.centers.d + 3) >> 2):
        if j & (STRETCH - 1) == 0:
            fetch_some(&t.fetch)
        for v in range(<Py_ssize_t>TILE_VECTORS):
            x[v] = load(<int32_t*>t.columns + j * TILE + v * FLOAT_LANES)
        for a in range(count):
            c = broadcast(<int32_t>centers[a][j])
            for v in range(<Py_ssize_t>TILE_VECTORS):
                sums[v][a] = dot_bytes(sums[v][a], x[v], c)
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


cdef inline void score_dense(Tile* t, floating _) noexcept nogil:
    cdef const int32_t* ids = t.listed
    cdef Py_ssize_t count = t.n_listed, place = 0
    prepare_fetch(t)
    if t.s.precision == BYTES:
        gather_bytes(t)
    else:
        gather_floats(t, <floating*>t.columns)
    while place + GROUP <= count + 1:
        score_group(t, ids, place, GROUP, _)
        place += GROUP
    if count - place > 2:  # constant sizes, so that each is compiled on its own
        score_group(t, ids, place, 4, _)
    elif count > place:
        score_group(t, ids, place, 2, _)


cdef void score_tile(Tile* t, floating _) noexcept nogil:
    """Score the tile's rows against the listed centres."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), r
    cdef Vector[floating] kept = broadcast(<floating>(1 - t.s.g))
    cdef Vector[floating] tiny = broadcast(<floating>t.s.tiny)
    t.rows_scored += t.count
    t.pairs_scored += t.count * t.n_listed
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
    for r from 0 <= r < TILE_VECTORS * lanes by lanes:
        store(<floating*>t.floor + r, load(<floating*>t.square + r) * kept - tiny)
