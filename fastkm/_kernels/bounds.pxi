# Each row's label and bounds from pass to pass, so that only undecided rows are scored and only
# rows that moved are summed.

cdef enum:
    SEGMENT = 2048  # rows filtered between scorings: their bounds are still in cache
    SLACK_ROWS = 64  # that estimate the typical slack
    AHEAD = 24  # short rows between a prefetch and its use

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


cdef inline void drop_front(Queue* queue, Py_ssize_t count) noexcept nogil:
    queue.count -= count
    memmove(queue.rows, queue.rows + count, queue.count * sizeof(Py_ssize_t))


@cython.final
cdef class Bounds(Arena):
    """Labels and bounds for `rows`. Tasks on different blocks of rows may run at once."""

    cdef Rows rows
    cdef Py_ssize_t n
    cdef readonly object labels
    cdef int32_t* label
    cdef float* upper
    cdef float* lower
    cdef uint64_t* moved  # a bit for each row that the tally has yet to follow
    cdef int32_t* previous  # where those rows came from; -1 for nowhere

    def __init__(self, Rows rows):
        cdef Py_ssize_t size = round_up(rows.data.x.n, BLOCK)
        self.rows, self.n = rows, rows.data.x.n
        labels = empty(size, int32)
        self.labels, self.label = labels[:self.n], <int32_t*>address(labels)
        memset(self.label + self.n, 0, (size - self.n) * sizeof(int32_t))
        self.upper = <float*>self.take(size * sizeof(float))
        self.lower = <float*>self.take(size * sizeof(float))
        self.previous = <int32_t*>self.take(size * sizeof(int32_t))
        self.moved = <uint64_t*>self.take(size // 8)
        memset(self.upper + self.n, 0, (size - self.n) * sizeof(float))
        memset(self.lower + self.n, 0, (size - self.n) * sizeof(float))

    def slack(self):
        """The typical gap between a row's bounds."""
        cdef float gaps[SLACK_ROWS]
        cdef Py_ssize_t r, i, count = min(<Py_ssize_t>SLACK_ROWS, 1 + self.n // 64)
        for r in range(count):
            i = r * self.n // count
            gaps[r] = max(SMALLEST_BOUND, self.lower[i] - self.upper[i])
        sort(<float*>gaps, <float*>gaps + count)
        return gaps[count * 2 // 3]

    def start(self, Screen screen, Py_ssize_t start, Py_ssize_t stop):
        """Label a range for the first time. Return what `scan` does."""
        cdef Arena arena = Arena()
        cdef Tile* t = new_tile(arena, &screen.s)
        cdef Py_ssize_t i = start
        with nogil:
            while i < stop:
                take_range(t, i, stop)
                label_tile(t, True)
                memcpy(self.label + i, t.labels, t.count * sizeof(int32_t))
                memcpy(self.upper + i, t.upper, t.count * sizeof(float))
                memcpy(self.lower + i, t.lower, t.count * sizeof(float))
                i += t.count
            memset(self.previous + start, -1, (stop - start) * sizeof(int32_t))
            for i from start <= i < stop by BLOCK:
                self.moved[i // BLOCK] = first_bits(min(<Py_ssize_t>BLOCK, stop - i))
        return stop - start, stop - start, t.exact_calls

    def scan(self, Screen screen, Plan plan, Py_ssize_t start, Py_ssize_t stop):
        """Relabel a range, scoring every row if there is no plan.

        Return how many rows moved, how many were scored, and the number of exact distances.
        """
        cdef Arena arena = Arena()
        cdef Tile* t = new_tile(arena, &screen.s)
        cdef Queue* unsafe = <Queue*>arena.take(sizeof(Queue))
        cdef Queue* doubted = <Queue*>arena.take(sizeof(Queue))
        cdef Py_ssize_t i, end, least, done, moved = 0, scored = 0
        unsafe.count = doubted.count = 0
        with nogil:
            while start < stop:
                end = min(start + SEGMENT, stop)
                for i from start <= i < end by BLOCK:
                    self.moved[i // BLOCK] = 0
                    if plan is None:
                        push(unsafe, i, first_bits(min(<Py_ssize_t>BLOCK, stop - i)))
                    else:
                        self.shift_block(plan, i, unsafe, doubted)
                least = 1 if end == stop else t.size  # a part of a tile waits for more rows
                done = 0
                while doubted.count - done >= least:
                    take_listed(t, doubted.rows + done, doubted.count - done)
                    self.check_movers(t, plan, unsafe)
                    done += t.count
                drop_front(doubted, done)
                done = 0
                while unsafe.count - done >= least:
                    take_listed(t, unsafe.rows + done, unsafe.count - done)
                    moved += self.relabel(t)
                    done += t.count
                drop_front(unsafe, done)
                scored += done
                start = end
        return moved, scored, t.exact_calls

    cdef inline void shift_block(
        self, Plan plan, Py_ssize_t first, Queue* unsafe, Queue* doubted
    ) noexcept nogil:
        """Loosen a block's bounds, and queue the rows whose label they no longer prove."""
        cdef Vector[float] shift[FLOAT_LANES]
        cdef Vector[float] upper, lower, calm, beyond
        cdef Vector[float] up = broadcast(ROUND_UP), down = broadcast(ROUND_DOWN)
        cdef uint64_t safe = 0, calm_safe = 0
        cdef uint64_t present = first_bits(min(<Py_ssize_t>BLOCK, self.n - first))
        cdef Py_ssize_t i, r
        for i from first <= i < first + BLOCK by FLOAT_LANES:
            for r in range(<Py_ssize_t>FLOAT_LANES):
                shift[r] = load(<float*>(plan.shifts + self.label[i + r]))
            transpose(<Vector[float]*>shift)
            upper = (load(self.upper + i) + shift[0]) * up
            beyond = shift[3] - upper
            lower = minimum(load(self.lower + i) - shift[1], beyond) * down
            calm = minimum(load(self.lower + i) - shift[2], beyond) * down
            safe |= less_bits(upper, lower) << (i - first)
            calm_safe |= less_bits(upper, calm) << (i - first)
            store(self.upper + i, upper)
            store(self.lower + i, if_less(upper, lower, lower, calm))
        push(unsafe, first, present & ~calm_safe)
        push(doubted, first, present & calm_safe & ~safe)

    cdef void check_movers(self, Tile* t, Plan plan, Queue* unsafe) noexcept nogil:
        """Score rows against the movers alone, and queue those that one of them may have won."""
        cdef Py_ssize_t r, i
        cdef float rival
        if t.s.precision == DOUBLE:
            bound_movers(t, plan, self.label, <double>0)
        else:
            bound_movers(t, plan, self.label, <float>0)
        for r in range(t.count):
            i, rival = t.rows[r], t.lower[r]
            self.lower[i] = min(self.lower[i], rival)
            unsafe.rows[unsafe.count] = i
            unsafe.count += not rival > self.upper[i]

    cdef Py_ssize_t relabel(self, Tile* t) except -1 nogil:
        """Give the tile's rows new labels and bounds; return how many moved."""
        cdef Py_ssize_t r, i, count = 0
        cdef int32_t* label = self.label
        cdef float* upper = self.upper
        cdef float* lower = self.lower
        cdef uint64_t changed = 0
        label_tile(t, True)
        for r in range(t.count):
            i = t.rows[r]
            upper[i], lower[i] = t.upper[r], t.lower[r]
            changed |= <uint64_t>(label[i] != t.labels[r]) << r
        while changed:
            r = lowest_bit(changed)
            changed &= changed - 1
            i = t.rows[r]
            self.previous[i], label[i] = label[i], t.labels[r]
            self.moved[<size_t>i // BLOCK] |= <uint64_t>1 << (<size_t>i % BLOCK)
            count += 1
        return count

    def inherit(self, Bounds parent, numbers, Py_ssize_t start, Py_ssize_t stop):
        """Take over a range from `parent`, whose cluster k is now `numbers[k]`."""
        cdef const int32_t* number = <int32_t*>address(numbers)
        cdef Py_ssize_t i
        with nogil:
            for i in range(start, stop):
                self.label[i] = number[parent.label[i]]
            if parent is not self:
                memcpy(self.upper + start, parent.upper + start, (stop - start) * sizeof(float))
                memcpy(self.lower + start, parent.lower + start, (stop - start) * sizeof(float))

    def mark_worn(self, Tally tally, Py_ssize_t start, Py_ssize_t stop):
        """Make the rows of worn clusters, and no others, new to the tally; return how many."""
        cdef Py_ssize_t i, count = 0
        with nogil:
            memset(self.moved + start // BLOCK, 0, round_up(stop - start, BLOCK) // 8)
            for i in range(start, stop):
                if tally.worn[self.label[i]]:
                    self.moved[i // BLOCK] |= <uint64_t>1 << (i % BLOCK)
                    self.previous[i] = -1
                    count += 1
        return count

    def follow(
        self, Tally tally, table, Py_ssize_t start, Py_ssize_t stop, int32_t low, int32_t high
    ):
        """Add the moves of a range of rows, into and out of clusters low..high, to `table`."""
        cdef Arena arena = Arena()
        cdef Queue* queue = <Queue*>arena.take(sizeof(Queue))
        cdef Sums sums = tally.sums
        cdef const Matrix* x = &self.rows.data.x
        cdef Matrix plain
        sums.table = <double*>address(table)
        with nogil:
            while start < stop:
                queue.count = 0
                while start < stop and queue.count < SEGMENT - BLOCK:
                    push(queue, start, self.moved[start // BLOCK])
                    start += BLOCK
                if high - low < tally.k:
                    self.keep_within(queue, low, high)
                if queue.count == 0:
                    continue
                if is_plain(x, queue.rows[queue.count - 1], FLOAT32):
                    plain = as_plain(x, FLOAT32)
                    self.follow_queue(queue, &sums, &plain, low, high)
                elif is_plain(x, queue.rows[queue.count - 1], FLOAT64):
                    plain = as_plain(x, FLOAT64)
                    self.follow_queue(queue, &sums, &plain, low, high)
                else:
                    plain = x[0]
                    self.follow_queue(queue, &sums, &plain, low, high)

    cdef void keep_within(self, Queue* queue, int32_t low, int32_t high) noexcept nogil:
        cdef Py_ssize_t r, i, count = 0
        cdef size_t span = high - low
        for r in range(queue.count):
            i = queue.rows[count] = queue.rows[r]
            count += min(<size_t>(self.label[i] - low), <size_t>(self.previous[i] - low)) < span
        queue.count = count

    cdef inline void follow_queue(
        self, const Queue* queue, const Sums* sums, const Matrix* x, int32_t low, int32_t high
    ) noexcept nogil:
        cdef Py_ssize_t r, i, ahead = 1 + AHEAD * 2 * LINE // (x.d * x.itemsize + 2 * LINE)
        cdef double weight
        for r in range(queue.count):
            if r + ahead < queue.count:
                i = queue.rows[r + ahead]
                prefetch_row(x, i)
                prefetch(self.label + i)
                prefetch(self.previous + i)
            i = queue.rows[r]
            weight = weight_of(&self.rows.data, i)
            if low <= self.previous[i] < high:
                add_row(sums, self.previous[i], x, i, weight, -1)
            if low <= self.label[i] < high:
                add_row(sums, self.label[i], x, i, weight, 1)

    def farthest(self, centers, Py_ssize_t start, Py_ssize_t stop):
        """Each cluster's first farthest row of positive weight in a range: (squares, rows)."""
        cdef Matrix c = matrix_of(centers)
        squares, rows = np.zeros(c.n), np.zeros(c.n, np.int64)
        cdef double* most = <double*>address(squares)
        cdef int64_t* where = <int64_t*>address(rows)
        cdef Py_ssize_t i, k
        cdef double square
        with nogil:
            for i in range(start, stop):
                k = self.label[i]
                if <double>self.upper[i] * self.upper[i] > most[k]:
                    square = exact(&self.rows.data.x, i, &c, k)
                    if square > most[k] and weight_of(&self.rows.data, i) > 0:
                        most[k], where[k] = square, i
        return squares, rows


cdef void bound_movers(Tile* t, Plan plan, const int32_t* labels, floating _) noexcept nogil:
    """Set `t.lower` to a bound on each row's distance to the movers other than its own centre."""
    cdef Py_ssize_t r
    cdef floating* rival = <floating*>t.second
    score_tile(t, plan.movers, plan.n_movers, _)
    for r in range(t.count):
        if plan.movers[<Py_ssize_t>(<floating*>t.place)[r]] != labels[t.rows[r]]:
            rival[r] = (<floating*>t.best)[r]
    bound_below(t, rival)
