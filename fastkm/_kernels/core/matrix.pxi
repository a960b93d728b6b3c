# Reads arrays as they lie.
#
# Uses: core/memory, core/vectors

cdef enum Kind:
    FLOAT64 = cnp.NPY_DOUBLE
    FLOAT32 = cnp.NPY_FLOAT
    FLOAT16 = cnp.NPY_FLOAT16
    UINT8 = cnp.NPY_UBYTE
    INT8 = cnp.NPY_BYTE
    BFLOAT16 = 256  # from ml_dtypes, whose types get numbers from here on at import

cdef enum:
    PADDING = 16  # columns are padded to a multiple of this, the widest vector
    FEW_BYTES = 1 << 14  # of an array, up to which many rows would lie near its end

cdef struct Entries:  # one row's values, with their columns unless it is dense
    const char* values
    const int32_t* columns
    Py_ssize_t count
    double factor
    bint single

cdef struct Matrix:
    const char* data
    const char* limit  # a whole vector can be read from any address up to here
    Py_ssize_t n
    Py_ssize_t d
    Py_ssize_t stride
    Py_ssize_t itemsize
    Kind kind
    bint has_missing  # values, as NaN, which count for nothing
    const double* factors  # where not NULL, each row is multiplied by its factor
    const int64_t* starts  # where not NULL, the rows are compressed, as in CSR
    const int32_t* columns
    const int32_t* names  # where not NULL, each column's number in the table that it was cut from
    Entries* compact  # where not NULL, the nonzeros of those dense rows that have few

cdef bint view_matrix(values, Matrix* m) noexcept:
    """Point `m` at a 2-D array; return False where its type or layout needs a copy first."""
    if not cnp.PyArray_Check(values):
        return False
    cdef cnp.ndarray array = <cnp.ndarray>values
    cdef int kind = cnp.PyArray_TYPE(array)
    if kind >= BFLOAT16 and values.dtype.type.__name__ == "bfloat16":
        kind = BFLOAT16
    elif kind not in (FLOAT64, FLOAT32, FLOAT16, UINT8, INT8):
        return False
    if cnp.PyArray_NDIM(array) != 2:
        return False
    m.kind, m.itemsize = <Kind>kind, cnp.PyArray_ITEMSIZE(array)
    m.n, m.d = cnp.PyArray_DIM(array, 0), cnp.PyArray_DIM(array, 1)
    m.data, m.stride = cnp.PyArray_BYTES(array), cnp.PyArray_STRIDE(array, 0)
    if m.n == 1:  # NumPy's stride is then arbitrary
        m.stride = m.d * m.itemsize
    m.limit = m.data + (m.n - 1) * m.stride + m.d * m.itemsize - VECTOR_BYTES
    m.factors = NULL
    m.starts = NULL
    m.compact = NULL
    m.has_missing = False
    cdef bint in_rows = m.stride >= 0 and (m.d == 1 or cnp.PyArray_STRIDE(array, 1) == m.itemsize)
    return in_rows and cnp.PyArray_ISBEHAVED_RO(array)


def lies_readable(array):
    """Whether the kernels can read a table without a copy."""
    cdef Matrix m
    return view_matrix(array, &m)


cdef Matrix matrix_of(array) except *:
    """A dense array, or sparse rows as (values, int32 columns, int64 starts, width, names)."""
    cdef Matrix m
    if type(array) is tuple:
        values, columns, starts, width, names = array
        memset(&m, 0, sizeof(m))
        m.data, m.itemsize = <char*>address(values), values.itemsize
        m.n, m.d = len(starts) - 1, width
        m.columns, m.starts = <int32_t*>address(columns), <int64_t*>address(starts)
        m.names = <int32_t*>(NULL if names is None else address(names))
        m.kind = FLOAT32 if m.itemsize == 4 else FLOAT64
    elif not view_matrix(array, &m):
        raise TypeError("The kernels cannot read this array as it lies.")
    return m


cdef Matrix part_of_rows(Matrix x, Py_ssize_t start, Py_ssize_t count) noexcept:
    x.data, x.n = x.data + start * x.stride, count
    x.limit = x.data + (count - 1) * x.stride + x.d * x.itemsize - VECTOR_BYTES
    return x


cdef int pad(Matrix* m, Arena arena) except -1:
    """Point `m` at a copy whose last rows need no care."""
    cdef Py_ssize_t size = m.limit + VECTOR_BYTES - m.data, room = PADDING * 8 + VECTOR_BYTES
    cdef char* copy = <char*>arena.take(size + room)
    memset(copy + size, 0, room)
    m.data, m.limit = <char*>memcpy(copy, m.data, size), copy + size + room - VECTOR_BYTES
    return 0


cdef inline Py_ssize_t padded(const Matrix* m) noexcept nogil:
    return round_up(m.d, PADDING)


cdef const char* copy_end(const Matrix* m, const char* p, char* spare) noexcept nogil:
    """The array's last bytes, from `p`, in a buffer that a whole vector can be read from."""
    cdef Py_ssize_t i
    for i in range(<Py_ssize_t>VECTOR_BYTES):
        spare[i] = p[i] if p + i < m.limit + VECTOR_BYTES else 0
    return spare


