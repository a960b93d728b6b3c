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


cdef struct Scratch:  # buffers that need no GIL, and are released together
    void* chain  # each chunk starts with the address of the one before
    char* room  # what is left of the last chunk
    Py_ssize_t left


cdef void* borrow(Scratch* scratch, Py_ssize_t size) except NULL nogil:
    """`size` aligned bytes, and room for one vector to run past them."""
    cdef Py_ssize_t usable = size + LINE, whole = round_up(usable, LINE) + FENCE
    cdef Py_ssize_t chunk = whole + SLACK if whole > CHUNK else <Py_ssize_t>CHUNK
    cdef void* start
    if whole > scratch.left:
        start = malloc(chunk + 2 * LINE)
        if start == NULL:
            with gil:
                raise MemoryError()
        (<void**>start)[0] = scratch.chain
        scratch.chain, scratch.left = start, chunk
        scratch.room = <char*>round_up(<size_t>start + sizeof(void*), LINE)
    fence(scratch.room + usable, whole - usable)
    scratch.room += whole
    scratch.left -= whole
    return scratch.room - whole


cdef inline void* borrow_zeros(Scratch* scratch, Py_ssize_t size) except NULL nogil:
    return memset(borrow(scratch, size), 0, size + LINE)


cdef void release(Scratch* scratch) noexcept nogil:
    cdef void* start
    while scratch.chain != NULL:
        start = scratch.chain
        scratch.chain = (<void**>start)[0]
        free(start)


@cython.no_gc
cdef class Arena:
    """Hands out aligned buffers that live as long as it does."""

    cdef Scratch scratch
    cdef list arrays

    cdef void* take(self, Py_ssize_t size) except NULL:
        if size < LARGE:
            return borrow(&self.scratch, size)
        array = empty(size + 2 * LINE, cnp.NPY_UINT8)
        self.arrays = [self.arrays, array]
        return <void*>round_up(<size_t>address(array), LINE)

    cdef void* zeros(self, Py_ssize_t size) except NULL:
        if size < LARGE:
            return borrow_zeros(&self.scratch, size)
        array = np.zeros(size + 2 * LINE, np.uint8)  # pages that are never written cost nothing
        self.arrays = [self.arrays, array]
        return <void*>round_up(<size_t>address(array), LINE)

    def __dealloc__(self):
        release(&self.scratch)


cdef aligned_zeros(Py_ssize_t size):
    cdef cnp.npy_intp whole = size + LINE // sizeof(double)
    array = cnp.PyArray_ZEROS(1, &whole, cnp.NPY_DOUBLE, False)
    return part_of(array, <void*>round_up(<size_t>address(array), LINE), size)
