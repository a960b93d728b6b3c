# Fills a table from centres as they lie, each of which is read once.
#
# The first row is the origin of the estimate in scan/packing. So its distances are the centres'
# norms, and every other row costs one product a column. Under the cosine metric it is a zero row.
#
# Uses: core/memory, core/vectors, core/range, core/matrix, core/cost, scan/packing, serve/table

cdef enum:
    BATCH = 4  # centres in a block of products
    BATCH_ROWS = 3 * TILE_VECTORS // 2  # with them, they fill the registers
    NARROW_COLUMNS = 16  # up to which transposing centres costs less than adding across lanes
    CACHED_BYTES = 1 << 22  # of centres, up to which prefetching only costs time

cdef struct Direct:  # in the centres' type
    Py_ssize_t size  # of a padded row
    void* rows  # the origin, and then -2 times each other row less it
    void* floors  # (1 - g) times their squared norms
    void* gaps  # a vector of centres less the origin
    void* edge  # the same as they lie, where they end too near the end of their array
    void* sums  # [row][centre]: a vector of partial sums each
    const char* centers
    Py_ssize_t stride


cdef int prepare_direct(Direct* direct, Scratch* scratch, const Table* table) except -1 nogil:
    cdef Py_ssize_t line = padded(&table.x) * table.centers.itemsize
    direct.size = padded(&table.x)
    direct.rows = borrow_zeros(scratch, table.n_rows * line)
    direct.floors = borrow(scratch, table.n_rows * sizeof(double))
    direct.gaps = borrow(scratch, FLOAT_LANES * line)
    direct.edge = borrow_zeros(scratch, FLOAT_LANES * line)
    direct.sums = borrow(scratch, table.n_rows * FLOAT_LANES * VECTOR_BYTES)
    return 0


cdef void fill_directly(Table* given, const Direct* buffers, floating _) noexcept nogil:
    cdef Table table = given[0]  # copies, which no store can alias
    cdef Direct direct = buffers[0]
    cdef Py_ssize_t d = table.x.d, k
    cdef floating kept = 1 - error_share(SINGLE if floating is float else DOUBLE, d)
    cdef bint is_done = False
    take_rows_about_first(given, buffers, kept)
    if floating is float and d <= 4:  # constant sizes, so that the columns stay in registers
        is_done = measure_narrow(&table, &direct, 4, kept)
    elif floating is float and d <= 8:
        is_done = measure_narrow(&table, &direct, 8, kept)
    elif floating is float and d <= NARROW_COLUMNS:
        is_done = measure_narrow(&table, &direct, NARROW_COLUMNS, kept)
    for k from 0 <= k < table.count * (not is_done) by FLOAT_LANES:
        find_centers(&table, &direct, k)
        measure_wide(&table, &direct, k, kept)
    given.row_squares = <float*>(direct.floors if is_done else NULL)
    pad_table(given)


cdef void take_rows_about_first(Table* table, const Direct* direct, floating kept) noexcept nogil:
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), i, j
    cdef floating* origin = <floating*>direct.rows
    cdef floating* row
    cdef Vector[floating] value, whole, square
    cdef const Matrix* x = &table.x
    cdef bint is_rounded = floating is float and (x.kind == FLOAT64 or x.factors != NULL)
    for i in range(table.skipped, table.n_rows):
        row, whole = origin + i * direct.size, broadcast(<floating>0)
        square = whole
        for j from 0 <= j < x.d by lanes:
            if floating is double:
                value = read_doubles(x, table.first_row + i, j)
            else:
                value = read_rounded(x, table.first_row + i, j)
            value = leading(value, x.d - j)
            whole = multiply_add(value, value, whole)
            if i:
                value = value - load(origin + j)
                square, value = multiply_add(value, value, square), value * broadcast(<floating>-2)
            store(row + j, value)
        (<floating*>direct.floors)[i] = kept * total(square)
        table.row_residuals[i] = 2.0 ** -23 * sqrt(total(whole)) + 1e-20 if is_rounded else 0


cdef inline void find_centers(const Table* table, Direct* direct, Py_ssize_t k) noexcept nogil:
    """Point at a vector of centres, from number k of the table on."""
    cdef const Matrix* c = &table.centers
    cdef Py_ssize_t a, line = direct.size * c.itemsize
    direct.centers, direct.stride = c.data + (table.first + k) * c.stride, c.stride
    if direct.centers + (FLOAT_LANES - 1) * c.stride + line > c.limit:
        for a in range(min(<Py_ssize_t>FLOAT_LANES, table.count - k)):
            memcpy(<char*>direct.edge + a * line, direct.centers + a * c.stride, c.d * c.itemsize)
        direct.centers, direct.stride = <char*>direct.edge, line


