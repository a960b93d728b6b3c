# Scores a tile of rows against centres. Rows lie in the lanes and centres are broadcast, so
# that the running minimum needs no step across lanes.

cdef enum:
    TILE = TILE_VECTORS * FLOAT_LANES  # rows; half as many in double precision
    STRETCH = 16  # columns scored between steps of prefetching
    FEW_COLUMNS = 4  # transposing only these takes a third of the shuffles

cdef struct Fetch:  # a walk over the next tile's cache lines
    const Py_ssize_t* rows  # NULL where they follow this tile's
    Py_ssize_t count
    const char* data
    Py_ssize_t stride
    Py_ssize_t size
    const char* next
    const char* end
    Py_ssize_t share  # lines in one step

cdef struct Survivor:
    Py_ssize_t place
    uint64_t rows  # a bit for each row of the tile

cdef struct Tile:
    const Scoring* s
    Py_ssize_t size  # rows that fit
    Py_ssize_t count  # rows that are there
    Py_ssize_t rows[TILE]
    void* columns  # [column][row]
    void* scores  # [centre][row]
    Survivor* survivors
    uint8_t* codes  # for rows that are coded as they are read
    float* spare
    const int32_t* listed  # the centres to score, ascending, and then the padding centre
    Py_ssize_t n_listed
    Py_ssize_t rows_scored
    Py_ssize_t pairs_scored
    double exact_calls
    Fetch fetch
    # One value a row, in the screen's precision.
    double square[TILE]
    double best[TILE]
    double second[TILE]
    double place[TILE]  # of the best centre in the list that was scored
    double floor[TILE]
    double cutoff[TILE]  # a centre that scores higher cannot be nearest
    float step[TILE]
    float residual[TILE]
    # The verdict: the nearest centre, and bounds on the distance to it and to any other.
    int32_t labels[TILE]
    float upper[TILE]
    float lower[TILE]


