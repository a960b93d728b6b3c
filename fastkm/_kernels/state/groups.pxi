# Skips centres: rows that lie close together form a group, which keeps for each centre j a slack
#     slack[j] <= (distance from row r to j) - upper[r], for every row r of the group but j's own,
# where upper[r] >= the distance from r to its own centre when it was last scored. A pass takes j's
# drift off the slack. If more is left than any row's own centre has drifted since, j cannot win a
# row, and is not scored. Where that holds for every j, neither is the group. So rows are grouped by
# their depth too, and those far from any border rest together.
# A slack of zero says only that j has not won, so it lasts for as long as nothing near it moves.
#
# A row's cutoff is the score of a centre that may lie at upper[r]. Let R be the largest distance
# that a cutoff stands for, and let j score at least m above every row's cutoff. Then its distance
# is at least sqrt(R² + m) - R beyond upper[r], less what coding adds over that stretch.
#
# Training needs no proof, so there every allowance is cut to the `share` of a drift that counts.
#
# Uses: core/memory, core/vectors, core/range, core/matrix, core/formula, core/cost, scan/packed,
# Uses: scan/tile, scan/close_calls, scan/nearest, state/drift, state/labels, state/pruner

cdef float LARGEST_REACH = 1e18  # its square fits float32
cdef float SMALLEST_SLACK = 1e-18  # covers R² and m where they underflow float32

cdef struct Round:  # what scoring a group has shown
    Py_ssize_t first  # of its members
    Py_ssize_t count  # of the centres
    int32_t* centers
    float* margins  # m, for each listed centre
    float reach  # R
    float lead  # the least m of any row's second nearest
    float growth  # of any row's upper bound
    float share
    uint64_t* bits  # of the centres to list


