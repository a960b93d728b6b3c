# Sparse rows. They are scored in float64 about a zero origin, with work in proportion to their
# stored values, and share everything above that with dense rows.

# Below this share of |x|² + |c|², a distance from dot products has lost too many digits.
cdef double CANCELLED = 1e-4

cdef enum:
    DOT_VECTORS = 6  # of centres, whose sums stay in registers over a row


cdef inline double value_at(const Entries* row, Py_ssize_t p) noexcept nogil:
    return row.factor * ((<float*>row.values)[p] if row.single else (<double*>row.values)[p])


cdef inline Entries entries_of(const Matrix* m, Py_ssize_t i) noexcept nogil:
    cdef Entries row
    if m.compact != NULL and m.compact[i].columns != NULL:
        return m.compact[i]
    row.single, row.factor = m.kind == FLOAT32, 1 if m.factors == NULL else m.factors[i]
    if m.starts == NULL:
        row.values, row.count = m.data + i * m.stride, m.d
        row.columns = NULL
    else:
        row.values, row.count = m.data + m.starts[i] * m.itemsize, m.starts[i + 1] - m.starts[i]
        row.columns = m.columns + m.starts[i]
    return row


cdef double merge(const Entries* x, const Entries* c) noexcept nogil:
    """The exact formula, less the columns where both are zero, which add nothing."""
    cdef double sums[PARTS]
    cdef Py_ssize_t p = 0, q = 0, left, right
    cdef double gap
    memset(sums, 0, sizeof(sums))
    while p < x.count or q < c.count:
        left = x.columns[p] if p < x.count else INT64_MAX
        right = INT64_MAX if q == c.count else q if c.columns == NULL else c.columns[q]
        gap = (value_at(x, p) if left <= right else 0) - (value_at(c, q) if right <= left else 0)
        sums[min(left, right) % PARTS] += gap * gap
        p += left <= right
        q += right <= left
    for p in range(4):
        sums[p] += sums[p + 4]
    return (sums[0] + sums[2]) + (sums[1] + sums[3])


cdef double sparse_exact(
    const Matrix* a, Py_ssize_t i, const Matrix* b, Py_ssize_t k
) noexcept nogil:
    cdef Entries x = entries_of(a, i), c = entries_of(b, k)
    return merge(&x, &c)


cdef double distance(const Scoring* s, Py_ssize_t i, Py_ssize_t k) noexcept nogil:
    """The squared distance from row i to centre k, for a figure rather than for a label."""
    if s.data.x.starts == NULL:
        return exact(&s.data.x, i, &s.centers, k)
    cdef Entries x = entries_of(&s.data.x, i)
    cdef const char* center = s.centers.data + k * s.centers.stride
    cdef double squares = s.terms[k].square, dot = 0, value
    cdef Py_ssize_t p, j
    for p in range(x.count):
        value, j = value_at(&x, p), x.columns[p]
        squares += value * value
        dot += value * ((<float*>center)[j] if s.centers.kind == FLOAT32 else (<double*>center)[j])
    if CANCELLED * squares < squares - 2 * dot < INFINITY:
        return squares - 2 * dot
    return sparse_exact(&s.data.x, i, &s.centers, k)


