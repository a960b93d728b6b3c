# Each row's label, and which rows have moved, so that only those are summed again.
#
# Uses: core/memory, core/matrix, core/rows, scan/packed, scan/tile, scan/sparse, state/running,
# Uses: state/sums

cdef enum:
    SEGMENT = 2048  # rows queued at once: few enough to be in cache when their turn comes

cdef struct Queue:
    Py_ssize_t count
    Py_ssize_t rows[SEGMENT + 3 * TILE]


cdef inline void push(Queue* queue, Py_ssize_t first, uint64_t bits) noexcept nogil:
    cdef Py_ssize_t count = queue.count
    while bits:
        queue.rows[count] = first + lowest_bit(bits)
        count += 1
        bits &= bits - 1
    queue.count = count


def renumbering(kept, Py_ssize_t before, Py_ssize_t after):
    """Each of `before` clusters' place among those `kept`, or `after` if it was removed."""
    numbers = empty(before, cnp.NPY_INT32)
    cdef int32_t* number = <int32_t*>address(numbers)
    cdef const Py_ssize_t* source = <Py_ssize_t*>address(kept)
    cdef Py_ssize_t k
    for k in range(before):
        number[k] = after
    for k in range(len(kept)):
        number[source[k]] = k
    return numbers


@cython.final
@cython.no_gc
cdef class Labels(Arena):
    """Tasks on different blocks of rows may run at once."""

    cdef Rows rows
    cdef Py_ssize_t n
    cdef readonly object array
    cdef int32_t* label
    cdef uint64_t* moved  # a bit for each row that the sums have yet to follow
    cdef int32_t* previous  # where those rows came from; out of range for nowhere

    def __init__(self, Rows rows):
        cdef Py_ssize_t size = round_up(rows.data.x.n, BLOCK)
        self.rows, self.n = rows, rows.data.x.n
        array = empty(size, cnp.NPY_INT32)
        self.label = <int32_t*>address(array)
        self.array = part_of(array, self.label, self.n)
        memset(self.label + self.n, 0, (size - self.n) * sizeof(int32_t))
        self.previous = <int32_t*>self.take(size * sizeof(int32_t))
        self.moved = <uint64_t*>self.take(size // 8)

    cdef void inherit(
        self, Labels parent, const int32_t* number, Py_ssize_t start, Py_ssize_t stop
    ) noexcept nogil:
        """Take over a range from `parent`, whose cluster k is now `number[k]`."""
        cdef const int32_t* before = parent.label
        cdef int32_t* label = self.label
        cdef Py_ssize_t i
        for i in range(start, stop):
            label[i] = number[before[i]]

    cdef void clear_moves(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        memset(self.moved + start // BLOCK, 0, round_up(stop - start, BLOCK) // 8)

    cdef inline void mark(self, size_t i, int32_t previous) noexcept nogil:
        self.previous[i] = previous
        self.moved[i // BLOCK] |= <uint64_t>1 << (i % BLOCK)

    cdef inline void mark_shared(self, size_t i, int32_t previous) noexcept nogil:
        """For tasks that do not own whole blocks."""
        self.previous[i] = previous
        (<atomic[uint64_t]*>self.moved)[i // BLOCK].fetch_or(<uint64_t>1 << (i % BLOCK))

    cpdef mark_worn(self, ClusterSums sums, Py_ssize_t start, Py_ssize_t stop):
        """Make the rows of worn clusters, and no others, new to the sums; return how many."""
        cdef Py_ssize_t i, count = 0
        with nogil:
            self.clear_moves(start, stop)
            for i in range(start, stop):
                if sums.worn[self.label[i]]:
                    self.mark(i, -1)
                    count += 1
        return count

    cpdef follow(
        self, ClusterSums sums, table, Py_ssize_t start, Py_ssize_t stop, int32_t low, int32_t high
    ):
        """Add the moves of a range of rows, into and out of clusters low..high, to `table`.

        None stands for the clusters' own.
        """
        cdef SumsView view = sums.view
        if table is not None:
            view.table = <double*>address(table)
        with nogil:
            self.follow_rows(&view, start, stop, low, high, high - low < sums.k)

    cdef void follow_rows(
        self, const SumsView* view, Py_ssize_t start, Py_ssize_t stop, int32_t low, int32_t high,
        bint some,
    ) noexcept nogil:
        cdef Queue queue
        while start < stop:
            start = self.queue_moves(&queue, start, stop)
            if some:
                self.keep_within(&queue, low, high)
            self.follow_any(&queue, view, low, high)

    cdef Py_ssize_t queue_moves(
        self, Queue* queue, Py_ssize_t start, Py_ssize_t stop
    ) noexcept nogil:
        """Fill the queue with a range's first moved rows; return where the rest begin."""
        queue.count = 0
        while start < stop and queue.count < SEGMENT - BLOCK:
            push(queue, start, self.moved[start // BLOCK])
            start += BLOCK
        return start

    cdef void follow_any(
        self, const Queue* queue, const SumsView* view, int32_t low, int32_t high
    ) noexcept nogil:
        cdef const Matrix* x = &self.rows.data.x
        cdef Matrix plain
        cdef SumsView local = view[0]
        if queue.count == 0:
            return
        if is_plain(x, queue.rows[queue.count - 1], FLOAT32):
            plain = as_plain(x, FLOAT32)
            self.follow_queue(queue, &local, &plain, low, high)
        elif is_plain(x, queue.rows[queue.count - 1], FLOAT64):
            plain = as_plain(x, FLOAT64)
            self.follow_queue(queue, &local, &plain, low, high)
        elif is_plain(x, queue.rows[queue.count - 1], UINT8):
            plain = as_plain(x, UINT8)
            self.follow_queue(queue, &local, &plain, low, high)
        else:
            plain = x[0]
            self.follow_queue(queue, &local, &plain, low, high)

    cdef void keep_within(self, Queue* queue, int32_t low, int32_t high) noexcept nogil:
        cdef Py_ssize_t r, i, count = 0
        cdef size_t span = high - low
        for r in range(queue.count):
            i = queue.rows[count] = queue.rows[r]
            count += min(<size_t>(self.label[i] - low), <size_t>(self.previous[i] - low)) < span
        queue.count = count

    cdef inline void follow_queue(
        self, const Queue* queue, const SumsView* view, const Matrix* x, int32_t low, int32_t high
    ) noexcept nogil:
        cdef Py_ssize_t r, i, coming, ahead = rows_ahead(x)
        cdef double weight
        for r in range(queue.count):
            i, coming = queue.rows[r], queue.rows[min(r + ahead, queue.count - 1)]
            prefetch(x.data + coming * x.stride + x.d * x.itemsize - 1)
            prefetch(self.label + coming)
            prefetch(self.previous + coming)
            weight = weight_of(&self.rows.data, i)
            if low <= self.previous[i] < high:
                add_row(view, self.previous[i], x, i, coming, weight, -1)
            if low <= self.label[i] < high:
                add_row(view, self.label[i], x, i, coming, weight, 1)

    def greatest(
        self, Py_ssize_t n_clusters, PackedCenters packed, Py_ssize_t start, Py_ssize_t stop
    ):
        """Each cluster's first farthest row in a range or, without centres, its first heaviest.

        Return their squared distances or weights, and their indices. Weightless rows do not count.
        """
        keys, rows = empty(n_clusters), empty(n_clusters, cnp.NPY_INTP)
        cdef double* most = <double*>memset(address(keys), 0, n_clusters * sizeof(double))
        cdef Py_ssize_t* where = <Py_ssize_t*>memset(address(rows), 0, n_clusters * sizeof(size_t))
        cdef bint by_weight = packed is None
        cdef Py_ssize_t i, k, found = 0
        cdef double key
        with nogil:
            for i in range(start, stop):
                k, key = self.label[i], weight_of(&self.rows.data, i)
                if key > 0 and not by_weight:
                    key = distance(&packed.s, i, k)
                if key > most[k]:
                    most[k], where[k], found = key, i, found + 1
                    if found == n_clusters and by_weight and self.rows.data.weights == NULL:
                        break
        return keys, rows
