# Who owns the memory that kernels point into.

cdef enum:
    LINE = 64  # bytes in a cache line
    BLOCK = 64  # rows that share a word of flags; tasks start on a multiple of it
    CHUNK = 896  # small buffers share a chunk that malloc serves from its fastest cache
    LARGE = 1 << 20  # from here NumPy allocates, because it asks for huge pages

cdef object empty = np.empty, int32 = np.dtype(np.int32), int64 = np.dtype(np.int64)
cdef object intp = np.dtype(np.intp), float32 = np.dtype(np.float32), float64 = np.dtype(np.float64)


cdef inline Py_ssize_t round_up(Py_ssize_t size, Py_ssize_t step) noexcept nogil:
    return (size + step - 1) // step * step


cdef void* address(array) except NULL:
    """The start of a contiguous NumPy array, valid for as long as the array lives."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
    cdef void* start = view.buf
    PyBuffer_Release(&view)
    return start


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
        cdef void* start
        if size >= LARGE:
            array = empty(size + LINE, np.uint8)
            self.arrays = [self.arrays, array]
            return <void*>round_up(<size_t>address(array), LINE)
        if size > self.left:
            start = malloc(max(size, <Py_ssize_t>CHUNK) + 2 * LINE)
            if start == NULL:
                raise MemoryError()
            (<void**>start)[0] = self.chain
            self.chain, self.left = start, max(size, <Py_ssize_t>CHUNK)
            self.room = <char*>round_up(<size_t>start + sizeof(void*), LINE)
        self.room += size
        self.left -= size
        return self.room - size

    cdef void* zeros(self, Py_ssize_t size) except NULL:
        return memset(self.take(size), 0, size + LINE)

    def __dealloc__(self):
        cdef void* start
        while self.chain != NULL:
            start = self.chain
            self.chain = (<void**>start)[0]
            free(start)
