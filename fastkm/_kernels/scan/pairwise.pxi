# The distance from every row to every centre, from coordinate differences.
#
# Uses: core/memory, core/vectors, core/range, core/matrix, core/formula, core/cost, core/rows,
# Uses: core/tasks, scan/packing, scan/packed, scan/tile, scan/sparse

cdef enum:
    ROW_GROUP = 4 + TILE_VECTORS // 2  # rows measured at once, whose sums fill the registers

# Rounding a row of length one to float32 moves it by up to 2^-24: 1e-6 of this square's root.
cdef double SMALLEST_CHORD = 2.0 ** -8


cdef struct Runs:  # of centres, whose weighted distances are written as one sum each
    const double* weights  # NULL where every distance is written
    const Py_ssize_t* ends
    Py_ssize_t count


cdef Runs runs_of(weights, ends) except *:
    if weights is None:
        return Runs(NULL, NULL, 0)
    return Runs(<double*>address(weights), <Py_ssize_t*>address(ends), len(ends))


cdef void add_up_runs(const Runs* runs, const floating* distances, double* out) noexcept nogil:
    cdef Py_ssize_t run, k = 0
    cdef Vector[double] part, sums
    for run in range(runs.count):
        sums = broadcast(<double>0)
        while k + DOUBLE_LANES <= runs.ends[run]:
            if floating is float:
                part = load_doubles(<float*>distances + k)
            else:
                part = load(<double*>distances + k)
            sums = multiply_add(part, load(<double*>runs.weights + k), sums)
            k += DOUBLE_LANES
        out[run] = total(sums)
        while k < runs.ends[run]:
            out[run] += distances[k] * runs.weights[k]
            k += 1


