# For trimming: which rows lie beyond the cut, and which are too near it to tell.
#
# No row's distance to its nearest centre changes by more than the longest drift. So each row keeps
# a bound on it, which every move pushes towards the cut, and is measured once that comes near.
#
# Uses: core/memory, core/vectors, core/matrix, core/cost, core/tasks, scan/packing, scan/packed,
# Uses: scan/sparse, state/labels

cdef enum:  # a border's steps
    DIVIDE
    TRIM


@cython.final
cdef class Border(Divisible):
    cdef Labels nearest
    cdef readonly object distances  # exact for the near rows
    cdef double* bounds
    cdef uint64_t* near  # a bit for each row
    cdef uint64_t* beyond
    cdef double* weights  # of each block's rows beyond, so that threads add alike
    cdef Py_ssize_t blocks
    cdef atomic[int64_t] count
    cdef const Scoring* s  # the rest are for the call in progress
    cdef double low, high, cut, drift
    cdef Labels kept
    cdef bint first

    def __init__(self, Labels nearest):
        self.nearest, self.rows = nearest, nearest.rows
        self.blocks = round_up(nearest.n, BLOCK) // BLOCK
        self.distances = aligned_zeros(self.blocks * BLOCK)
        self.bounds = <double*>address(self.distances)
        self.near = <uint64_t*>self.take(self.blocks * sizeof(uint64_t))
        self.beyond = <uint64_t*>self.take(self.blocks * sizeof(uint64_t))
        self.weights = <double*>self.take(self.blocks * sizeof(double))

    def follow(self, PackedCenters packed, double cut, double drift):
        """After a move, measure the rows within `drift` of the old `cut`, and `divide` there."""
        self.s, self.cut, self.drift = &packed.s, cut, drift
        return self.divide(cut - drift, cut + drift)

    cpdef divide(self, double low, double high):
        """The weight above `high`, and the number of near rows: those from `low` up to it."""
        cdef double weight = 0, cycles = exact_cycles(&self.rows.data.x) if self.drift else 0
        cdef Py_ssize_t block
        self.low, self.high = low, high
        self.over_rows(DIVIDE, 1 + cycles / 8, BLOCK, cycles)
        self.drift = 0
        for block in range(self.blocks):
            weight += self.weights[block]
        return weight, self.count.exchange(0)

    def near_rows(self, Py_ssize_t count):
        rows = empty(count, cnp.NPY_INTP)
        cdef Py_ssize_t* out = <Py_ssize_t*>address(rows)
        cdef Py_ssize_t block
        for block in range(self.blocks):
            out += list_bits(out, block * BLOCK, self.near[block])
        return rows

    def trim(self, Labels kept, others, bint first):
        """As `Labels.assign`, with no cluster for the rows beyond and for the `others`."""
        cdef const size_t* rows = <size_t*>address(others)
        cdef Py_ssize_t p
        for p in range(len(others)):
            self.beyond[rows[p] // BLOCK] |= <uint64_t>1 << rows[p] % BLOCK
        self.kept, self.first = kept, first
        self.over_rows(TRIM, 2)
        return self.count.exchange(0)

    cdef int work(
        self, int step, Scratch* scratch, Py_ssize_t start, Py_ssize_t stop
    ) except -1 nogil:
        cdef Py_ssize_t first, count = 0
        if self.drift:
            self.measure(start, stop)
        for first from start <= first < stop by BLOCK:
            count += self.divide_block(first) if step == DIVIDE else self.trim_block(first)
        self.count.fetch_add(count)
        return 0

    cdef void measure(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef Vector[double] cut = broadcast(self.cut), drift = broadcast(self.drift), bound
        cdef const Matrix* x = &self.rows.data.x
        cdef Py_ssize_t i, p, ahead = rows_ahead(x)
        cdef Queue queue
        while start < stop:
            queue.count = 0
            while start < stop and queue.count < SEGMENT - BLOCK:
                for i from start <= i < start + BLOCK by DOUBLE_LANES:
                    bound = load(self.bounds + i)
                    store(self.bounds + i, minimum(maximum(cut, bound - drift), bound + drift))
                self.compare(start)
                push(&queue, start, self.near[start // BLOCK])
                start += BLOCK
            for p in range(queue.count):
                prefetch_row(x, queue.rows[min(p + ahead, queue.count - 1)])
                i = queue.rows[p]
                self.bounds[i] = sqrt(distance(self.s, i, self.nearest.label[i]))

    cdef inline void compare(self, Py_ssize_t first) noexcept nogil:
        cdef uint64_t over = 0, under = 0
        cdef uint64_t present = first_bits(min(<Py_ssize_t>BLOCK, self.nearest.n - first))
        cdef Py_ssize_t r
        for r from 0 <= r < BLOCK by DOUBLE_LANES:
            over |= less_bits(broadcast(self.high), load(self.bounds + first + r)) << r
            under |= less_bits(load(self.bounds + first + r), broadcast(self.low)) << r
        self.beyond[first // BLOCK] = present & over
        self.near[first // BLOCK] = present & ~(over | under)

    cdef inline Py_ssize_t divide_block(self, Py_ssize_t first) noexcept nogil:
        self.compare(first)
        cdef uint64_t bits = self.beyond[first // BLOCK]
        cdef double weight = count_bits(bits) if self.rows.data.weights == NULL else 0
        while bits and self.rows.data.weights != NULL:
            weight += self.rows.data.weights[first + lowest_bit(bits)]
            bits &= bits - 1
        self.weights[first // BLOCK] = weight
        return count_bits(self.near[first // BLOCK])

    cdef inline Py_ssize_t trim_block(self, Py_ssize_t first) noexcept nogil:
        cdef int32_t given[BLOCK]
        cdef uint64_t bits = self.beyond[first // BLOCK]
        memcpy(given, self.nearest.label + first, sizeof(given))
        while bits:
            given[lowest_bit(bits)] = -1
            bits &= bits - 1
        return self.kept.change_block(given, self.first, first)