cdef inline bint measure_narrow(
    Table* table, Direct* direct, Py_ssize_t d, float kept
) noexcept nogil:
    """Return whether all norms are so small that nothing has overflowed."""
    cdef Vector[float] columns[NARROW_COLUMNS]
    cdef Vector[float] bias, square, norms = broadcast(<float>0)
    cdef const float* rows = <float*>direct.rows
    cdef const float* centers = <float*>table.centers.data + table.first * d
    cdef bint is_full = table.x.d == round_up(d, FLOAT_LANES)
    cdef bint share_vectors = table.x.d == d < FLOAT_LANES and table.centers.stride == 4 * d
    cdef Py_ssize_t i, j, a, k = 0
    while share_vectors and k + FLOAT_LANES <= table.count:
        load_columns(centers + k * d, d, columns)
        for j in range(d):
            columns[j] = columns[j] - broadcast(<float>rows[j])
        norms, k = norms + measure_columns(table, direct, columns, d, k, kept), k + FLOAT_LANES
    for k from k <= k < table.count by FLOAT_LANES:
        find_centers(table, direct, k)
        for j from 0 <= j < d by FLOAT_LANES:
            for a in range(<Py_ssize_t>FLOAT_LANES):
                square = load(<float*>(direct.centers + a * direct.stride) + j) - load(rows + j)
                columns[j + a] = square if is_full else leading(square, table.x.d - j)
        if table.n_rows == 1:  # no column is needed again
            for a in range(<Py_ssize_t>FLOAT_LANES):
                columns[a] = columns[a] * columns[a]
                for j from FLOAT_LANES <= j < d by FLOAT_LANES:
                    columns[a] = multiply_add(columns[j + a], columns[j + a], columns[a])
            bias = reduce_each(<Vector[float]*>columns, True) * broadcast(kept)
            norms = norms + bias
            store(table.squares + k, bias)
            continue
        for j from 0 <= j < d by FLOAT_LANES:
            transpose(<Vector[float]*>columns + j)
        norms = norms + measure_columns(table, direct, columns, d, k, kept)
    for i in range(table.n_rows):
        norms = norms + broadcast((<float*>direct.floors)[i])
    return total(norms) < LARGEST_SINGLE


cdef inline Vector[float] measure_columns(
    Table* table, const Direct* direct, Vector[float]* columns, Py_ssize_t d, Py_ssize_t k,
    float kept,
) noexcept nogil:
    """For a vector of centres less the origin, from number k on. Return their squares."""
    cdef Vector[float] bias = broadcast(<float>0), square = bias
    cdef const float* rows = <float*>direct.rows
    cdef Py_ssize_t i, j
    for j from 0 <= j < d by 2:
        bias = multiply_add(columns[j], columns[j], bias)
        square = multiply_add(columns[j + 1], columns[j + 1], square)
    bias = (bias + square) * broadcast(kept)
    store(table.squares + k, bias)
    for i in range(1, table.n_rows):
        square = bias + broadcast((<float*>direct.floors)[i])
        for j in range(d):
            square = multiply_add(columns[j], broadcast(<float>rows[i * PADDING + j]), square)
        store(table.squares + i * table.width + k, square)
    return bias