cdef inline const char* locate(
    const Matrix* m, Py_ssize_t i, Py_ssize_t j, char* spare
) noexcept nogil:
    cdef const char* p = m.data + i * m.stride + j * m.itemsize
    return p if p <= m.limit else copy_end(m, p, spare)


cdef inline Vector[float] widen(Kind kind, const char* p) noexcept nogil:
    if kind == FLOAT32:
        return load(<float*>p)
    if kind == UINT8:
        return load_unsigned(<uint8_t*>p)
    if kind == BFLOAT16:
        return load_bfloats(<uint16_t*>p)
    return load_halves(<uint16_t*>p) if kind == FLOAT16 else load_signed(<signed char*>p)


cdef inline Vector[float] read_floats(const Matrix* m, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    """Row i from column j on, for all kinds but float64. Lanes past the row hold anything."""
    cdef char spare[VECTOR_BYTES]
    return widen(m.kind, locate(m, i, j, spare))


cdef inline Vector[double] read_doubles(const Matrix* m, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    """Row i from column j on. Lanes past the row hold anything."""
    cdef char spare[VECTOR_BYTES]
    cdef const char* p = locate(m, i, j, spare)
    cdef Vector[double] x
    if m.kind == FLOAT32:
        x = load_doubles(<float*>p)
    elif m.kind == FLOAT64:
        x = load(<double*>p)
    else:
        x = low_doubles(widen(m.kind, p))
    return x if m.factors == NULL else x * broadcast(<double>m.factors[i])


cdef inline void copy_padded(
    const Matrix* m, Py_ssize_t i, double* out, Py_ssize_t width
) noexcept nogil:
    """Row i, and then zeros, in whole vectors that cover `width`."""
    cdef Py_ssize_t j
    for j from 0 <= j < width by DOUBLE_LANES:
        store(out + j, leading(read_doubles(m, i, j), m.d - j))


cdef inline Vector[float] read_rounded(const Matrix* m, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    """As `read_floats`, for any kind, and times the row's factor."""
    if m.factors == NULL and m.kind != FLOAT64:
        return read_floats(m, i, j)
    return narrow(read_doubles(m, i, j), read_doubles(m, i, j + DOUBLE_LANES))


cdef inline bint is_plain(const Matrix* m, Py_ssize_t i, Kind kind) noexcept nogil:
    """Whether row i is of `kind`, and needs neither a factor nor care at the array's end."""
    cdef const char* end = m.data + i * m.stride + (m.d + PADDING) * m.itemsize
    return m.kind == kind and m.factors == NULL and end <= m.limit and not m.has_missing


cdef inline Matrix as_plain(const Matrix* m, Kind kind) noexcept nogil:
    """A copy of `m` whose constants let the compiler drop every branch from the readers."""
    cdef Matrix plain = m[0]
    plain.kind, plain.limit = kind, <char*><size_t>-1
    plain.factors = NULL
    plain.starts = NULL
    plain.has_missing = False
    plain.itemsize = 8 if kind == FLOAT64 else 4 if kind == FLOAT32 else 1
    return plain


cdef inline Py_ssize_t rows_ahead(const Matrix* m) noexcept nogil:
    """How many scattered rows to prefetch ahead, to keep about 48 cache lines in flight."""
    return 2 + 48 * LINE // (m.d * m.itemsize + 2 * LINE)


cdef inline void prefetch_bytes(const char* p, Py_ssize_t size) noexcept nogil:
    cdef const char* last = p + size - 1
    while p < last:
        prefetch(p)
        p += LINE
    prefetch(last)


cdef inline Py_ssize_t bytes_read(const Matrix* m) noexcept nogil:
    """Of a dense row. Its last vector may reach into another cache line."""
    return (m.d * m.itemsize + VECTOR_BYTES - 1) & -<Py_ssize_t>VECTOR_BYTES


cdef inline void prefetch_row(const Matrix* m, Py_ssize_t i) noexcept nogil:
    prefetch_bytes(m.data + i * m.stride, bytes_read(m) if m.starts == NULL else 1)


cdef void write_row(const Matrix* m, Py_ssize_t k, const double* values) noexcept nogil:
    cdef char* row = <char*>m.data + k * m.stride
    cdef Py_ssize_t j
    if m.kind == FLOAT32:
        for j in range(m.d):
            (<float*>row)[j] = <float>values[j]
    else:
        memcpy(row, values, m.d * sizeof(double))


def magnitude(array):
    """The largest absolute value, or infinity where one is NaN."""
    cdef Matrix m = matrix_of(array)
    if m.stride == m.d * m.itemsize:
        m.n, m.d = 1, m.n * m.d
    return largest_size(m, <double>0) if m.kind == FLOAT64 else largest_size(m, <float>0)


cdef double largest_size(Matrix m, floating _) noexcept nogil:
    cdef Vector[floating] x, zero = broadcast(<floating>0), most = zero, odd = zero
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), i, j
    for i in range(m.n):
        for j from 0 <= j < m.d by lanes:
            if floating is float:
                x = read_floats(&m, i, j)
            else:
                x = read_doubles(&m, i, j)
            x = leading(x, m.d - j) if j + lanes > m.d else x
            most = maximum(most, maximum(x, zero - x))
            odd = odd + (x - x)  # NaN unless x is finite
    return largest(most) if total(odd) == 0 else INFINITY
