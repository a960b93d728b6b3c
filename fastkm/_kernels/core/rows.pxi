# The rows to cluster, their weights, and the origin that the estimates measure from.
#
# Uses: core/memory, core/vectors, core/matrix, core/entries, core/formula

cdef enum:
    ORIGIN_ROWS = 243  # at most; more would centre the rows only a little better

# A value's square over a squared distance between rows, from which sparse rows are centred on it.
cdef double FAR_FROM_ZERO = 1e6

cdef struct Data:
    Matrix x
    const double* weights  # NULL where all are one
    double* origin
    Point sparse_origin
    Py_ssize_t longest  # the most values in a sparse row
    float* short_origin  # the same values, where the rows fit float32


cdef inline double weight_of(const Data* data, Py_ssize_t i) noexcept nogil:
    return 1 if data.weights == NULL else data.weights[i]


cdef Vector[double] remedian(
    const Matrix* x, Py_ssize_t j, Py_ssize_t first, Py_ssize_t step, Py_ssize_t count
) noexcept nogil:
    """Medians of three, nested, over `count` rows: a cheap middle that outliers do not move."""
    cdef Vector[double] v[3]
    cdef Py_ssize_t p, row
    if count == 1:
        return read_doubles(x, first, j)
    count //= 3
    for p in range(3):
        row = first + p * step * count
        v[p] = read_doubles(x, row, j) if count == 1 else remedian(x, j, row, step, count)
    return maximum(minimum(v[0], v[1]), minimum(maximum(v[0], v[1]), v[2]))


cdef inline Vector[floating] centred(
    const Matrix* m, Py_ssize_t i, Py_ssize_t j, const Data* data, floating _
) noexcept nogil:
    """Row i of `m` less the origin, from column j on, rounded after the subtraction."""
    cdef Py_ssize_t k = j + DOUBLE_LANES
    if floating is double:
        return read_doubles(m, i, j) - load(data.origin + j)
    elif m.kind != FLOAT64 and m.factors == NULL and data.short_origin != NULL:
        return read_floats(m, i, j) - load(data.short_origin + j)
    else:
        return narrow(
            read_doubles(m, i, j) - load(data.origin + j),
            read_doubles(m, i, k) - load(data.origin + k) if k < m.d else broadcast(<double>0),
        )


cdef floating centre_row(
    const Matrix* m, Py_ssize_t i, const Data* data, floating* out
) noexcept nogil:
    """Write row i less the origin, zero-padded to whole vectors; return its squared norm."""
    cdef Matrix local = m[0]
    cdef Data about = data[0]
    if floating is float and is_plain(m, i, FLOAT32) and about.short_origin != NULL:
        local = as_plain(m, FLOAT32)
        return write_centred(&local, i, &about, out)
    if floating is float and is_plain(m, i, FLOAT64):
        local = as_plain(m, FLOAT64)
        return write_centred(&local, i, &about, out)
    return write_centred(&local, i, &about, out)


cdef inline floating write_centred(
    const Matrix* m, Py_ssize_t i, const Data* data, floating* out
) noexcept nogil:
    cdef Py_ssize_t j = 0, lanes = VECTOR_BYTES // sizeof(floating)
    cdef Vector[floating] x, norm = broadcast(<floating>0), other = norm
    while j < m.d:
        prefetch(m.data + (i + 1) * m.stride + j * m.itemsize + 1024)
        x = centred(m, i, j, data, <floating>0)
        if j + lanes > m.d:
            x = leading(x, m.d - j)
        store(out + j, x)
        norm, other = other, multiply_add(x, x, norm)  # in turns, so that neither waits
        j += lanes
    return total(norm + other)


cdef void copy_row(const Matrix* x, Py_ssize_t i, floating* out) noexcept nogil:
    cdef double values[DOUBLE_LANES]
    cdef double factor
    cdef const float* source
    cdef Entries row
    cdef Py_ssize_t j, lane
    if x.starts != NULL:
        row = entries_of(x, i)
        memset(out, 0, x.d * sizeof(floating))
        for j in range(row.count):
            out[row.columns[j]] = <floating>value_at(&row, j)
    elif x.factors == NULL and x.itemsize == sizeof(floating):
        memcpy(out, x.data + i * x.stride, x.d * sizeof(floating))
    elif x.kind == FLOAT32:
        factor, source = 1.0 if x.factors == NULL else x.factors[i], <float*>(x.data + i * x.stride)
        for j in range(x.d):
            out[j] = <floating>(source[j] * factor)
    else:
        for j from 0 <= j < x.d by DOUBLE_LANES:
            if floating is double and j + DOUBLE_LANES <= x.d:
                store(out + j, read_doubles(x, i, j))
                continue
            store(<double*>values, read_doubles(x, i, j))
            for lane in range(min(<Py_ssize_t>DOUBLE_LANES, x.d - j)):
                out[j + lane] = <floating>values[lane]


