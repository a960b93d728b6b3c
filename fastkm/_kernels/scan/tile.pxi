# A tile: the few dozen rows that a task works on at once, and all that it learns about them.
#
# Uses: core/memory, core/vectors, core/matrix, core/cost, scan/codes, scan/packing

cdef enum:
    TILE = TILE_VECTORS * FLOAT_LANES  # rows; half as many in double precision
    MOST_ROWS = 64  # of a tile in any build, so that one word has a bit for each
    STRETCH = CODE_BLOCK // 4  # columns, or words of codes, between steps of prefetching
    FEW_COLUMNS = 4  # transposing only these takes a third of the shuffles

cdef struct Fetch:  # a walk over a tile's cache lines
    const Py_ssize_t* rows  # NULL where they follow this tile's
    Py_ssize_t count
    const char* data
    Py_ssize_t stride
    Py_ssize_t size
    const char* next
    const char* end
    Py_ssize_t share  # lines in one step

cdef struct Tile:
    const Scoring* s
    Py_ssize_t size  # rows that fit
    Py_ssize_t count  # rows that are there
    Py_ssize_t rows[TILE]
    void* columns  # [column][row]
    bint is_gathered  # already, so that scoring reads no row
    void* scores  # [centre][row]
    uint32_t* survivors  # pairs, as centre * MOST_ROWS + row
    Coder coder  # for rows that are coded as they are read
    const int32_t* listed  # the centres to score, and then the padding centre
    Py_ssize_t n_listed
    const float* gaps  # where not NULL, from the rows' pivot to the listed centres, ascending
    float reach[TILE]  # from that pivot to each row
    Py_ssize_t rows_scored
    Py_ssize_t pairs_scored
    double exact_calls
    Fetch fetch
    Fetch values  # of this tile's coded rows, if the last tile had to read most of its own
    bint mostly_close
    # One value a row, in the estimate's precision.
    double square[TILE]
    double best[TILE]
    double second[TILE]
    double place[TILE]  # of the best centre in the list that was scored
    double floor[TILE]
    double cutoff[TILE]  # a centre that scores higher cannot be nearest
    float full_square[TILE]  # before coding, of rows that are coded as they are read
    float step[TILE]
    float residual[TILE]
    # The verdict: the nearest centre, and bounds on the distance to it and to any other.
    int32_t labels[TILE]
    float upper[TILE]
    float lower[TILE]


cdef Tile* new_tile(Scratch* scratch, const Scoring* s) except NULL nogil:
    cdef Tile* t = <Tile*>borrow(scratch, sizeof(Tile))
    cdef Py_ssize_t d = round_up(s.depth, PADDING), line = TILE_VECTORS * VECTOR_BYTES, r
    t.s, t.listed, t.n_listed = s, s.everyone, s.centers.n
    t.rows_scored = t.pairs_scored = t.fetch.count = 0
    t.mostly_close = False
    t.exact_calls = 0
    t.fetch.rows = NULL
    t.gaps = NULL
    t.is_gathered = False
    t.size = TILE // 2 if s.precision == DOUBLE else TILE
    if s.data.x.starts != NULL:
        t.columns = borrow(scratch, DOUBLE_LANES * s.stride)
    else:
        t.columns = borrow(scratch, (d // 4 + PADDING if s.precision == BYTES else d) * line)
    t.scores = borrow(scratch, (s.centers.n + PADDING) * line)
    t.survivors = <uint32_t*>borrow(scratch, s.centers.n * t.size * sizeof(uint32_t))
    if s.precision == BYTES and s.codes == NULL:
        prepare_coder(&t.coder, scratch, &s.data.x)
        t.coder.codes[0] = <uint8_t*>borrow(scratch, FLOAT_LANES * d)
        for r in range(1, <Py_ssize_t>FLOAT_LANES):
            t.coder.codes[r] = t.coder.codes[0] + r * d
    return t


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


cdef inline void take_spread(Tile* t, Py_ssize_t count) noexcept nogil:
    """Fill the tile with rows from all over the table."""
    cdef Py_ssize_t r
    t.count = count
    for r in range(count):
        t.rows[r] = (2 * r + 1) * t.s.data.x.n // (2 * count)


cdef inline Vector[floating] least_margins(
    const Tile* t, Py_ssize_t place, const floating* cutoffs
) noexcept nogil:
    """For a vector of listed centres, the least by which any row's score is above its cutoff."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), a, r
    cdef const floating* scores = <floating*>t.scores + place * TILE_VECTORS * lanes
    cdef Vector[floating] block[FLOAT_LANES]
    for a in range(lanes):  # those past the list hold anything
        block[a] = load(cutoffs) - load(scores)  # negated
        for r from lanes <= r < TILE_VECTORS * lanes by lanes:
            block[a] = maximum(block[a], load(cutoffs + r) - load(scores + r))
        scores += TILE_VECTORS * lanes
    return broadcast(<floating>0) - reduce_each(<Vector[floating]*>block, False)