cdef inline void measure_wide(
    Table* table, const Direct* direct, Py_ssize_t k, floating kept
) noexcept nogil:
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), i, a
    cdef Vector[floating] block[FLOAT_LANES]
    cdef Vector[floating] biases[2]
    cdef Vector[floating] squares[2]
    cdef Py_ssize_t ahead = FLOAT_LANES * direct.stride
    if table.centers.n * table.centers.stride <= CACHED_BYTES or direct.centers == direct.edge:
        ahead = 0
    if table.n_rows == 1:
        subtract_origin(direct, table.x.d, 0, FLOAT_LANES, ahead, 1, kept)
    elif table.n_rows == 2:
        for a from 0 <= a < FLOAT_LANES by BATCH:
            subtract_origin(direct, table.x.d, a, BATCH, ahead, 2, kept)
    else:
        subtract_origin(direct, table.x.d, 0, FLOAT_LANES, 0, 0, kept)
        multiply_rows(direct, table.x.d, table.n_rows, ahead, kept)
    for i in range(table.n_rows):
        for a in range(<Py_ssize_t>FLOAT_LANES):
            block[a] = load(<floating*>direct.sums + (i * FLOAT_LANES + a) * lanes)
        for a in range(FLOAT_LANES // lanes):
            squares[a] = reduce_each(<Vector[floating]*>block + a * lanes, True)
            if i:
                squares[a] = squares[a] + biases[a] + broadcast((<floating*>direct.floors)[i])
            else:
                squares[a] = biases[a] = squares[a] * broadcast(kept)
        if floating is float:
            store(table.squares + i * table.width + k, harmless(squares[0]))
        else:
            store(table.squares + i * table.width + k, harmless(narrow(squares[0], squares[1])))


cdef inline void subtract_origin(
    const Direct* direct, Py_ssize_t d, Py_ssize_t first, Py_ssize_t count, Py_ssize_t ahead,
    Py_ssize_t n_rows, floating _,
) noexcept nogil:
    """Sum `count` centres' squares. With two rows, sum their products too; with none, keep them."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), a, j
    cdef const char* centers = direct.centers + first * direct.stride
    cdef floating* out = <floating*>direct.sums + first * lanes
    cdef Vector[floating] sums[FLOAT_LANES]
    cdef Vector[floating] products[FLOAT_LANES]
    cdef Vector[floating] gap, origin, row
    for a in range(count):
        sums[a] = products[a] = broadcast(<floating>0)
    for j from 0 <= j < d by lanes:
        origin = load(<floating*>direct.rows + j)
        row = load(<floating*>direct.rows + j + direct.size * (n_rows == 2))
        for a in range(count * VECTOR_BYTES // LINE if ahead else 0):
            prefetch(centers + ahead + j * sizeof(floating) * count + a * LINE)
        for a in range(count):
            gap = load(<floating*>(centers + a * direct.stride) + j) - origin
            if j + lanes > d:
                gap = leading(gap, d - j)
            sums[a] = multiply_add(gap, gap, sums[a])
            products[a] = multiply_add(gap, row, products[a])
            if n_rows == 0:
                store(<floating*>direct.gaps + j * FLOAT_LANES + a * lanes, gap)
    for a in range(count):
        store(out + a * lanes, sums[a])
        if n_rows == 2:
            store(out + (FLOAT_LANES + a) * lanes, products[a])


cdef inline void multiply_rows(
    const Direct* direct, Py_ssize_t d, Py_ssize_t n_rows, Py_ssize_t ahead, floating _
) noexcept nogil:
    """Meanwhile fetch the next centres, so many bytes `ahead`."""
    cdef const char* coming = direct.centers + ahead
    cdef Py_ssize_t i = 1, first, count, share = ahead * BATCH // (FLOAT_LANES * (n_rows - 1))
    while i < n_rows:
        count = n_rows - i
        count = BATCH_ROWS if count >= BATCH_ROWS and count != 4 else min(count, 2)
        for first from 0 <= first < FLOAT_LANES by BATCH:
            if count == BATCH_ROWS:
                multiply_batch(direct, d, first, i, BATCH_ROWS, coming, share * count, _)
            elif count == 2:
                multiply_batch(direct, d, first, i, 2, coming, share * count, _)
            else:
                multiply_batch(direct, d, first, i, 1, coming, share, _)
            coming += share * count
        i += count


cdef inline void multiply_batch(
    const Direct* direct, Py_ssize_t d, Py_ssize_t first, Py_ssize_t row, Py_ssize_t count,
    const char* coming, Py_ssize_t fetched, floating _,
) noexcept nogil:
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), size = direct.size, a, i, j
    cdef const floating* rows = <floating*>direct.rows + row * size
    cdef const floating* gaps = <floating*>direct.gaps + first * lanes
    cdef floating* out = <floating*>direct.sums + (row * FLOAT_LANES + first) * lanes
    cdef Vector[floating] sums[BATCH_ROWS][BATCH]
    cdef Vector[floating] values[BATCH_ROWS]
    cdef Vector[floating] gap
    cdef Py_ssize_t step = fetched * lanes // size + 1
    for i in range(count):
        for a in range(<Py_ssize_t>BATCH):
            sums[i][a] = broadcast(<floating>0)
    for j from 0 <= j < d by lanes:
        prefetch(coming)
        coming += step
        for i in range(count):
            values[i] = load(rows + i * size + j)
        for a in range(<Py_ssize_t>BATCH):
            gap = load(gaps + j * FLOAT_LANES + a * lanes)
            for i in range(count):
                sums[i][a] = multiply_add(values[i], gap, sums[i][a])
    for i in range(count):
        for a in range(<Py_ssize_t>BATCH):
            store(out + (i * FLOAT_LANES + a) * lanes, sums[i][a])
