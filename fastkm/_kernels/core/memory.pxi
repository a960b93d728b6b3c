# Who owns the memory that kernels point into.

cdef enum:
    LINE = 64  # bytes in a cache line
    BLOCK = 64  # rows that share a word of flags; tasks start on a multiple of it
    CHUNK = 896  # small buffers share a chunk that malloc serves from its fastest cache
    SLACK = 8192  # beside a larger buffer, so that the rest of a small tile needs no other call
    LARGE = 1 << 20  # from here NumPy allocates, because it asks for huge pages


cdef inline Py_ssize_t round_up(Py_ssize_t size, Py_ssize_t step) noexcept nogil:
    return (size + step - 1) // step * step


cdef empty(cnp.npy_intp size, int kind=cnp.NPY_DOUBLE):
    return cnp.PyArray_SimpleNew(1, &size, kind)


cdef empty_table(Py_ssize_t n, Py_ssize_t d, int kind=cnp.NPY_DOUBLE):
    cdef cnp.npy_intp[2] shape = [n, d]
    return cnp.PyArray_SimpleNew(2, shape, kind)


cdef part_of(cnp.ndarray array, void* start, cnp.npy_intp size):
    """A slice of a vector, without the cost of indexing."""
    part = cnp.PyArray_SimpleNewFromData(1, &size, cnp.PyArray_TYPE(array), start)
    cnp.set_array_base(part, array)
    return part


cdef void* address(array) except NULL:
    """The start of a contiguous NumPy array, valid for as long as the array lives."""
    if not (cnp.PyArray_Check(array) and cnp.PyArray_IS_C_CONTIGUOUS(<cnp.ndarray>array)):
        raise TypeError("The kernels need a contiguous array here.")
    return cnp.PyArray_DATA(<cnp.ndarray>array)


@cython.no_gc
cdef class Arena:
    """Hands out aligned buffers that live as long as it does."""

    cdef void* chain  # each chunk starts with the address of the one before
    cdef char* room  # what is left of the last chunk
    cdef Py_ssize_t left
    cdef list arrays

    cdef void* take(self, Py_ssize_t size) except NULL:
        """`size` bytes, and room for one vector to run past them."""
        cdef Py_ssize_t usable = size + LINE, whole = round_up(usable, LINE) + FENCE
        cdef char* start = <char*>self.reserve(whole)
        fence(start + usable, whole - usable)
        return start

    cdef inline void* reserve(self, Py_ssize_t size) except NULL:
        cdef Py_ssize_t chunk = size + SLACK if size > CHUNK else <Py_ssize_t>CHUNK
        cdef void* start
        if size >= LARGE:
            array = empty(size + LINE, cnp.NPY_UINT8)
            self.arrays = [self.arrays, array]
            return <void*>round_up(<size_t>address(array), LINE)
        if size > self.left:
            start = malloc(chunk + 2 * LINE)
            if start == NULL:
                raise MemoryError()
            (<void**>start)[0] = self.chain
            self.chain, self.left = start, chunk
            self.room = <char*>round_up(<size_t>start + sizeof(void*), LINE)
        self.room += size
        self.left -= size
        return self.room - size

    cdef void* zeros(self, Py_ssize_t size) except NULL:
        if size < LARGE:
            return memset(self.take(size), 0, size + LINE)
        array = np.zeros(size + 2 * LINE, np.uint8)  # pages that are never written cost nothing
        self.arrays = [self.arrays, array]
        return <void*>round_up(<size_t>address(array), LINE)

    def __dealloc__(self):
        cdef void* start
        while self.chain != NULL:
            start = self.chain
            self.chain = (<void**>start)[0]
            free(start)


cdef aligned_zeros(Py_ssize_t size):
    cdef cnp.npy_intp whole = size + LINE // sizeof(double)
    array = cnp.PyArray_ZEROS(1, &whole, cnp.NPY_DOUBLE, False)
    return part_of(array, <void*>round_up(<size_t>address(array), LINE), size)