cdef inline void fill_in(const Data* data, floating* row) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(data.x.d if data.x.has_missing else 0):
        row[j] = row[j] if row[j] == row[j] else <floating>data.origin[j]


@cython.final
@cython.no_gc
cdef class Rows(Arena):
    """An array of rows, with optional float64 weights and factors, as the kernels see it."""

    cdef Data data
    cdef tuple owners
    cdef object hire
    cdef Py_ssize_t threads  # zero until they are hired

    def __init__(self, array, weights=None, factors=None, hire=None, fill=None):
        """`hire` is `parallel.hire`, for the number of threads that these rows may use.

        With `fill`, a value for each column, NaN is missing. Rows take those values as centres.
        """
        cdef Data* data = &self.data
        self.owners, self.hire, self.threads = (array, weights, factors), hire, hire is None
        data.x = matrix_of(array)
        if factors is not None:
            data.x.factors = <double*>address(factors)
        if weights is not None:
            data.weights = <double*>address(weights)
        data.x.has_missing = fill is not None
        self.find_origin(fill)

    cdef Rows part(self, Py_ssize_t start, Py_ssize_t stop):
        """A view of some dense rows, with an origin of its own."""
        cdef Rows part = Rows.__new__(Rows)
        part.owners, part.hire = (self,), self.hire
        part.data.x = part_of_rows(self.data.x, start, stop - start)
        if self.data.weights != NULL:
            part.data.weights = self.data.weights + start
        part.find_origin()
        return part

    cdef find_origin(self, fill=None):
        cdef Data* data = &self.data
        cdef Py_ssize_t j, count = 1
        data.origin = <double*>self.zeros(padded(&data.x) * sizeof(double))
        if data.x.starts != NULL:
            for j in range(data.x.n):
                data.longest = max(data.longest, data.x.starts[j + 1] - data.x.starts[j])
            self.centre_sparse_rows()
            return
        if data.x.limit - data.x.data < FEW_BYTES:
            pad(&data.x, self)
        while count < ORIGIN_ROWS and count * 3 <= max(data.x.n // 24, min(data.x.n, 9)):
            count *= 3
        for j from 0 <= j < data.x.d * (fill is None) by DOUBLE_LANES:
            store(
                data.origin + j,
                leading(remedian(&data.x, j, 0, data.x.n // count, count), data.x.d - j),
            )
        if fill is not None:
            memcpy(data.origin, address(fill), data.x.d * sizeof(double))
        if data.x.kind != FLOAT64 and data.x.factors == NULL:
            data.short_origin = <float*>self.zeros(padded(&data.x) * sizeof(float))
            for j in range(data.x.d):
                data.short_origin[j] = <float>data.origin[j]

    cdef centre_sparse_rows(self):
        """The origin is zero, but for large values that two of three rows share: timestamps."""
        cdef Data* data = &self.data
        cdef Py_ssize_t p, row = 0, count = 0, third = data.x.n // 3
        cdef double square, least = INFINITY
        cdef int32_t* columns = <int32_t*>self.take(data.longest * sizeof(int32_t))
        for p in range(3 if third else 0):
            square = exact(&data.x, p * third, &data.x, (p + 1) % 3 * third)
            if square < least:
                row, least = p * third, square
        cdef Entries x = entries_of(&data.x, row)
        for p in range(x.count):
            if value_at(&x, p) ** 2 > FAR_FROM_ZERO * least:
                columns[count], data.origin[x.columns[p]] = x.columns[p], value_at(&x, p)
                count += 1
        data.sparse_origin = Point(data.origin, columns, count)

    @property
    def origin(self):
        """As one centre."""
        origin = empty_table(1, self.data.x.d)
        memcpy(address(origin), self.data.origin, self.data.x.d * sizeof(double))
        return origin if self.data.x.kind == FLOAT64 else origin.astype(np.float32)

    def centers_at(self, indices):
        """Some rows as centres: dense, times their factors, and in the centres' type."""
        return self.copy_of(<Py_ssize_t*>address(indices), len(indices))

    cdef copy_of(self, const Py_ssize_t* rows, Py_ssize_t count):
        cdef const Matrix* x = &self.data.x
        array = empty_table(count, x.d, FLOAT64 if x.kind == FLOAT64 else FLOAT32)
        cdef char* out = <char*>address(array)
        cdef Py_ssize_t p
        for p in range(count):
            if x.kind == FLOAT64:
                copy_row(x, rows[p], <double*>out + p * x.d)
                fill_in(&self.data, <double*>out + p * x.d)
            else:
                copy_row(x, rows[p], <float*>out + p * x.d)
                fill_in(&self.data, <float*>out + p * x.d)
        return array
