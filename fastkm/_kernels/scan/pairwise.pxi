# The distance from every row to every centre, from coordinate differences.
#
# Uses: core/memory, core/vectors, core/range, core/matrix, core/formula, core/cost, core/rows,
# Uses: core/tasks, scan/packing, scan/packed, scan/tile, scan/gather, scan/sparse

cdef enum:
    ROW_GROUP = 4 + TILE_VECTORS // 2  # rows measured at once, whose sums fill the registers
    SLAB_BYTES = 1 << 15  # of centres that are transposed at once, and then stay in cache
    SLAB_ROWS = 64  # below which reading them for each slab costs less than a copy of the centres

cdef enum:  # the steps
    TRANSPOSE
    BY_ROWS
    BY_SLABS

# Rounding a row of length one to float32 moves it by up to 2^-24: 1e-6 of this square's root.
cdef double SMALLEST_CHORD = 2.0 ** -8


cdef struct Runs:  # of rows in an order, whose first are the centres
    const Py_ssize_t* order  # NULL where every distance is written
    const double* weights
    const Py_ssize_t* ends  # of the centres' runs
    Py_ssize_t count
    const Py_ssize_t* cuts  # between the rows' runs, from zero on
    double* down  # [run of rows][centre]


cdef struct Slab:  # some centres, and where their distances go
    Matrix centers, out
    void* columns  # of dense ones: [panel of centres][column][centre]


