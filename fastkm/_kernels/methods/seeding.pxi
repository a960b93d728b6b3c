# Greedy k-means++ (Arthur and Vassilvitskii, 2007), with a batch of centres for each pass.
#
# Uses: core/memory, core/matrix, core/formula, core/estimate, core/cost, core/rows, core/tasks,
# Uses: core/random, scan/codes, scan/packing, scan/packed, scan/tile, scan/score, methods/potential

cdef double GROWTH = 0.34  # centres added by a pass, over those there; more leaves the odds staler
cdef double APART = 2  # times a candidate's D², within which an earlier choice takes of its gain
cdef double BLURRED = 0.06  # an estimate's error over D², above which it cannot rate candidates

cdef enum:
    MOST_CANDIDATES = 1 << 16  # in a batch of several centres, whose memory grows with them
    LARGEST_BATCH = 128  # a batch's candidates are compared with each other, on one thread
    RATING_ROWS = 6  # that rate the candidates, per centre and trial; more is better and slower
    FEWEST_RATED = 16  # fewer centres get as many sampled rows as this many


@cython.final
@cython.no_gc
cdef class Seeds(Potential):
    """A growing set of centres, and the rows' D² to them."""

    cdef Py_ssize_t count
    cdef int precision
    cdef Codes codes
    cdef double* parts  # of the call in progress: each range's gains, from `n_rating` rows in all
    cdef Py_ssize_t n_rating, part

    def __init__(self, Rows rows, int precision, Codes codes):
        self.load(rows)
        self.precision, self.codes = precision, codes

    cpdef add(self, centers, labels=None):
        """With `labels`, each row is measured against that one of the centres alone."""
        cdef PackedCenters packed = PackedCenters(self.rows, centers, self.precision, self.codes)
        self.count += packed.s.centers.n
        self.absorb(packed, packed.s.centers.n / <double>self.count, labels)

    def extend(self, Py_ssize_t k, Py_ssize_t trials, RandomGenerator rng, double negligible):
        """The indices of the first k centres. They repeat once the inertia is `negligible`."""
        indices = empty(k, cnp.NPY_INTP)
        cdef Py_ssize_t* out = <Py_ssize_t*>address(indices)
        cdef Py_ssize_t p, size, found = 1
        out[0] = self.draw_by_weight(rng.seed())
        while found < k or self.count == 0:  # the first pass also refuses what is not finite
            self.add(self.rows.copy_of(out + self.count, found - self.count))
            if self.mass() <= negligible or found == k:
                break
            size = min(k - found, 1 + <Py_ssize_t>(GROWTH * found), <Py_ssize_t>LARGEST_BATCH)
            size = min(size, 1 + MOST_CANDIDATES // trials)
            found += self.find(out + found, size, trials, rng)
        for p in range(found, k):
            out[p] = out[p - found]
        return indices

    def propose(self, Py_ssize_t count, Py_ssize_t trials, RandomGenerator rng):
        """The indices of up to `count` rows, each the best of `trials` drawn by weight x D²."""
        indices = empty(count, cnp.NPY_INTP)
        if self.mass() == 0:
            return indices[:0]
        return indices[:self.find(<Py_ssize_t*>address(indices), count, trials, rng)]

    cdef Py_ssize_t draw_by_weight(self, uint64_t seed) except -1:
        cdef Py_ssize_t row = min(<Py_ssize_t>(uniform(seed, 0) * self.n), self.n - 1)
        if self.data.weights != NULL:
            self.lift(1)
            self.draw_all(&row, seed, 1)
            self.is_defined = False
        return row

    cdef Py_ssize_t find(
        self, Py_ssize_t* out, Py_ssize_t count, Py_ssize_t trials, RandomGenerator rng
    ) except -1:
        """Write up to `count` rows, each the best of `trials` candidates; return how many."""
        cdef Py_ssize_t n = trials * count + trials * (count - 1) // 3  # some will be refused
        cdef Arena arena = Arena.__new__(Arena)
        cdef Py_ssize_t* candidates = <Py_ssize_t*>arena.take(n * sizeof(Py_ssize_t))
        cdef const double* gain = <double*>arena.zeros(n * sizeof(double))
        cdef Py_ssize_t p, other
        self.draw_all(candidates, rng.seed(), n)
        for p in range(1, n):
            other = rng.below(p + 1)
            candidates[p], candidates[other] = candidates[other], candidates[p]
        if trials > 1:
            gains = self.rate(self.pack(candidates, n), trials, rng.seed())
            gain = <double*>address(gains)
        cdef uint64_t seed = rng.seed()
        with nogil:
            count = self.choose(out, count, candidates, gain, n, trials, seed)
        return count

    cdef PackedCenters pack(self, const Py_ssize_t* candidates, Py_ssize_t n):
        """Precise enough to tell their gains apart, which no exact step does afterwards."""
        centers = self.rows.copy_of(candidates, n)
        cdef PackedCenters packed = PackedCenters(self.rows, centers, self.precision, self.codes)
        cdef double margin = 0
        cdef Py_ssize_t p
        if packed.s.precision == DOUBLE:
            return packed
        for p in range(n):
            margin += BLURRED * self.square[candidates[p]]
            margin -= 2 * packed.s.g * packed.s.terms[p].square + packed.s.tiny
        return packed if margin > 0 else PackedCenters(self.rows, centers, DOUBLE)

    cdef rate(self, PackedCenters packed, Py_ssize_t trials, uint64_t seed):
        """How much each candidate would save, scored by all rows or by some, drawn by D²."""
        cdef Py_ssize_t n = RATING_ROWS * trials * max(self.count, <Py_ssize_t>FEWEST_RATED)
        n = min(n, self.n)
        cdef Py_ssize_t k = packed.s.centers.n
        cdef double cycles = n * (row_cycles(&packed.s, k) + DRAW_CYCLES * (n < self.n))
        cdef Arena arena = Arena.__new__(Arena)
        self.s, self.seed, self.amount = &packed.s, seed, self.mass() / n
        self.n_rating, self.part = n, part_size(n, cycles)
        cdef Py_ssize_t count = (n - 1) // self.part + 1
        self.parts = <double*>arena.take(count * k * sizeof(double))
        self.share(RATE, n, cycles, self.part)
        return added_parts(self.parts, count, k)

    cdef int work(
        self, int step, Scratch* scratch, Py_ssize_t start, Py_ssize_t stop
    ) except -1 nogil:
        if step != RATE:
            return Potential.work(self, step, scratch, start, stop)
        cdef Tile* t = new_tile(scratch, self.s)
        cdef Py_ssize_t* sampled = <Py_ssize_t*>borrow(scratch, self.part * sizeof(Py_ssize_t))
        cdef void* sums = borrow(scratch, self.s.centers.n * VECTOR_BYTES)
        while start < stop:
            if self.s.precision == DOUBLE:
                rate_part(self, t, sampled, start, <double*>sums)
            else:
                rate_part(self, t, sampled, start, <float*>sums)
            start += self.part
        return 0

    cdef Py_ssize_t choose(
        self, Py_ssize_t* out, Py_ssize_t wanted, const Py_ssize_t* candidates, const double* gain,
        Py_ssize_t n, Py_ssize_t trials, uint64_t seed,
    ) noexcept nogil:
        """Write the best of every `trials` candidates; return how many.

        They were all drawn before any was chosen. So each stays in only with the ratio of its
        present D² to the one it was drawn with, which restores the odds of k-means++.
        """
        cdef const Matrix* x = &self.data.x
        cdef Py_ssize_t c, p, row, count = 0, seen = 0, best = 0
        cdef double share, square, most = 0
        cdef bint fits_single
        for c in range(n):
            row, share = candidates[c], APART
            fits_single = x.starts == NULL and self.square[row] > 1e-25
            for p in range(count):
                square = estimate(x, row, x, out[p]) if fits_single else exact(x, row, x, out[p])
                share = min(share, square / self.square[row])
            if share <= uniform(seed, c):
                continue
            if seen == 0 or gain[c] * share > most:
                best, most = row, gain[c] * share
            seen += 1
            if seen == trials:
                out[count], seen = best, 0
                count += 1
                if count == wanted:
                    break
        return count


cdef void rate_part(
    Seeds seeds, Tile* t, Py_ssize_t* sampled, Py_ssize_t start, floating* sums
) noexcept nogil:
    """For each of the packed centres, its gain from one part of the rating rows."""
    cdef Py_ssize_t k, p = 0, stop = min(start + seeds.part, seeds.n_rating), n = t.s.centers.n
    cdef bint drawn = seeds.n_rating < seeds.n
    memset(sums, 0, n * VECTOR_BYTES)
    if drawn:
        seeds.draw_into(sampled, seeds.seed, seeds.amount, start, stop)
    while p < stop - start:
        if drawn:
            take_listed(t, sampled + p, stop - start - p)
        else:
            take_range(t, start + p, stop)
        add_gains(t, seeds.square, 0 if drawn else 1 / seeds.amount, sums)
        p += t.count
    for k in range(n):
        seeds.parts[start // seeds.part * n + k] = total(load(sums))
        sums += VECTOR_BYTES // sizeof(floating)


cdef void add_gains(Tile* t, const double* squares, double scale, floating* sums) noexcept nogil:
    """Add what each row would save: weighted and times `scale`, or else as a share of its D²."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), r, k, v
    cdef floating worth[TILE]
    cdef floating most[TILE]
    cdef Vector[floating] share, gain, zero = broadcast(<floating>0)
    score_tile(t, <floating>0)
    for r in range(t.size):
        if scale:
            worth[r] = <floating>(scale * weight_of(t.s.data, t.rows[r]))
            most[r] = <floating>(scale * weight_of(t.s.data, t.rows[r]) * squares[t.rows[r]])
        else:
            worth[r], most[r] = <floating>(1 / squares[t.rows[r]]), 1
    memset(most + t.count, 0, (t.size - t.count) * sizeof(floating))
    for k in range(t.s.centers.n):
        gain = load(sums + k * lanes)
        for v in range(<Py_ssize_t>TILE_VECTORS):
            r = v * lanes
            share = load(<floating*>t.scores + k * t.size + r) + load(<floating*>t.floor + r)
            share = load(most + r) - maximum(share, zero) * load(worth + r)
            gain = gain + if_less(zero, share, share, zero)
        store(sums + k * lanes, gain)
