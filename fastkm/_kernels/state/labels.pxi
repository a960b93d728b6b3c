# Each row's label, and which rows have moved, so that only those are summed again.
#
# Uses: core/memory, core/vectors, core/matrix, core/cost, core/rows, core/tasks, scan/packed,
# Uses: scan/tile, scan/sparse, scan/labelling, state/running, state/sums

cdef enum:
    SEGMENT = 2048  # rows queued at once: few enough to be in cache when their turn comes
    MOVES_PER_STRIPE = 32  # for each cluster: fewer spreads sums over more threads, and adds more
    SCATTER_COST = 5  # of a move over adding a row, since it changes two clusters and waits for it

cdef enum:  # the labels' steps
    FOLLOW
    ASSIGN
    ASSIGN_ALL
    MARK_WORN

cdef struct Stripes:  # ranges of rows with a table of sums each; the first has the clusters' own
    SumsView view
    Py_ssize_t k
    Py_ssize_t size
    Py_ssize_t count
    Py_ssize_t shares  # of the clusters, each a task within a stripe
    double* tables

cdef struct Queue:
    Py_ssize_t count
    Py_ssize_t rows[SEGMENT + 3 * TILE]


cdef inline void push(Queue* queue, Py_ssize_t first, uint64_t bits) noexcept nogil:
    queue.count += list_bits(queue.rows + queue.count, first, bits)