cdef void transpose_slab(Matrix centers, floating* out) noexcept nogil:
    """The last centre fills up the last vector."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), size = TILE_VECTORS * lanes, k
    cdef Matrix plain = as_plain(&centers, FLOAT32 if floating is float else FLOAT64)
    cdef floating* first
    for k from 0 <= k < centers.n by lanes:
        first = out + k // size * size * padded(&centers) + k % size
        if k + lanes <= centers.n and is_plain(&centers, k + lanes - 1, plain.kind):
            transpose_lanes(&plain, k, lanes, first)
        else:
            transpose_lanes(&centers, k, min(lanes, centers.n - k), first)


cdef inline void transpose_lanes(
    const Matrix* centers, Py_ssize_t k, Py_ssize_t count, floating* out
) noexcept nogil:
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), j, a
    cdef Vector[floating] block[FLOAT_LANES]
    for j from 0 <= j < centers.d by lanes:
        for a in range(lanes):
            if floating is float:
                block[a] = read_floats(centers, k + min(a, count - 1), j)
            else:
                block[a] = read_doubles(centers, k + min(a, count - 1), j)
        store_columns(block, out + j * TILE_VECTORS * lanes, lanes)


cdef void add_up(
    const Runs* runs, const floating* distances, double weight, double* across, double* down
) noexcept nogil:
    """Add a row's distances to its own sums `across`, and to each centre's sum `down`."""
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
            store(down + k, multiply_add(part, broadcast(weight), load(down + k)))
            k += DOUBLE_LANES
        across[run] = total(sums)
        while k < runs.ends[run]:
            across[run] += distances[k] * runs.weights[k]
            down[k] += distances[k] * weight
            k += 1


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
    """Measures from rows to every centre. It works in float32 where both are dense and fit that."""

    cdef const Matrix* x
    cdef Slab whole
    cdef object owner
    cdef PackedCenters packed  # for sparse rows
    cdef Py_ssize_t panel, line, slab  # centres in a panel; bytes for one; centres in a slab
    cdef bint single
    cdef double cycles  # for a row
    cdef Runs runs  # of the call in progress

    def __init__(self, Rows rows, centers):
        self.rows, self.x, self.whole.centers = rows, &rows.data.x, matrix_of(centers)
        cdef Py_ssize_t k = self.whole.centers.n
        self.owner, self.cycles = centers, scoring_cost(DOUBLE, k, width_of(self.x)) + k
        if self.x.starts != NULL:
            self.packed, self.cycles = PackedCenters(rows, centers, DOUBLE), self.cycles + 8 * k
            return
        self.single = centers.itemsize == 4 and rows.data.x.kind != FLOAT64
        self.panel = TILE if self.single else TILE // 2
        self.line = padded(self.x) * (4 if self.single else 8)
        self.slab = round_up(SLAB_BYTES // self.line + 1, self.panel)

    def write(self, out):
        cdef Py_ssize_t k = self.whole.centers.n
        self.whole.out = matrix_of(out)
        self.runs.order = NULL
        if self.packed is None and self.x.n < min(k, <Py_ssize_t>SLAB_ROWS):
            self.share(BY_SLABS, k, (self.x.n + ROW_GROUP) * self.cycles, self.slab)
        else:
            self.transpose_all()
            self.over_rows(BY_ROWS, self.cycles)

    def sums(self, order, weights, ends, cuts):
        """Weighted distances: of each row by run of centres, and of each run of rows by centre."""
        across = empty_table(len(order), len(ends))
        down = np.zeros((len(cuts) - 1, self.whole.centers.n))
        self.whole.out, self.runs = matrix_of(across), Runs(
            <Py_ssize_t*>address(order), <double*>address(weights), <Py_ssize_t*>address(ends),
            len(ends), <Py_ssize_t*>address(cuts), <double*>address(down),
        )
        self.transpose_all()
        self.share(BY_ROWS, len(down), len(order) * self.cycles, 1)
        return across, down

    cdef transpose_all(self):
        cdef Py_ssize_t k = self.whole.centers.n
        if self.packed is None and self.whole.columns == NULL:
            self.whole.columns = self.take(round_up(k, self.panel) * self.line)
            self.share(TRANSPOSE, k, k * exact_cycles(self.x), self.panel)

    cdef int work(
        self, int step, Scratch* scratch, Py_ssize_t start, Py_ssize_t stop
    ) except -1 nogil:
        cdef Slab slab = self.whole
        if step == TRANSPOSE:
            self.slab_of(start, stop, <char*>slab.columns + start * self.line)
            return 0
        cdef Py_ssize_t first, run, width = self.slab if step == BY_SLABS else slab.centers.n
        cdef void* rows = borrow_zeros(scratch, ROW_GROUP * self.line)
        cdef void* squares = borrow(scratch, ROW_GROUP * (width + TILE) * sizeof(double))
        if step == BY_SLABS:
            slab.columns = borrow(scratch, min(width, round_up(stop, self.panel)) * self.line)
            for first from start <= first < stop by width:
                slab = self.slab_of(first, min(first + width, stop), slab.columns)
                self.measure(&slab, 0, self.x.n, 0, rows, squares)
        elif self.runs.order == NULL:
            self.measure(&slab, start, stop, 0, rows, squares)
        else:
            for run in range(start, stop):
                self.measure(
                    &slab, self.runs.cuts[run], self.runs.cuts[run + 1], run, rows, squares
                )
        return 0

    cdef Slab slab_of(self, Py_ssize_t start, Py_ssize_t stop, void* columns) noexcept nogil:
        """A range of the centres, transposed in `columns`."""
        cdef Slab slab = self.whole
        slab.centers.data += start * slab.centers.stride
        slab.out.data += start * slab.out.itemsize
        slab.centers.n, slab.out.d, slab.columns = stop - start, stop - start, columns
        if self.single:
            transpose_slab(slab.centers, <float*>columns)
        else:
            transpose_slab(slab.centers, <double*>columns)
        return slab

    cdef int measure(
        self, const Slab* slab, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t run, void* rows,
        void* squares,
    ) except -1 nogil:
        if self.packed is not None:
            return measure_sparse(self, start, stop, run, <double*>squares)
        if self.single:
            return measure_dense(self, slab, start, stop, run, <float*>rows, <float*>squares)
        return measure_dense(self, slab, start, stop, run, <double*>rows, <double*>squares)

    cdef inline Py_ssize_t row_at(self, Py_ssize_t place) noexcept nogil:
        return place if self.runs.order == NULL else self.runs.order[place]


cdef inline void hand_in(
    PairwiseDistances job, const Slab* slab, Py_ssize_t place, Py_ssize_t run,
    const floating* distances,
) noexcept nogil:
    cdef char* out = <char*>slab.out.data + place * slab.out.stride
    if job.runs.order != NULL:
        down = job.runs.down + run * slab.centers.n
        add_up(&job.runs, distances, job.runs.weights[place], <double*>out, down)
    elif floating is double:
        write_row(&slab.out, place, distances)
    else:
        memcpy(out, distances, slab.centers.n * sizeof(float))


cdef int measure_dense(
    PairwiseDistances job, const Slab* slab, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t run,
    floating* rows, floating* squares,
) except -1 nogil:
    cdef Matrix x = job.x[0]
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), n_centers = slab.centers.n
    cdef Py_ssize_t width = round_up(n_centers, job.panel), count, a, i, j, k
    cdef const floating* columns
    while start < stop:
        count = min(<Py_ssize_t>ROW_GROUP, stop - start)
        for a in range(count):
            prefetch_row(&x, job.row_at(min(start + ROW_GROUP + a, stop - 1)))
            i = job.row_at(start + a)
            for j from 0 <= j < x.d by lanes:
                if floating is float:
                    store(rows + a * padded(&x) + j, read_rounded(&x, i, j))
                else:
                    store(rows + a * padded(&x) + j, read_doubles(&x, i, j))
        k = 0
        while k < n_centers:
            j = k % job.panel
            columns = <floating*>slab.columns + (k - j) * padded(&x) + j
            if j == 0 and n_centers - k > job.panel - lanes:
                measure_group(rows, columns, x.d, width, squares + k, TILE_VECTORS)
                k += job.panel
            else:
                measure_group(rows, columns, x.d, width, squares + k, 1)
                k += lanes
        for a in range(count):
            take_roots(&x, job.row_at(start + a), &slab.centers, squares + a * width)
            hand_in(job, slab, start + a, run, <const floating*>squares + a * width)
        start += count
    return 0


cdef int measure_sparse(
    PairwiseDistances job, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t run, double* row
) except -1 nogil:
    cdef const Scoring* s = &job.packed.s
    cdef Py_ssize_t place, i, k
    cdef double own, square
    for place in range(start, stop):
        i = job.row_at(place)
        own = sparse_dots(s, i, row)
        for k in range(s.centers.n):
            square = own + s.terms[k].square + row[k]
            if not CANCELLED * (own + s.terms[k].square) < square < INFINITY:
                square = sparse_exact(&s.data.x, i, &s.centers, k)
                require_finite(square < INFINITY)
            row[k] = sqrt(square)
            if job.whole.out.kind == FLOAT32:
                require_single(row[k])
        hand_in(job, &job.whole, place, run, <const double*>row)
    return 0
