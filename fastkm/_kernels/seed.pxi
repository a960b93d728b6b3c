# Each row's exact squared distance D² to the centres so far: what k-means++ draws from.

cdef double APART = 2  # times a candidate's D², within which an earlier choice takes of its gain


@cython.final
cdef class Potential(Arena):
    """D² starts undefined: a `first` call to `absorb` or `lift` must cover all rows."""

    cdef Rows rows
    cdef const Data* data
    cdef Py_ssize_t n
    cdef readonly object squares
    cdef double* square
    cdef double* blocks  # the sum of weight x D² over each block, so that threads add alike

    def __init__(self, Rows rows):
        self.rows, self.data, self.n = rows, &rows.data, rows.data.x.n
        self.squares = empty(self.n)
        self.square = <double*>address(self.squares)
        self.blocks = <double*>self.take(round_up(self.n, BLOCK) // BLOCK * sizeof(double))

    def absorb(self, Screen screen, bint first, Py_ssize_t start, Py_ssize_t stop):
        """Lower D² over a range, to the screen's centres where they are nearer."""
        cdef Arena arena = Arena()
        cdef Tile* t = new_tile(arena, &screen.s)
        cdef Py_ssize_t i, block, end
        with nogil:
            for block from start <= block < stop by BLOCK:
                end = min(block + BLOCK, stop)
                if first:
                    for i in range(block, end):
                        self.square[i] = INFINITY
                i = block
                while i < end:
                    take_range(t, i, end)
                    if screen.s.precision == DOUBLE:
                        absorb_tile(t, self.square + i, <double>0)
                    else:
                        absorb_tile(t, self.square + i, <float>0)
                    i += t.count
                self.blocks[block // BLOCK] = self.block_sum(block, end)

    def lift(self, double amount, bint first, Py_ssize_t start, Py_ssize_t stop):
        """Raise D² over a range, so that part of the odds goes by weight alone."""
        cdef Py_ssize_t i, block, end
        with nogil:
            for block from start <= block < stop by BLOCK:
                end = min(block + BLOCK, stop)
                for i in range(block, end):
                    self.square[i] = amount if first else self.square[i] + amount
                self.blocks[block // BLOCK] = self.block_sum(block, end)

    cdef double block_sum(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef Vector[double] part, sums = broadcast(<double>0)
        cdef double rest = 0
        while start + DOUBLE_LANES <= stop:
            part = load(self.square + start)
            if self.data.weights != NULL:
                part = part * load(<double*>self.data.weights + start)
            sums = sums + part
            start += DOUBLE_LANES
        while start < stop:
            rest += self.square[start] * weight_of(self.data, start)
            start += 1
        return total(sums) + rest

    cpdef double total(self) except -1:
        """The sum of weight x D²."""
        cdef Py_ssize_t b
        cdef double potential = 0
        for b in range(round_up(self.n, BLOCK) // BLOCK):
            potential += self.blocks[b]
        require_finite(potential < INFINITY)
        return potential

    def draw(self, luck, Py_ssize_t first=0, Py_ssize_t steps=0):
        """Cut weight x D² into equal steps, and draw the row that lies `luck[i]` into step i.

        Given the number of `steps`, `luck` covers only some of them, from `first` on.
        """
        cdef const double* phase = <double*>address(luck)
        cdef Py_ssize_t count = len(luck)
        drawn = empty(count, np.intp)
        cdef Py_ssize_t* out = <Py_ssize_t*>address(drawn)
        cdef Py_ssize_t b, i, last, found = 0
        cdef double step = self.total() / (steps or count), before = -first * step, reached, mass
        with nogil:
            last = 0
            for b in range(round_up(self.n, BLOCK) // BLOCK):
                reached = before
                before += self.blocks[b]
                if self.blocks[b] == 0 or found == count:
                    continue
                if last and before <= (found + phase[found]) * step:
                    continue
                for i in range(b * BLOCK, min((b + 1) * BLOCK, self.n)):
                    mass = self.square[i] * weight_of(self.data, i)
                    reached += mass
                    if mass > 0:
                        last = i + 1
                        while found < count and reached > (found + phase[found]) * step:
                            out[found] = i
                            found += 1
            for i in range(found, count):  # rounding left the last steps past the end
                out[i] = max(last - 1, 0)
        return drawn

    def gains(self, Screen screen, drawn, Py_ssize_t start, Py_ssize_t stop):
        """For each of the screen's centres, the shares of D² it would save, over drawn rows."""
        cdef Arena arena = Arena()
        cdef Tile* t = new_tile(arena, &screen.s)
        cdef Py_ssize_t* rows = <Py_ssize_t*>address(drawn)
        cdef Py_ssize_t k, n = screen.s.centers.n
        cdef char* sums = <char*>arena.zeros(n * VECTOR_BYTES)
        gains = empty(n)
        cdef double* out = <double*>address(gains)
        with nogil:
            while start < stop:
                take_listed(t, rows + start, stop - start)
                if screen.s.precision == DOUBLE:
                    add_gains(t, self.square, <double*>sums)
                else:
                    add_gains(t, self.square, <float*>sums)
                start += t.count
            for k in range(n):
                if screen.s.precision == DOUBLE:
                    out[k] = total(load(<double*>(sums + k * VECTOR_BYTES)))
                else:
                    out[k] = total(load(<float*>(sums + k * VECTOR_BYTES)))
        return gains

    def choose(self, candidates, gains, luck, Py_ssize_t trials):
        """The best of every `trials` candidates.

        They were all drawn before any was chosen. So each stays in only with the ratio of its
        present D² to the one it was drawn with, which restores the odds of k-means++.
        """
        cdef const Py_ssize_t* rows = <Py_ssize_t*>address(candidates)
        cdef const double* gain = <double*>address(gains)
        cdef const double* chance = <double*>address(luck)
        cdef Py_ssize_t n = len(candidates), c, p, count = 0, seen = 0, best = 0
        cdef const Matrix* x = &self.data.x
        cdef double share, most = 0
        chosen = empty(n, np.intp)
        cdef Py_ssize_t* out = <Py_ssize_t*>address(chosen)
        with nogil:
            for c in range(n):
                share = APART
                for p in range(count):
                    share = min(share, exact(x, rows[c], x, out[p]) / self.square[rows[c]])
                if share <= chance[c]:
                    continue
                if seen == 0 or gain[c] * share > most:
                    best, most = c, gain[c] * share
                seen += 1
                if seen == trials:
                    out[count], seen = rows[best], 0
                    count += 1
        return chosen[:count]


cdef int absorb_tile(Tile* t, double* squares, floating _) except -1 nogil:
    cdef uint64_t close = judge(t, _), far = 0
    cdef Py_ssize_t r
    bound_below(t, <floating*>t.best)
    for r in range(t.count):
        far |= <uint64_t>(squares[r] < <double>t.lower[r] * t.lower[r]) << r
    if close & ~far:
        require_finite(decide(t, close & ~far, _))
    lower_squares(t, first_bits(t.count) & ~far, squares)
    return 0


cdef void lower_squares(const Tile* t, uint64_t todo, double* squares) noexcept nogil:
    """Measure some of a range's rows. For narrow ones, a call would cost more than the sum."""
    cdef const Matrix* x = &t.s.data.x
    cdef const Matrix* c = &t.s.centers
    cdef Py_ssize_t last = t.rows[t.count - 1], r
    cdef bint dense = x.starts == NULL
    if dense and is_plain(x, last, FLOAT32) and is_plain(c, c.n - 1, FLOAT32):
        lower_plain(t, todo, squares, as_plain(x, FLOAT32), as_plain(c, FLOAT32))
    elif dense and is_plain(x, last, FLOAT64) and is_plain(c, c.n - 1, FLOAT64):
        lower_plain(t, todo, squares, as_plain(x, FLOAT64), as_plain(c, FLOAT64))
    else:
        while todo:
            r = lowest_bit(todo)
            todo &= todo - 1
            squares[r] = min(squares[r], distance(t.s, t.rows[r], t.labels[r]))


cdef inline void lower_plain(
    const Tile* t, uint64_t todo, double* squares, Matrix x, Matrix centers
) noexcept nogil:
    cdef Py_ssize_t r
    while todo:
        r = lowest_bit(todo)
        todo &= todo - 1
        squares[r] = min(squares[r], formula(&x, t.rows[r], &centers, t.labels[r]))


cdef void add_gains(Tile* t, const double* squares, floating* sums) noexcept nogil:
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), r, k, v
    cdef floating inverse[TILE]
    cdef floating most[TILE]
    cdef Vector[floating] share, gain, zero = broadcast(<floating>0)
    score_tile(t, <floating>0)
    for r in range(t.size):
        inverse[r], most[r] = <floating>(1 / squares[t.rows[r]]), r < t.count
    for k in range(t.s.centers.n):
        gain = load(sums + k * lanes)
        for v in range(<Py_ssize_t>TILE_VECTORS):
            r = v * lanes
            share = load(<floating*>t.scores + k * t.size + r) + load(<floating*>t.floor + r)
            share = load(most + r) - maximum(share, zero) * load(inverse + r)
            gain = gain + if_less(zero, share, share, zero)
        store(sums + k * lanes, gain)
