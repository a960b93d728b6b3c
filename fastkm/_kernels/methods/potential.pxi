# Each row's exact squared distance D² to the centres so far: what k-means++ draws from.
#
# Uses: core/memory, core/vectors, core/range, core/matrix, core/formula, core/cost, core/rows,
# Uses: core/tasks, core/random, scan/packing, scan/packed, scan/tile, scan/sparse,
# Uses: scan/close_calls, scan/nearest

cdef enum:  # a potential's steps
    ABSORB
    LIFT
    DRAW
    RATE  # for seeds

cdef enum:
    DRAW_CYCLES = 300  # to find a row by its D²


@cython.no_gc
cdef class Potential(Divisible):
    """D² is undefined until the first call to `absorb` or `lift`."""

    cdef const Data* data
    cdef Py_ssize_t n
    cdef readonly object squares
    cdef double* square
    cdef double* blocks  # the sum of weight x D² over each block, so that threads add alike
    cdef bint is_defined
    cdef const Scoring* s  # the rest are for the call in progress
    cdef const int32_t* known
    cdef double amount
    cdef uint64_t seed
    cdef Py_ssize_t* drawn
    cdef double* drawn_weights  # may be NULL

    def __init__(self, Rows rows):
        self.load(rows)

    cdef load(self, Rows rows):
        self.rows, self.data, self.n = rows, &rows.data, rows.data.x.n
        self.squares = empty(self.n)
        self.square = <double*>address(self.squares)
        self.blocks = <double*>self.take(round_up(self.n, BLOCK) // BLOCK * sizeof(double))

    cpdef absorb(self, PackedCenters packed, double measured=1, labels=None):
        """Lower D² to the packed centres where they are nearer: for about the share `measured`.

        With `labels`, the nearest of those centres need not be sought.
        """
        cdef double cycles = measured * exact_cycles(&self.data.x)
        self.s, self.known = &packed.s, <int32_t*>(NULL if labels is None else address(labels))
        self.over_rows(ABSORB, cycles + (labels is None) * row_cycles(self.s, self.s.centers.n))
        self.is_defined = True

    cpdef lift(self, double amount):
        """Raise D², so that part of the odds goes by weight alone."""
        self.amount = amount
        self.over_rows(LIFT, 2)
        self.is_defined = True

    cdef int work(
        self, int step, Scratch* scratch, Py_ssize_t start, Py_ssize_t stop
    ) except -1 nogil:
        cdef Py_ssize_t i, block, end
        cdef Tile* t = new_tile(scratch, self.s) if step == ABSORB else NULL
        if step == DRAW:
            self.draw_into(self.drawn + start, self.seed, self.amount, start, stop)
            for i in range(start, stop if self.drawn_weights != NULL else 0):
                self.drawn_weights[i] = self.amount / self.square[self.drawn[i]]
            return 0
        for block from start <= block < stop by BLOCK:
            end = min(block + BLOCK, stop)
            if not self.is_defined:
                for i in range(block, end):
                    self.square[i] = INFINITY if step == ABSORB else 0
            if step == ABSORB:
                self.lower(t, block, end, stop)
            else:
                for i in range(block, end):
                    self.square[i] += self.amount
            self.blocks[block // BLOCK] = self.block_sum(block, end)
        return 0

    cdef int lower(self, Tile* t, Py_ssize_t i, Py_ssize_t end, Py_ssize_t stop) except -1 nogil:
        # One centre is measured as quickly as it is estimated, unless the estimate reads less.
        cdef bint cheap = self.s.codes == NULL and self.data.x.starts == NULL
        while i < end:
            take_range(t, i, stop)
            if self.known != NULL:
                memcpy(t.labels, self.known + i, t.count * sizeof(int32_t))
                lower_squares(t, first_bits(t.count), self.square + i)
            elif self.s.centers.n == 1 and (cheap or not self.is_defined):
                memset(t.labels, 0, sizeof(t.labels))
                lower_squares(t, first_bits(t.count), self.square + i)
            elif self.s.precision == DOUBLE:
                absorb_tile(t, self.square + i, <double>0)
            else:
                absorb_tile(t, self.square + i, <float>0)
            i += t.count
        return 0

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

    def total(self):
        """The sum of weight x D². It refuses what is not finite, which `absorb` may not."""
        return self.mass()

    cdef double mass(self) except -1:
        cdef Py_ssize_t b
        cdef double potential = 0
        for b in range(round_up(self.n, BLOCK) // BLOCK):
            potential += self.blocks[b]
        require_finite(potential < INFINITY)
        return potential

    def draw(self, uint64_t seed, Py_ssize_t count):
        """Cut weight x D² into equal steps, and draw a row from each.

        Return the distinct rows, and the weight that each stands for.
        """
        indices, weights = empty(count, cnp.NPY_INTP), empty(count)
        cdef Py_ssize_t* rows = <Py_ssize_t*>address(indices)
        cdef double* weight = <double*>address(weights)
        cdef Py_ssize_t p, last = -1
        self.draw_all(rows, seed, count, weight)
        for p in range(count):
            if last >= 0 and rows[p] == rows[last]:
                weight[last] += weight[p]
            else:
                last += 1
                rows[last], weight[last] = rows[p], weight[p]
        return indices[:last + 1], weights[:last + 1]

    cdef draw_all(self, Py_ssize_t* out, uint64_t seed, Py_ssize_t count, double* weights=NULL):
        self.drawn_weights = weights
        self.drawn, self.seed, self.amount = out, seed, self.mass() / count
        self.share(DRAW, count, min(count * DRAW_CYCLES, 4 * self.n + 30 * count))

    cdef void draw_into(
        self, Py_ssize_t* out, uint64_t seed, double step, Py_ssize_t start, Py_ssize_t stop
    ) noexcept nogil:
        cdef Py_ssize_t b, i, last = 0, p = start
        cdef double before = 0, target = (p + uniform(seed, p)) * step, reached, mass
        for b in range(round_up(self.n, BLOCK) // BLOCK):
            reached = before
            before += self.blocks[b]
            if self.blocks[b] > 0:
                last = b
            if self.blocks[b] == 0 or before <= target:
                continue
            for i in range(b * BLOCK, min((b + 1) * BLOCK, self.n)):
                mass = self.square[i] * weight_of(self.data, i)
                reached += mass
                while reached > target and mass > 0:
                    out[p - start] = i
                    p += 1
                    if p == stop:
                        return
                    target = (p + uniform(seed, p)) * step
                if before <= target:
                    break
        i = min((last + 1) * BLOCK, self.n) - 1
        while i and not self.square[i] * weight_of(self.data, i) > 0:
            i -= 1
        for b in range(p, stop):  # rounding left the last steps past the end
            out[b - start] = i


cdef int absorb_tile(Tile* t, double* squares, floating _) except -1 nogil:
    cdef uint64_t close = find_best(t, _), far = 0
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
