# Sparse rows. They are scored in float64 about a sparse origin, with work in proportion to
# their stored values, and share everything above that with dense rows.
#
# Uses: core/memory, core/vectors, core/matrix, core/entries, core/formula, scan/packing, scan/tile,
# Uses: scan/ranking

# Below this share of |x|² + |c|², a distance from dot products has lost too many digits.
cdef double CANCELLED = 1e-4

cdef enum:
    DOT_VECTORS = 6  # of centres, whose sums stay in registers over a row


cdef double distance(const Scoring* s, Py_ssize_t i, Py_ssize_t k) noexcept nogil:
    """The squared distance from row i to centre k, for a figure rather than for a label."""
    if s.data.x.starts == NULL:
        return exact(&s.data.x, i, &s.centers, k)
    cdef Entries x = entries_of(&s.data.x, i)
    cdef Point origin = s.data.sparse_origin
    cdef const char* center = s.centers.data + k * s.centers.stride
    cdef double squares = s.terms[k].square, dot = 0, value, other
    cdef Py_ssize_t p, j = 0
    for p in range(x.count + origin.count):
        value = gap_at(&x, &origin, p, &j)
        other = (<float*>center)[j] if s.centers.kind == FLOAT32 else (<double*>center)[j]
        squares += value * value
        dot += value * (other - origin.values[j] if origin.count else other)
    if CANCELLED * squares < squares - 2 * dot < INFINITY:
        return squares - 2 * dot
    return sparse_exact(&s.data.x, i, &s.centers, k)


cdef inline double some_dots(
    const Scoring* s, const Entries* x, Py_ssize_t first, Py_ssize_t count, double* out
) noexcept nogil:
    """Write -2 x·c for `count` vectors of centres, from vector `first` on; return |x|²."""
    cdef Vector[double] sums[DOT_VECTORS]
    cdef const char* vectors = s.vectors + first * VECTOR_BYTES
    cdef const uint32_t* slots
    cdef double square = 0, value
    cdef Point origin = s.data.sparse_origin
    cdef Py_ssize_t stride = s.stride, p, v, j = 0
    for v in range(count):
        sums[v] = broadcast(<double>0)
    for p in range(x.count + origin.count):
        value = gap_at(x, &origin, p, &j)
        slots = s.slots + j * (stride // VECTOR_BYTES) + first
        square += value * value
        for v in range(count):
            sums[v] = multiply_add(
                broadcast(value),
                load(<double*>(vectors + slots[v] * stride) + v * DOUBLE_LANES),
                sums[v],
            )
    for v in range(count):
        store(out + (first + v) * DOUBLE_LANES, sums[v])
    return square


cdef double sparse_dots(const Scoring* s, Py_ssize_t i, double* out) noexcept nogil:
    """Write -2 x·c for row i and every centre; return |x|²."""
    cdef Entries x = entries_of(&s.data.x, i)
    cdef Py_ssize_t v = 0, count = s.stride // VECTOR_BYTES
    cdef double square = 0
    while v + DOT_VECTORS <= count:
        square = some_dots(s, &x, v, DOT_VECTORS, out)
        v += DOT_VECTORS
    while v + 2 <= count:
        square = some_dots(s, &x, v, 2, out)
        v += 2
    return some_dots(s, &x, v, 1, out) if v < count else square


cdef void score_sparse(Tile* t) noexcept nogil:
    """Centres lie in the lanes here, and a transposition brings the rows back into them."""
    cdef const Scoring* s = t.s
    cdef Py_ssize_t width = s.stride // 8, count = s.stride // VECTOR_BYTES, v, r, k, p
    cdef double* dots = <double*>t.columns
    cdef Vector[double] block[FLOAT_LANES]
    cdef Entries coming
    for v in range(<Py_ssize_t>TILE_VECTORS):
        for r in range(v * DOUBLE_LANES, (v + 1) * DOUBLE_LANES):
            coming = entries_of(&s.data.x, t.rows[min(r + 1, t.size - 1)])
            for p in range(min(coming.count, 32)):
                prefetch_bytes(<char*>(s.slots + coming.columns[p] * count), min(4 * count, LINE))
            t.square[r] = sparse_dots(s, t.rows[r], dots + r % DOUBLE_LANES * width)
        for k from 0 <= k < s.centers.n by DOUBLE_LANES:
            for r in range(<Py_ssize_t>DOUBLE_LANES):
                block[r] = load(dots + r * width + k)
            transpose(<Vector[double]*>block)
            for r in range(<Py_ssize_t>DOUBLE_LANES):
                block[r] = block[r] + broadcast(<double>s.terms[min(k + r, s.centers.n)].bias)
            keep_lines(t, <Vector[double]*>block, v, k, DOUBLE_LANES, DOUBLE_LANES)
