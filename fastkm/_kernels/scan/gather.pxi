# Brings a tile's rows from wherever they lie into vector lanes, and fetches the next tile's.
#
# Uses: core/memory, core/vectors, core/matrix, core/cost, core/rows, scan/codes, scan/packing,
# Uses: scan/tile

cdef inline void store_columns(
    Vector[floating]* block, floating* out, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), j
    transpose(block)
    for j in range(min(count, lanes)):
        store(out + j * TILE_VECTORS * lanes, block[j])


cdef inline Vector[floating] gather_lanes(
    const Matrix* x, const Data* data, const Py_ssize_t* rows, floating* out
) noexcept nogil:
    """Lay out one vector of rows; return their squared norms."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), size = TILE_VECTORS * lanes, j, r
    cdef Vector[floating] block[FLOAT_LANES]
    cdef Vector[floating] even = broadcast(<floating>0), odd = even, value
    for j from 0 <= j < x.d by lanes:
        for r in range(lanes):
            block[r] = centred(x, rows[r], j, data, <floating>0)
        if x.d - j <= FEW_COLUMNS:
            store_columns(block, out + j * size, FEW_COLUMNS)
        elif 2 * (x.d - j) <= lanes:
            store_columns(block, out + j * size, lanes // 2)
        else:
            store_columns(block, out + j * size, lanes)
        if j + lanes <= x.d:
            for r from 0 <= r < lanes by 2:
                value = load(out + (j + r) * size)
                even = multiply_add(value, value, even)
                value = load(out + (j + r + 1) * size)
                odd = multiply_add(value, value, odd)
    for j in range(x.d & -lanes, x.d):
        value = load(out + j * size)
        even = multiply_add(value, value, even)
    return even + odd


cdef Vector[floating] mask_lanes(floating* columns, Py_ssize_t d) noexcept nogil:
    """Zero the missing values, and add columns that mark the others; return the squared norms."""
    cdef Py_ssize_t size = TILE_VECTORS * VECTOR_BYTES // sizeof(floating), j
    cdef Vector[floating] value, square = broadcast(<floating>0)
    for j in range(d):
        value = load(columns + j * size)
        store(columns + (d + j) * size, if_known(value, broadcast(<floating>1)))
        store(columns + j * size, known(value))
        square = multiply_add(known(value), known(value), square)
    return square


cdef void gather_floats(Tile* t, floating* columns) noexcept nogil:
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), r, last = 0
    cdef Data data = t.s.data[0]
    cdef Matrix x
    cdef Vector[floating] square
    for r in range(TILE_VECTORS * lanes):
        last = max(last, t.rows[r])
    for r from 0 <= r < TILE_VECTORS * lanes by lanes:
        if floating is float and is_plain(&data.x, last, FLOAT32) and data.short_origin != NULL:
            x = as_plain(&data.x, FLOAT32)
            square = gather_lanes(&x, &data, t.rows + r, columns + r)
        elif floating is float and is_plain(&data.x, last, UINT8) and data.short_origin != NULL:
            x = as_plain(&data.x, UINT8)
            square = gather_lanes(&x, &data, t.rows + r, columns + r)
        elif is_plain(&data.x, last, FLOAT64):
            x = as_plain(&data.x, FLOAT64)
            square = gather_lanes(&x, &data, t.rows + r, columns + r)
        else:
            square = gather_lanes(&data.x, &data, t.rows + r, columns + r)
        if data.x.has_missing:
            square = mask_lanes(columns + r, data.x.d)
        store(<floating*>t.square + r, square)


cdef void gather_bytes(Tile* t) noexcept nogil:
    """Four codes travel as one float's bits."""
    cdef const Scoring* s = t.s
    cdef Py_ssize_t size = code_bytes(&s.centers), first, r, j
    cdef const uint8_t* codes[FLOAT_LANES]
    cdef Vector[float] block[FLOAT_LANES]
    cdef Coding coding
    for first from 0 <= first < TILE by FLOAT_LANES:
        if s.codes == NULL:
            encode_rows(&t.coder, s.data, t.rows + first, FLOAT_LANES)
            memcpy(codes, t.coder.codes, sizeof(codes))
            store(<float*>t.square + first, load(<float*>t.coder.square))
            store(t.full_square + first, load(<float*>t.coder.full_square))
            store(t.step + first, load(<float*>t.coder.step))
            store(t.residual + first, load(<float*>t.coder.residual))
        else:
            for r in range(<Py_ssize_t>FLOAT_LANES):
                j = t.rows[first + r]
                codes[r], coding = s.codes + j * size, s.codings[j]
                (<float*>t.square)[first + r] = coding.square
                t.step[first + r], t.residual[first + r] = coding.step, coding.residual
        for j from 0 <= j < size // 4 by FLOAT_LANES:
            for r in range(<Py_ssize_t>FLOAT_LANES):
                block[r] = load(<float*>codes[r] + j)
            store_columns(block, <float*>t.columns + j * TILE + first, FLOAT_LANES)


cdef inline void gather(Tile* t, floating _) noexcept nogil:
    if t.s.precision == BYTES:
        gather_bytes(t)
    else:
        gather_floats(t, <floating*>t.columns)


cdef inline void prepare_fetch(Tile* t) noexcept nogil:
    """Spread the fetching of the next tile's rows over the scoring of this one."""
    cdef const Scoring* s = t.s
    cdef Fetch* f = &t.fetch
    cdef Py_ssize_t columns = s.centers.d, r
    if s.precision == BYTES:
        columns = (columns + 3) >> 2
    if s.precision == BYTES and s.codes != NULL:
        f.data, f.stride, f.size = <char*>s.codes, 4 * columns, round_up(4 * columns, VECTOR_BYTES)
        for r in range(f.count if f.rows != NULL else 0):
            prefetch(s.codings + f.rows[r])
    else:
        f.data, f.stride = s.data.x.data, s.data.x.stride
        f.size = bytes_read(&s.data.x)
    f.next = f.end = NULL
    if f.rows == NULL:  # one run of bytes
        f.next = f.data + (t.rows[0] + t.size) * f.stride
        f.end, f.count = f.next + (f.count * f.stride if f.stride <= 2 * f.size else 0), 0
    cdef Py_ssize_t steps = (t.n_listed // GROUP + 1) * ((columns - 1) // STRETCH + 1)
    spread(f, steps)
    if s.precision == BYTES:
        f, r = &t.values, bytes_read(&s.data.x)
        f[0] = Fetch(&t.rows[0], t.count, s.data.x.data, s.data.x.stride, r, NULL, NULL, 0)
        if t.mostly_close:
            spread(f, steps)
        t.mostly_close = False


cdef inline void spread(Fetch* f, Py_ssize_t steps) noexcept nogil:
    cdef Py_ssize_t lines = (f.end - f.next + f.count * (f.size + 2 * LINE)) // LINE
    f.share = 1 + <int32_t>(<float>lines / steps)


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