cdef int prepare_round(Round* seen, Scratch* scratch, Py_ssize_t k, float share) except -1 nogil:
    seen.centers = <int32_t*>borrow(scratch, (k + 1) * sizeof(int32_t))
    seen.margins = <float*>borrow(scratch, k * sizeof(float))
    seen.bits = <uint64_t*>borrow(scratch, k // 8)
    seen.first, seen.count, seen.share, seen.reach, seen.growth = 0, 0, share, 0, 0
    return 0


@cython.final
cdef class RowGroups(Pruner):
    """Groups of `size` rows, a multiple of BLOCK. Tasks take ranges of whole groups."""

    cdef Py_ssize_t k, width, stripe
    cdef object listing
    cdef Py_ssize_t* members  # rows, group after group
    cdef int32_t* own  # their labels and bounds, in that order
    cdef float* upper
    cdef float* slack  # [group][centre]
    cdef float* drifted  # for each group: of its rows' own centres, since `upper` was set
    cdef const Py_ssize_t* clusters  # of the call in progress: in their order, or those kept
    cdef Py_ssize_t n_kept
    cdef Matrix centers

    def __init__(self, Labels labels, Py_ssize_t k, Py_ssize_t size, listing):
        self.labels, self.rows = labels, labels.rows
        self.k, self.width, self.size = k, round_up(k, PADDING), size
        self.listing, self.members = listing, <Py_ssize_t*>address(listing)
        self.own = <int32_t*>self.take((labels.n + BLOCK) * sizeof(int32_t))
        self.upper = <float*>self.take(labels.n * sizeof(float))
        self.drifted = <float*>self.zeros((labels.n // size + 1) * sizeof(float))
        self.slack = <float*>self.take((labels.n // size + 1) * self.width * sizeof(float))

    def form(self, order, Py_ssize_t stripe, centers=None):
        """Sort each `stripe` of rows by cluster, with the clusters in `order`, and by depth.

        Nothing is known of any centre, unless the `centers` of the present labels are given.
        """
        self.clusters, self.stripe = <Py_ssize_t*>address(order), stripe
        self.over_rows(START, 16 + self.k / <double>self.size, stripe)
        if centers is not None:
            self.centers = matrix_of(centers)
            self.over_rows(MEASURE_GAPS, 2 * exact_cycles(&self.centers), self.size)

    def successor(self, Labels labels, kept, Py_ssize_t before, Py_ssize_t after):
        """Groups for `labels`, which take over these: the same ones, where they have room."""
        cdef RowGroups heir = self
        if labels is not self.labels or after > self.k:
            heir = RowGroups(labels, after, self.size, self.listing)
        heir.k, heir.clusters, heir.n_kept = after, <Py_ssize_t*>address(kept), len(kept)
        heir.inherit(self, kept, before, after, 4 + 3.0 * before / self.size)
        return heir

    def scan(self, PackedCenters packed, CenterDrift drift, double cycles):
        """Relabel the rows. Return what `Bounds.scan` does."""
        self.labels.clear_moves(0, self.labels.n)
        return self.relabel_all(packed, drift, cycles)

    cdef int work(
        self, int step, Scratch* scratch, Py_ssize_t start, Py_ssize_t stop
    ) except -1 nogil:
        if step == START:
            size = self.k * DEPTHS * sizeof(Py_ssize_t)
            self.enlist(<Py_ssize_t*>borrow(scratch, size), start, stop)
        elif step == NOTE_DEPTHS:  # which are not known
            memset(self.labels.previous + start, 0, (stop - start) * sizeof(int32_t))
        elif step == MEASURE_GAPS:
            self.measure_gaps(<float*>borrow_zeros(scratch, self.width * 4), start, stop)
        elif step == INHERIT:
            self.take_over(<RowGroups>self.parent, scratch, start, stop)
        else:
            self.scan_groups(self.drift, scratch, start, stop)
        return 0

    cdef void enlist(self, Py_ssize_t* place, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        """Start a range of members, with nothing known of any centre."""
        cdef const int32_t* label = self.labels.label
        cdef const int32_t* depth = self.labels.previous
        cdef Py_ssize_t first, i, k, key, taken
        for first from start <= first < stop by self.stripe:
            memset(place, 0, self.k * DEPTHS * sizeof(Py_ssize_t))
            for i in range(first, min(first + self.stripe, stop)):
                place[label[i] * DEPTHS + depth[i]] += 1
            taken = first
            for k in range(self.k):
                for i in range(<Py_ssize_t>DEPTHS):  # in turns, so that like meets like
                    key = self.clusters[k] * DEPTHS + (DEPTHS - 1 - i if k % 2 else i)
                    place[key], taken = taken, taken + place[key]
            for i in range(first, min(first + self.stripe, stop)):
                key = label[i] * DEPTHS + depth[i]
                self.members[place[key]], self.own[place[key]] = i, label[i]
                place[key] += 1
        memset(self.upper + start, 0, (stop - start) * sizeof(float))
        for i in range(start // self.size * self.width, ((stop - 1) // self.size + 1) * self.width):
            self.slack[i] = -1

    cdef void measure_gaps(self, float* gaps, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        """A centre is at least its gap to a row's own, less `upper`, from the row."""
        cdef const Matrix* x = &self.rows.data.x
        cdef Py_ssize_t p, j, own = -1, ahead = rows_ahead(x)
        cdef float farthest = 0
        cdef float* slack
        cdef Vector[float] left
        for p in range(start, stop):
            slack = self.slack + p // self.size * self.width
            for j in range(self.width if p % self.size == 0 else 0):
                slack[j] = INFINITY
            prefetch_row(x, self.members[min(p + ahead, stop - 1)])
            self.upper[p] = above(exact(x, self.members[p], &self.centers, self.own[p]))
            farthest = max(farthest, self.upper[p])
            if p + 1 < stop and (p + 1) % self.size and self.own[p + 1] == self.own[p]:
                continue
            for j in range(self.k if own != self.own[p] else 0):
                gaps[j] = below(exact(&self.centers, self.own[p], &self.centers, j))
            for j from 0 <= j < self.k by FLOAT_LANES:
                left = (load(gaps + j) - broadcast(<float>(2 * farthest))) * broadcast(ROUND_DOWN)
                store(slack + j, minimum(load(slack + j), maximum(left, broadcast(<float>0))))
            own, farthest = self.own[p], 0

    cdef int take_over(
        self, RowGroups parent, Scratch* scratch, Py_ssize_t start, Py_ssize_t stop
    ) except -1 nogil:
        cdef Py_ssize_t p, group, j, count = self.n_kept
        cdef Vector[float] zero = broadcast(<float>0), unknown = broadcast(<float>-1)
        cdef float* slack
        cdef float* before = <float*>borrow(scratch, parent.width * sizeof(float))
        self.labels.inherit(parent.labels, self.numbers, start, stop)
        if parent is not self:
            memcpy(self.upper + start, parent.upper + start, (stop - start) * sizeof(float))
        for p in range(start, stop):
            self.own[p] = self.numbers[parent.own[p]]
        for group in range(start // self.size, (stop - 1) // self.size + 1):
            slack, self.drifted[group] = self.slack + group * self.width, parent.drifted[group]
            memcpy(before, parent.slack + group * parent.width, parent.width * sizeof(float))
            for j in range(count):
                slack[j] = before[self.clusters[j]]
            memset(slack + count, 0, (self.width - count) * sizeof(float))
            for j from 0 <= j < self.width by FLOAT_LANES:  # new numbers may break ties anew
                store(slack + j, if_less(zero, load(slack + j), load(slack + j), unknown))
        return 0

    cdef int scan_groups(
        self, CenterDrift drift, Scratch* scratch, Py_ssize_t start, Py_ssize_t stop
    ) except -1 nogil:
        """Groups are listed one ahead, so that scoring fetches rows that will be scored."""
        cdef Tile* t = new_tile(scratch, self.s)
        cdef Round seen, coming
        cdef Queue moves
        cdef Py_ssize_t p, end, ahead, moved = 0
        moves.count = 0
        prepare_round(&seen, scratch, self.k, drift.counted)
        prepare_round(&coming, scratch, self.k, drift.counted)
        self.find_next(drift, start, stop, &coming)
        while coming.count:
            seen, coming = coming, seen
            p, end = seen.first, min(seen.first + self.size, stop)
            self.find_next(drift, end, stop, &coming)
            t.listed, t.n_listed = seen.centers, seen.count
            while p < end:
                take_listed(t, self.members + p, end - p)
                ahead = coming.first + p - seen.first if coming.count else stop
                t.fetch.rows = self.members + min(ahead, stop)
                t.fetch.count = max(min(t.size, stop - ahead), 0)
                if self.s.precision == DOUBLE:
                    relabel_members(self, t, p, &seen, &moves, <double>0)
                else:
                    relabel_members(self, t, p, &seen, &moves, <float>0)
                p += t.count
                if moves.count >= SEGMENT:
                    moved += self.labels.mark_shared(&moves)
            self.renew(t, self.slack + seen.first // self.size * self.width, &seen)
        self.count(t, moved + self.labels.mark_shared(&moves))
        return 0

    cdef void find_next(
        self, CenterDrift drift, Py_ssize_t start, Py_ssize_t stop, Round* seen
    ) noexcept nogil:
        """List the centres for a range's first group whose labels can change, if any can."""
        cdef Py_ssize_t size = self.size
        cdef float* slack = self.slack + start // size * self.width
        seen.count = 0
        while start < stop and not seen.count:
            prefetch_bytes(<char*>(slack + 2 * self.width), min(self.width, 256) * sizeof(float))
            prefetch_bytes(<char*>(self.own + start + 2 * size), BLOCK * sizeof(int32_t))
            seen.count = self.shortlist(drift, start, min(start + size, stop), slack, seen)
            seen.first, start, slack = start, start + size, slack + self.width
        if seen.count:
            prefetch_bytes(<char*>(self.upper + seen.first), BLOCK * sizeof(float))
            prefetch_bytes(<char*>(self.members + seen.first), BLOCK * sizeof(Py_ssize_t))

    cdef Py_ssize_t shortlist(
        self, CenterDrift drift, Py_ssize_t start, Py_ssize_t stop, float* slack, Round* seen
    ) noexcept nogil:
        """List the centres that may win a member; return how many, or zero if none can change."""
        cdef Py_ssize_t first, j, count = 0, k = self.k
        cdef const float* lengths = drift.lengths
        cdef int32_t* centers = seen.centers
        cdef uint64_t bits, lapsed, present, expired = 0
        cdef Vector[float] left, down = broadcast(ROUND_DOWN)
        cdef float own_drift = self.mark_own(drift, start, stop, seen.bits)
        own_drift = (own_drift + self.drifted[start // self.size]) * ROUND_UP
        for first from 0 <= first < k by BLOCK:
            bits = lapsed = 0
            for j from first <= j < min(first + BLOCK, k) by FLOAT_LANES:
                left = (load(slack + j) - load(lengths + j)) * down
                store(slack + j, left)
                lapsed |= less_bits(left, broadcast(own_drift)) << (j - first)
                bits |= less_bits(broadcast(own_drift), left) << (j - first)
            present = first_bits(min(<Py_ssize_t>BLOCK, k - first))
            seen.bits[first // BLOCK] = present & (seen.bits[first // BLOCK] | ~bits)
            expired |= present & lapsed
        self.drifted[start // self.size] = 0 if expired else own_drift
        if not expired:
            return 0
        for first from 0 <= first < k by BLOCK:
            bits = seen.bits[first // BLOCK]
            while bits:
                centers[count], count = first + lowest_bit(bits), count + 1
                bits &= bits - 1
        for j from 0 <= j < count by FLOAT_LANES:
            store(seen.margins + j, broadcast(LARGEST_BOUND))
        centers[count], seen.reach, seen.growth, seen.lead = k, 0, -INFINITY, LARGEST_BOUND
        return count

    cdef inline float mark_own(
        self, CenterDrift drift, Py_ssize_t start, Py_ssize_t stop, uint64_t* bits
    ) noexcept nogil:
        """Mark the members' centres, of which no slack says anything; return their most drift."""
        cdef Py_ssize_t first, r
        cdef uint64_t left, others
        cdef int32_t j
        cdef float most = 0
        memset(bits, 0, round_up(self.k, BLOCK) // 8)
        for first from start <= first < stop by BLOCK:
            left = first_bits(min(<Py_ssize_t>BLOCK, stop - first))
            while left:
                j, others = self.own[first + lowest_bit(left)], 0
                for r from 0 <= r < BLOCK by FLOAT_LANES:
                    others |= unequal_bits(load(self.own + first + r), broadcast(<int32_t>j)) << r
                left, most = left & others, max(most, drift.shifts[j].drift)
                j = min(j, self.k - 1)
                bits[j >> 6] |= <uint64_t>1 << (j & 63)
        return most

    cdef void renew(self, const Tile* t, float* slack, const Round* seen) noexcept nogil:
        """Restate every slack for the new upper bounds."""
        cdef float grown = seen.share * (seen.growth + abs(seen.growth) * 1e-6)
        cdef Vector[float] growth = broadcast(grown)
        cdef Vector[float] zero = broadcast(<float>0), left
        cdef Vector[float] reach = broadcast(seen.reach), lead = broadcast(seen.lead)
        cdef Vector[float] near = broadcast(<float>(seen.reach * 1.00001 + SMALLEST_SLACK))
        cdef Vector[float] kept = broadcast(<float>(ROUND_DOWN / (1 + t.s.relative_residual)))
        cdef Py_ssize_t j
        if not seen.reach < LARGEST_REACH:
            memset(slack, 0, self.width * sizeof(float))
            return
        for j from 0 <= j < self.k by FLOAT_LANES:
            store(slack + j, maximum((load(slack + j) - growth) * broadcast(ROUND_DOWN), zero))
        for j from 0 <= j < t.n_listed by FLOAT_LANES:
            left = root(multiply_add(reach, reach, maximum(load(seen.margins + j), lead))) - near
            store(seen.margins + j, maximum(left * kept, zero))
        for j in range(t.n_listed):
            slack[seen.centers[j]] = seen.margins[j]


cdef int relabel_members(
    RowGroups groups, Tile* t, Py_ssize_t first, Round* seen, Queue* moves, floating _
) except -1 nogil:
    cdef uint64_t close = find_best(t, _), changed
    cdef int32_t* own = groups.own + first
    cdef Py_ssize_t r
    bound_above(t, _)  # before exact distances tighten some, which the next pass would pay for
    note_bounds(t, groups.upper + first, seen, _)
    require_finite(close == 0 or decide(t, close, _))
    changed = changed_bits(own, t.labels, TILE) & first_bits(t.count)
    while changed:
        r = lowest_bit(changed)
        changed &= changed - 1
        groups.labels.previous[t.rows[r]] = own[r]
        own[r] = groups.labels.label[t.rows[r]] = t.labels[r]
        moves.rows[moves.count], moves.count = t.rows[r], moves.count + 1
        prefetch_row(&t.s.data.x, t.rows[r])  # for the sums: scoring may have read only its codes
    return 0


cdef void note_bounds(const Tile* t, float* upper, Round* seen, floating _) noexcept nogil:
    """Take in a scored tile's upper bounds, reach and margins."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), r, v, place
    cdef Vector[floating] cutoff[TILE_VECTORS]
    cdef Vector[floating] best, square, margin, zero = broadcast(<floating>0), most = zero
    cdef Vector[floating] lead = broadcast(<floating>seen.lead)
    cdef Vector[floating] infinite = broadcast(<floating>INFINITY)
    cdef Vector[float] growth = broadcast(seen.growth), lowest
    for r from 0 <= r <= t.count - FLOAT_LANES by FLOAT_LANES:
        growth = maximum(growth, load(<float*>t.upper + r) - load(upper + r))
    seen.growth = largest(growth)
    for r in range(t.count - t.count % FLOAT_LANES, t.count):
        seen.growth = max(seen.growth, t.upper[r] - upper[r])
    memcpy(upper, t.upper, t.count * sizeof(float))
    for v in range(<Py_ssize_t>TILE_VECTORS):
        cutoff[v] = load(<floating*>t.cutoff + v * lanes)
        if seen.share < 1:
            best = load(<floating*>t.best + v * lanes)
            cutoff[v] = multiply_add(cutoff[v] - best, broadcast(<floating>seen.share), best)
        square = load(<floating*>t.floor + v * lanes) + cutoff[v]
        lead = minimum(lead, maximum(load(<floating*>t.second + v * lanes) - cutoff[v], zero))
        most = maximum(most, if_less(square, infinite, square, infinite))
    seen.lead = -largest(zero - lead) * ROUND_DOWN
    seen.reach = max(seen.reach, above(largest(most)))
    for place from 0 <= place < t.n_listed by lanes:
        margin = least_margins(t, place, <const floating*>cutoff)
        if floating is float:
            lowest = margin
        else:
            lowest = narrow(margin, broadcast(<double>INFINITY))
        store(seen.margins + place, minimum(lowest, load(seen.margins + place)))