cdef inline Vector[float] read_scaled(const Matrix* x, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    if x.factors == NULL:
        return read_floats(x, i, j)
    return narrow(read_doubles(x, i, j), read_doubles(x, i, j + DOUBLE_LANES))


cdef inline void measure_group(
    const floating* x, const floating* columns, Py_ssize_t d, Py_ssize_t width,
    floating* out, Py_ssize_t count,
) noexcept nogil:
    """Squared distances from ROW_GROUP padded rows to `count` vectors of centres."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), size = round_up(d, PADDING), a, v, j
    cdef Vector[floating] sums[ROW_GROUP][TILE_VECTORS]
    cdef Vector[floating] centers[TILE_VECTORS]
    cdef Vector[floating] gap, value
    for a in range(<Py_ssize_t>ROW_GROUP):
        for v in range(count):
            sums[a][v] = broadcast(<floating>0)
    for j in range(d):
        for v in range(count):
            centers[v] = load(<floating*>columns + (j * TILE_VECTORS + v) * lanes)
        for a in range(<Py_ssize_t>ROW_GROUP):
            value = broadcast(<floating>x[a * size + j])
            for v in range(count):
                gap = value - centers[v]
                sums[a][v] = multiply_add(gap, gap, sums[a][v])
    for a in range(<Py_ssize_t>ROW_GROUP):
        for v in range(count):
            store(out + a * width + v * lanes, sums[a][v])


cdef inline int take_roots(
    const Matrix* x, Py_ssize_t i, const Matrix* centers, floating* squares
) except -1 nogil:
    """Turn row i's squares into distances, redoing those that `floating` cannot hold well."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), k = 0, j
    cdef Vector[floating] square
    cdef uint64_t odd
    cdef double redone
    cdef floating least = SMALLEST_CHORD if floating is float and x.factors != NULL else 1e-30
    while k < centers.n:
        square = load(squares + k)
        store(squares + k, root(square))
        odd = ~(
            less_bits(broadcast(<floating>least), square)
            & less_bits(square, broadcast(<floating>INFINITY))
        ) & first_bits(min(lanes, centers.n - k))
        while odd:
            j = k + lowest_bit(odd)
            odd &= odd - 1
            redone = exact(x, i, centers, j)
            require_finite(redone < INFINITY)
            if floating is float:
                require_single(sqrt(redone))
            squares[j] = <floating>sqrt(redone)
        k += lanes
    return 0


@cython.final
cdef class PairwiseDistances(Divisible):
    """Measures from every row to every centre. It works in float32 where both fit that."""

    cdef const Matrix* x
    cdef Matrix centers
    cdef Matrix out
    cdef void* columns  # [panel of centres][column][centre]
    cdef Py_ssize_t panel
    cdef Runs runs
    cdef bint single

    def __init__(self, Rows rows, centers, out, weights=None, ends=None):
        self.rows, self.runs = rows, runs_of(weights, ends)
        self.single = centers.itemsize == 4 and rows.data.x.kind != FLOAT64
        dtype = np.dtype(np.float32 if self.single else np.float64)
        self.x, self.centers, self.out = &rows.data.x, matrix_of(centers), matrix_of(out)
        self.panel = TILE_VECTORS * VECTOR_BYTES // dtype.itemsize
        panels = np.zeros((round_up(self.centers.n, self.panel), self.centers.d), dtype)
        panels[:self.centers.n] = centers
        panels = panels.reshape(-1, self.panel, self.centers.d).transpose(0, 2, 1).copy()
        self.columns = memcpy(self.take(panels.nbytes), address(panels), panels.nbytes)
        self.over_rows(0, scoring_cost(DOUBLE, self.centers.n, self.x.d) + self.centers.n)

    cdef int work(
        self, int step, Scratch* scratch, Py_ssize_t start, Py_ssize_t stop
    ) except -1 nogil:
        cdef void* rows = borrow_zeros(scratch, ROW_GROUP * padded(self.x) * sizeof(double))
        cdef void* squares = borrow(scratch, ROW_GROUP * (self.centers.n + TILE) * sizeof(double))
        if self.single:
            return measure_rows(self, start, stop, <float*>rows, <float*>squares)
        return measure_rows(self, start, stop, <double*>rows, <double*>squares)


cdef int measure_rows(
    PairwiseDistances pairwise, Py_ssize_t start, Py_ssize_t stop, floating* rows, floating* squares
) except -1 nogil:
    cdef Matrix x = pairwise.x[0]
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), n_centers = pairwise.centers.n
    cdef Py_ssize_t width = round_up(n_centers, pairwise.panel), count, a, j, k
    cdef const floating* columns
    cdef char* out
    while start < stop:
        count = min(<Py_ssize_t>ROW_GROUP, stop - start)
        for a in range(count):
            prefetch_row(&x, min(start + ROW_GROUP + a, stop - 1))
            for j from 0 <= j < x.d by lanes:
                if floating is float:
                    store(rows + a * padded(&x) + j, read_scaled(&x, start + a, j))
                else:
                    store(rows + a * padded(&x) + j, read_doubles(&x, start + a, j))
        k = 0
        while k < n_centers:
            j = k % pairwise.panel
            columns = <floating*>pairwise.columns + (k - j) * x.d + j
            if j == 0 and n_centers - k > pairwise.panel - lanes:
                measure_group(rows, columns, x.d, width, squares + k, TILE_VECTORS)
                k += pairwise.panel
            else:
                measure_group(rows, columns, x.d, width, squares + k, 1)
                k += lanes
        for a in range(count):
            take_roots(&x, start + a, &pairwise.centers, squares + a * width)
            out = <char*>pairwise.out.data + (start + a) * pairwise.out.stride
            if pairwise.runs.weights == NULL:
                memcpy(out, squares + a * width, n_centers * sizeof(floating))
            else:
                add_up_runs(&pairwise.runs, squares + a * width, <double*>out)
        start += count
    return 0


def sparse_distances(PackedCenters packed, array, weights, ends, Py_ssize_t start, Py_ssize_t stop):
    """Write the distances from a range of rows to every centre."""
    cdef const Scoring* s = &packed.s
    cdef Matrix out = matrix_of(array)
    cdef Runs runs = runs_of(weights, ends)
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
            if runs.weights == NULL:
                write_row(&out, i, row)
            else:
                add_up_runs(&runs, row, <double*>(out.data + i * out.stride))