cdef Tile* new_tile(Arena arena, const Scoring* s) except NULL:
    cdef Tile* t = <Tile*>arena.take(sizeof(Tile))
    cdef Py_ssize_t d = padded(&s.centers), line = TILE_VECTORS * VECTOR_BYTES
    t.s, t.listed, t.n_listed = s, s.everyone, s.centers.n
    t.rows_scored = t.pairs_scored = t.fetch.count = 0
    t.exact_calls = 0
    t.fetch.rows = NULL
    t.size = TILE // 2 if s.precision == DOUBLE else TILE
    if s.data.x.starts != NULL:
        t.columns = arena.take(DOUBLE_LANES * s.stride)
    else:
        t.columns = arena.take((d // 4 + PADDING if s.precision == BYTES else d) * line)
    t.scores = arena.take((s.centers.n + PARTS) * line)
    t.survivors = <Survivor*>arena.take(s.centers.n * sizeof(Survivor))
    if s.precision == BYTES and s.codes == NULL:
        t.codes = <uint8_t*>arena.take(FLOAT_LANES * d)
        t.spare = <float*>arena.take(d * sizeof(float))
    return t


cdef inline void transpose(Vector[floating]* block) noexcept nogil:
    """Turn a square of lanes about its diagonal, by log2(lanes) perfect shuffles."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), i, span = 1
    cdef Vector[floating] before[FLOAT_LANES]
    while span < lanes:
        for i in range(lanes):
            before[i] = block[i]
        for i in range(lanes // 2):
            block[2 * i] = zip_low(before[i], before[i + lanes // 2])
            block[2 * i + 1] = zip_high(before[i], before[i + lanes // 2])
        span *= 2


cdef inline void store_columns(
    Vector[floating]* block, floating* out, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), j
    transpose(block)
    for j in range(min(count, lanes)):
        store(out + j * TILE_VECTORS * lanes, block[j])


cdef inline void gather_lanes(
    const Matrix* x, const Data* data, const Py_ssize_t* rows, floating* out
) noexcept nogil:
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), j = 0, r
    cdef Vector[floating] block[FLOAT_LANES]
    while j < x.d:
        for r in range(lanes):
            block[r] = centred(x, rows[r], j, data, <floating>0)
        if x.d - j <= FEW_COLUMNS:
            store_columns(block, out + j * TILE_VECTORS * lanes, FEW_COLUMNS)
        else:
            store_columns(block, out + j * TILE_VECTORS * lanes, lanes)
        j += lanes


cdef void gather_floats(Tile* t, floating* columns) noexcept nogil:
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), size = TILE_VECTORS * lanes
    cdef Py_ssize_t v, j, last = 0
    cdef Data data = t.s.data[0]
    cdef Matrix x
    cdef Vector[floating] value
    cdef Vector[floating] square[TILE_VECTORS]
    for j in range(size):
        last = max(last, t.rows[j])
    for v in range(<Py_ssize_t>TILE_VECTORS):
        if floating is float and is_plain(&data.x, last, FLOAT32) and data.short_origin != NULL:
            x = as_plain(&data.x, FLOAT32)
            gather_lanes(&x, &data, t.rows + v * lanes, columns + v * lanes)
        elif is_plain(&data.x, last, FLOAT64):
            x = as_plain(&data.x, FLOAT64)
            gather_lanes(&x, &data, t.rows + v * lanes, columns + v * lanes)
        else:
            gather_lanes(&data.x, &data, t.rows + v * lanes, columns + v * lanes)
    for v in range(<Py_ssize_t>TILE_VECTORS):
        square[v] = broadcast(<floating>0)
    for j in range(data.x.d):
        for v in range(<Py_ssize_t>TILE_VECTORS):
            value = load(columns + j * size + v * lanes)
            square[v] = multiply_add(value, value, square[v])
    for v in range(<Py_ssize_t>TILE_VECTORS):
        store(<floating*>t.square + v * lanes, square[v])


cdef void gather_bytes(Tile* t) noexcept nogil:
    """Four codes travel as one float's bits."""
    cdef const Scoring* s = t.s
    cdef Py_ssize_t size = code_bytes(&s.centers), first, r, j
    cdef const uint8_t* codes[FLOAT_LANES]
    cdef Vector[float] block[FLOAT_LANES]
    cdef Coding coding
    for first from 0 <= first < TILE by FLOAT_LANES:
        for r in range(<Py_ssize_t>FLOAT_LANES):
            j = t.rows[first + r]
            if s.codes == NULL:
                codes[r] = t.codes + r * size
                encode_row(s.data, j, t.spare, t.codes + r * size, &coding)
            else:
                codes[r], coding = s.codes + j * size, s.codings[j]
            (<float*>t.square)[first + r] = coding.square
            t.step[first + r], t.residual[first + r] = coding.step, coding.residual
        for j from 0 <= j < size // 4 by FLOAT_LANES:
            for r in range(<Py_ssize_t>FLOAT_LANES):
                block[r] = load(<float*>codes[r] + j)
            store_columns(block, <float*>t.columns + j * TILE + first, FLOAT_LANES)


cdef inline void keep_best(
    Tile* t, Vector[floating]* scores, Py_ssize_t v, Py_ssize_t place, Py_ssize_t count
) noexcept nogil:
    """Record a group's scores for one vector of rows, and update each row's two lowest."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), r = v * lanes, a
    cdef Vector[floating] best = load(<floating*>t.best + r)
    cdef Vector[floating] second = load(<floating*>t.second + r)
    cdef Vector[floating] where = load(<floating*>t.place + r)
    cdef floating* out = <floating*>t.scores + place * TILE_VECTORS * lanes + r
    for a in range(count):
        store(out + a * TILE_VECTORS * lanes, scores[a])
        second = minimum(second, maximum(best, scores[a]))
        where = if_less(scores[a], best, broadcast(<floating>(place + a)), where)
        best = minimum(best, scores[a])
    store(<floating*>t.best + r, best)
    store(<floating*>t.second + r, second)
    store(<floating*>t.place + r, where)


cdef inline void fetch_some(Fetch* f) noexcept nogil:
    cdef const char* p = f.next
    cdef Py_ssize_t lines = f.share
    while lines > 0:
        if p >= f.end:
            if f.count == 0:
                break
            p = f.data + f.rows[0] * f.stride
            f.rows, f.count, f.end = f.rows + 1, f.count - 1, p + f.size - 1
            prefetch(f.end)
            lines -= 1
        prefetch(p)
        p += LINE
        lines -= 1
    f.next = p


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


cdef inline void plan_fetch(Tile* t) noexcept nogil:
    """Spread the fetching of the next tile's rows over the scoring of this one."""
    cdef const Scoring* s = t.s
    cdef Fetch* f = &t.fetch
    cdef Py_ssize_t columns = s.centers.d, r
    if s.precision == BYTES:
        columns = (columns + 3) >> 2
    if s.precision == BYTES and s.codes != NULL:
        f.data, f.stride, f.size = <char*>s.codes, 4 * columns, 4 * columns
        for r in range(f.count if f.rows != NULL else 0):
            prefetch(s.codings + f.rows[r])
    else:
        f.data, f.stride = s.data.x.data, s.data.x.stride
        f.size = s.centers.d * s.data.x.itemsize
    f.next = f.end = NULL
    if f.rows == NULL:  # one run of bytes
        f.next = f.data + (t.rows[0] + t.size) * f.stride
        f.end, f.count = f.next + (f.count * f.stride if f.stride <= 2 * f.size else 0), 0
    r = (f.end - f.next + f.count * (f.size + 2 * LINE)) // LINE
    f.share = 1 + <int32_t>(<float>r / ((t.n_listed // GROUP + 1) * ((columns - 1) // STRETCH + 1)))


cdef inline void score_dense(Tile* t, floating _) noexcept nogil:
    cdef const int32_t* ids = t.listed
    cdef Py_ssize_t count = t.n_listed, place = 0
    plan_fetch(t)
    if t.s.precision == BYTES:
        gather_bytes(t)
    else:
        gather_floats(t, <floating*>t.columns)
    while place + GROUP <= count + 1:
        score_group(t, ids, place, GROUP, _)
        place += GROUP
    while place < count:
        score_group(t, ids, place, SMALL_GROUP, _)
        place += SMALL_GROUP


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


cdef inline void take_range(Tile* t, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """Fill the tile with the first rows of a range."""
    cdef Py_ssize_t r
    t.count = min(t.size, stop - start)
    t.fetch.count = min(t.size, stop - start - t.count)
    t.fetch.rows = NULL
    for r in range(<Py_ssize_t>TILE):
        t.rows[r] = start + r


cdef inline void take_listed(Tile* t, const Py_ssize_t* rows, Py_ssize_t count) noexcept nogil:
    """Fill the tile with the first rows of a list."""
    cdef Py_ssize_t r
    t.count = min(t.size, count)
    t.fetch.count, t.fetch.rows = min(t.size, count - t.count), rows + t.count
    for r in range(t.count):
        t.rows[r] = rows[r]
