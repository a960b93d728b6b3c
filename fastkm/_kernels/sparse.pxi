# Sparse rows. They are scored in float64 about a sparse origin, with work in proportion to
# their stored values, and share everything above that with dense rows.

# Below this share of |x|² + |c|², a distance from dot products has lost too many digits.
cdef double CANCELLED = 1e-4

ctypedef fused Word:
    uint32_t
    uint64_t

cdef enum:
    DOT_VECTORS = 6  # of centres, whose sums stay in registers over a row
    MARKED_COLUMNS = 2048  # at once, in the nearest cache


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


cdef inline double gap_at(
    const Entries* row, const Point* point, Py_ssize_t p, Py_ssize_t* column
) noexcept nogil:
    """Term p of the row less the point: first the row's columns, then those that it lacks."""
    if p < row.count:
        column[0] = row.columns[p]
        return value_at(row, p) - point.values[column[0]] if point.count else value_at(row, p)
    column[0] = point.columns[p - row.count]
    if binary_search(row.columns, row.columns + row.count, <int32_t>column[0]):
        return 0
    return -point.values[column[0]]


cdef double merge(const Entries* x, const Entries* c, const int32_t* names) noexcept nogil:
    """The exact formula, less the columns where both are zero, which add nothing."""
    cdef double sums[PARTS]
    cdef Entries center = c[0]
    cdef Py_ssize_t p, q = 0, column
    cdef double gap
    memset(sums, 0, sizeof(sums))
    for p in range(x.count + 1):
        column = x.columns[p] if p < x.count else INT64_MAX
        while q < center.count and column_at(&center, q) < column:
            add_square(sums, names, column_at(&center, q), value_at(&center, q))
            q += 1
        if p < x.count:
            gap = value_at(x, p)
            if q < center.count and column_at(&center, q) == column:
                gap, q = gap - value_at(&center, q), q + 1
            add_square(sums, names, column, gap)
    for p in range(4):
        sums[p] += sums[p + 4]
    return (sums[0] + sums[2]) + (sums[1] + sums[3])


cdef inline Py_ssize_t column_at(const Entries* row, Py_ssize_t p) noexcept nogil:
    return p if row.columns == NULL else row.columns[p]


cdef inline void add_square(
    double* sums, const int32_t* names, Py_ssize_t column, double gap
) noexcept nogil:
    sums[(column if names == NULL else names[column]) & (PARTS - 1)] += gap * gap


cdef double sparse_exact(
    const Matrix* a, Py_ssize_t i, const Matrix* b, Py_ssize_t k
) noexcept nogil:
    cdef Entries x = entries_of(a, i), c = entries_of(b, k)
    return merge(&x, &c, a.names)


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


cdef void transpose_centers(Scoring* s, Py_ssize_t first, char* spare) noexcept nogil:
    """Write a vector's worth of centres, times -2, as [slot][centre]; note their norms.

    `slots` is [column][vector]. Most words are in few clusters, so all zero vectors share slot 0.
    """
    cdef Vector[double] block[FLOAT_LANES]
    cdef Vector[double] squares = broadcast(<double>0), zero = squares, gap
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
            gap = block[lane] - broadcast(<double>s.data.origin[j + lane])
            squares = squares + gap * gap
            nonzero = less_bits(zero, gap) | less_bits(gap, zero)
            store(<double*>(out + (used + 1) * stride), gap * broadcast(<double>-2))
            used += nonzero != 0
            slots[(j + lane) * (stride // VECTOR_BYTES)] = used * (nonzero != 0)
            nonzero = short_enough & (less_bits(zero, block[lane]) | less_bits(block[lane], zero))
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
            keep_best(t, <Vector[double]*>block, v, k, DOUBLE_LANES)


cdef double add_entries(
    double* sums, const Matrix* m, Py_ssize_t i, Point anchor, double weight
) noexcept nogil:
    """Add row i less the anchor, times `weight`, to dense sums; return its squared norm."""
    cdef Entries x = entries_of(m, i)
    cdef double square = 0, value
    cdef Py_ssize_t p, j = 0
    for p in range(x.count + anchor.count):
        value = gap_at(&x, &anchor, p, &j)
        sums[j] += weight * value
        square += value * value
    return square


def mark_nonzero(centers, marks, Py_ssize_t start, Py_ssize_t stop):
    """Mark the columns of a range in which any float32 or float64 centre is not zero."""
    cdef Matrix c = matrix_of(centers)
    cdef uint8_t* used = <uint8_t*>address(marks)
    cdef uint64_t words[MARKED_COLUMNS]
    with nogil:
        while start < stop:
            if c.itemsize == 8:
                mark_words(&c, <uint64_t*>words, used, start, stop)
            else:
                mark_words(&c, <uint32_t*>words, used, start, stop)
            start += MARKED_COLUMNS


cdef inline void mark_words(
    const Matrix* c, Word* words, uint8_t* used, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """On bits, in loops without branches, which the compiler turns into vectors."""
    cdef Py_ssize_t j, k, count = min(stop - start, <Py_ssize_t>MARKED_COLUMNS)
    cdef const Word* values
    memset(words, 0, count * sizeof(Word))
    for k in range(c.n):
        values = <Word*>(c.data + k * c.stride) + start
        for j in range(count):
            words[j] |= values[j]
    for j in range(count):
        used[start + j] |= words[j] != 0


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
                if out.kind == FLOAT32:
                    require_single(row[k])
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