cdef Stripes stripes_for(ClusterSums sums, Py_ssize_t moved, Arena arena) except *:
    """Cut by the number of moves alone, so that any threads add alike."""
    cdef const Matrix* x = &sums.rows.data.x
    cdef double cycles = moved * exact_cycles(x)
    cdef double most = cycles / (MOVES_PER_STRIPE * sums.k * exact_cost(x.d))
    cdef Py_ssize_t size = part_size(x.n, min(cycles * SCATTER_COST, most * 2 * SHORTEST_TASK))
    size = round_up(x.n, BLOCK) if sums.is_stacked else size
    cdef Stripes stripes = Stripes(sums.view, sums.k, size, (x.n - 1) // size + 1, 1, NULL)
    if stripes.count > 1:
        stripes.tables = <double*>arena.take((stripes.count - 1) * sums.table.nbytes)
    return stripes


cdef SumsView open_stripe(
    const Stripes* stripes, Py_ssize_t stripe, Py_ssize_t low, Py_ssize_t high
) noexcept nogil:
    """A stripe's table, ready for clusters low..high."""
    cdef SumsView view = stripes.view
    if stripe:
        view.table = stripes.tables + (stripe - 1) * stripes.k * (view.width + STATS)
        memset(line_of(&view, low), 0, (high - low) * (view.width + STATS) * sizeof(double))
    return view


@cython.final
@cython.no_gc
cdef class Labels(Divisible):
    """Tasks on different blocks of rows may run at once."""

    cdef Py_ssize_t n
    cdef readonly object array
    cdef int32_t* label
    cdef uint64_t* moved  # a bit for each row that the sums have yet to follow
    cdef int32_t* previous  # where those rows came from; out of range for nowhere
    cdef Stripes stripes  # the rest are for the call in progress
    cdef const int32_t* given
    cdef const uint8_t* worn
    cdef atomic[int64_t] changes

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

    cdef Py_ssize_t mark_shared(self, Queue* queue) noexcept nogil:
        """For tasks that do not own whole blocks. Empty the queue, and return its length.

        Rows come many at once, since each atomic step waits for all earlier stores.
        """
        cdef Py_ssize_t r, count = queue.count
        cdef size_t i
        for r in range(count):
            i = queue.rows[r]
            (<atomic[uint64_t]*>self.moved)[i // BLOCK].fetch_or(<uint64_t>1 << (i % BLOCK))
        queue.count = 0
        return count

    def mark_worn(self, ClusterSums sums):
        """Make the rows of worn clusters, and no others, new to the sums; return how many."""
        self.worn = sums.worn
        self.over_rows(MARK_WORN, 2)
        return self.changes.exchange(0)

    cdef Py_ssize_t mark_range(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef Py_ssize_t i, count = 0
        self.clear_moves(start, stop)
        for i in range(start, stop):
            if self.label[i] >= 0 and self.worn[self.label[i]]:
                self.mark(i, -1)
                count += 1
        return count

    def assign(self, labels, bint first):
        """Take labels from elsewhere, with -1 for no cluster; return how many rows moved."""
        self.given = <int32_t*>address(labels)
        self.over_rows(ASSIGN_ALL if first else ASSIGN, 4 if first else 1)
        return self.changes.exchange(0)

    def relabel(self, ClusterSums sums, centers, bint first):
        """A whole pass over a tiny table, with the sums; return how many rows moved."""
        cdef PackedCenters packed = PackedCenters.__new__(PackedCenters)
        packed.load(self.rows, matrix_of(centers), SINGLE, None)
        cdef Verdicts out = Verdicts(<int32_t*>packed.take(self.n * sizeof(int32_t)), NULL, NULL)
        label_range(new_tile(&packed.scratch, &packed.s), out, 0, self.n, self.n)
        moved = self.change_to(out.labels, first, 0, self.n)
        self.follow_moves(sums, moved)
        return moved

    cdef Py_ssize_t change_to(
        self, const int32_t* given, bint first, Py_ssize_t start, Py_ssize_t stop
    ) noexcept nogil:
        cdef int32_t last[BLOCK]
        cdef Py_ssize_t count = 0
        while start + BLOCK <= stop:
            count += self.change_block(given + start, first, start)
            start += BLOCK
        if start < stop:
            memcpy(last, given + start, (stop - start) * sizeof(int32_t))
            count += self.change_block(last, first, start)
        return count

    cdef inline Py_ssize_t change_block(
        self, const int32_t* given, bint first, Py_ssize_t start
    ) noexcept nogil:
        cdef int32_t* label = self.label + start
        cdef uint64_t bits = -<uint64_t>first | changed_bits(label, given, BLOCK)
        cdef Py_ssize_t r
        bits &= first_bits(min(<Py_ssize_t>BLOCK, self.n - start))
        self.moved[start // BLOCK] = bits
        while bits:
            r = lowest_bit(bits)
            bits &= bits - 1
            self.previous[start + r], label[r] = -1 if first else label[r], given[r]
        return count_bits(self.moved[start // BLOCK])

    def follow(self, ClusterSums sums, Py_ssize_t moved):
        """Bring the sums in line with the labels, after so many rows have moved."""
        self.follow_moves(sums, moved)

    cdef follow_moves(self, ClusterSums sums, Py_ssize_t moved):
        cdef Arena arena = Arena.__new__(Arena)
        cdef double cycles = moved * exact_cycles(&self.rows.data.x)
        cycles *= SCATTER_COST if moved < self.n else 1
        self.stripes = stripes_for(sums, moved, arena)
        cdef double tasks = min(cycles / (2 * SHORTEST_TASK), max(self.rows.threads, 1))
        tasks = max(tasks, cycles / LONGEST_TASK, 1)
        self.stripes.shares = min((<Py_ssize_t>tasks - 1) // self.stripes.count + 1, sums.k)
        self.share(FOLLOW, self.stripes.count * self.stripes.shares, cycles, 1)
        if self.stripes.count > 1:
            sums.add(self.stripes.tables, self.stripes.count - 1)

    cdef int work(
        self, int step, Scratch* scratch, Py_ssize_t start, Py_ssize_t stop
    ) except -1 nogil:
        cdef const Stripes* stripes = &self.stripes
        cdef Py_ssize_t task, stripe, low, high, first, end
        cdef SumsView view
        cdef Queue queue
        if step == MARK_WORN:
            self.changes.fetch_add(self.mark_range(start, stop))
            return 0
        if step != FOLLOW:
            self.changes.fetch_add(self.change_to(self.given, step == ASSIGN_ALL, start, stop))
            return 0
        for task in range(start, stop):
            stripe, low = task // stripes.shares, task % stripes.shares
            low, high = low * stripes.k // stripes.shares, (low + 1) * stripes.k // stripes.shares
            view = open_stripe(stripes, stripe, low, high)
            first, end = stripe * stripes.size, min((stripe + 1) * stripes.size, self.n)
            while first < end:
                first = self.queue_moves(&queue, first, end)
                if stripes.shares > 1:
                    self.keep_within(&queue, low, high)
                self.follow_any(&queue, &view, low, high)
        return 0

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
        cdef Py_ssize_t last = round_up(x.d, DOUBLE_LANES) * x.itemsize - 1  # that is read
        cdef double weight
        for r in range(queue.count):
            i, coming = queue.rows[r], queue.rows[min(r + ahead, queue.count - 1)]
            prefetch(x.data + coming * x.stride + last)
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
                if k < 0:
                    continue
                if key > 0 and not by_weight:
                    key = distance(&packed.s, i, k)
                if key > most[k]:
                    most[k], where[k], found = key, i, found + 1
                    if found == n_clusters and by_weight and self.rows.data.weights == NULL:
                        break
        return keys, rows