cdef void transpose_centers(Scoring* s, Py_ssize_t first, char* spare) noexcept nogil:
    """Write a vector's worth of centres, times -2, as [slot][centre]; note their norms.

    `slots` is [column][vector]. Most words are in few clusters, so all zero vectors share slot 0.
    """
    cdef Vector[double] block[FLOAT_LANES]
    cdef Vector[double] squares = broadcast(<double>0), zero = squares
    cdef Py_ssize_t count = min(<Py_ssize_t>DOUBLE_LANES, s.centers.n - first), a, j, lane
    cdef Entries* compact = s.centers.compact + first
    cdef double column[DOUBLE_LANES]
    cdef char* out = s.vectors + first * sizeof(double)
    cdef uint32_t* slots = s.slots + first // DOUBLE_LANES
    cdef Py_ssize_t stride = s.stride, used = 0
    cdef Matrix centers = s.centers
    cdef uint64_t nonzero, short_enough = first_bits(count)
    store(<double*>out, zero)
    for a in range(count):  # a centre as sparse as a row keeps its entries too, for `merge`
        compact[a] = Entries(spare, <int32_t*>(spare + 8 * s.data.longest), 0, 1, False)
        spare += 16 * s.data.longest
    for j from 0 <= j < centers.d by DOUBLE_LANES:
        for a in range(<Py_ssize_t>DOUBLE_LANES):
            block[a] = read_doubles(&centers, first + min(a, count - 1), j)
        transpose(<Vector[double]*>block)
        for lane in range(min(<Py_ssize_t>DOUBLE_LANES, centers.d - j)):
            squares = squares + block[lane] * block[lane]
            nonzero = less_bits(zero, block[lane]) | less_bits(block[lane], zero)
            store(<double*>(out + (used + 1) * stride), block[lane] * broadcast(<double>-2))
            used += nonzero != 0
            slots[(j + lane) * (stride // VECTOR_BYTES)] = used * (nonzero != 0)
            nonzero &= short_enough
            store(<double*>column, block[lane])
            while nonzero:
                a = lowest_bit(nonzero)
                nonzero &= nonzero - 1
                if compact[a].count == s.data.longest:
                    compact[a].columns = NULL
                    short_enough &= ~(<uint64_t>1 << a)
                else:
                    (<double*>compact[a].values)[compact[a].count] = column[a]
                    (<int32_t*>compact[a].columns)[compact[a].count] = j + lane
                    compact[a].count += 1
    store(<double*>column, squares)
    for a in range(count):
        s.terms[first + a].square = s.terms[first + a].full_square = column[a]


cdef inline double some_dots(
    const Scoring* s, const Entries* x, Py_ssize_t first, Py_ssize_t count, double* out
) noexcept nogil:
    """Write -2 x·c for `count` vectors of centres, from vector `first` on; return |x|²."""
    cdef Vector[double] sums[DOT_VECTORS]
    cdef const char* vectors = s.vectors + first * VECTOR_BYTES
    cdef const uint32_t* slots
    cdef double square = 0, value
    cdef Py_ssize_t stride = s.stride, p, v
    for v in range(count):
        sums[v] = broadcast(<double>0)
    for p in range(x.count):
        value, slots = value_at(x, p), s.slots + x.columns[p] * (stride // VECTOR_BYTES) + first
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
            keep_best(t, <Vector[double]*>block, v, k, DOUBLE_LANES)


cdef double add_entries(double* sums, const Matrix* m, Py_ssize_t i, double weight) noexcept nogil:
    """Add row i times `weight` to dense sums; return |x|²."""
    cdef Entries x = entries_of(m, i)
    cdef double square = 0, value
    cdef Py_ssize_t p
    for p in range(x.count):
        value = value_at(&x, p)
        sums[x.columns[p]] += weight * value
        square += value * value
    return square


def sparse_distances(Screen screen, array, Py_ssize_t start, Py_ssize_t stop):
    """Write the distances from a range of rows to every centre."""
    cdef const Scoring* s = &screen.s
    cdef Matrix out = matrix_of(array)
    cdef Arena arena = Arena()
    cdef double* row = <double*>arena.take(s.stride)
    cdef Py_ssize_t i, k
    cdef double own, square
    with nogil:
        for i in range(start, stop):
            own = sparse_dots(s, i, row)
            for k in range(s.centers.n):
                square = own + s.terms[k].square + row[k]
                if not CANCELLED * (own + s.terms[k].square) < square < INFINITY:
                    square = sparse_exact(&s.data.x, i, &s.centers, k)
                    require_finite(square < INFINITY)
                row[k] = sqrt(square)
            write_row(&out, i, row)


def columns_ascend(columns, starts, Py_ssize_t width, Py_ssize_t start, Py_ssize_t stop):
    """Whether a range of CSR rows, with int32 indices, lies in bounds and in strict order."""
    cdef const int32_t* column = <int32_t*>address(columns)
    cdef const int32_t* first = <int32_t*>address(starts)
    cdef Py_ssize_t size = len(columns), i = start, p, faults = 0
    with nogil:
        while i < stop and 0 <= first[i] <= first[i + 1] <= size and not faults:
            if first[i] < first[i + 1]:
                faults = column[first[i]] < 0 or column[first[i + 1] - 1] >= width
            for p in range(first[i] + 1, first[i + 1]):
                faults += column[p - 1] >= column[p]
            i += 1
    return i == stop and not faults
