# Labels by distance plus a price for each centre, pass after pass.
#
# Rows may form groups. A group keeps the highest cost A of any of its rows, and for each centre b a
# slack m, by which b costs each row more than its cheapest centre does. Let b drift by δ, and its
# price p change by Δ. Its cost then exceeds a row's earlier cheapest by at least
#     m - 2 δ √(A + m - p) + Δ,
# and that cheapest, a centre without slack, rises by at most 2 δ √(A - p) + δ² + Δ. A centre that
# keeps some slack is not scored, and nor is a group that has one centre left.
#
# Uses: core/memory, core/range, core/formula, core/cost, core/rows, core/tasks, scan/packing,
# Uses: scan/packed, scan/tile, state/pruner, methods/rivals

cdef enum:
    LEVELS = 64  # of lead, half an octave each, that rows are sorted by

cdef struct Group:
    double top  # A; infinite while nothing is known
    double load
    double lead  # the least of its rows
    int32_t label  # that all of its rows have; otherwise -1
    bint is_scored  # in the last pass; otherwise its rows have no `Rivals` of their own

cdef struct Change:  # of a centre, since the last pass
    double drift
    double rise  # of its price


cdef inline Rivals unscored(double lead, Py_ssize_t g) noexcept nogil:
    return Rivals(shortened(lead), shortened(lead), -1 - g, -1)


@cython.final
cdef class Pricing(Divisible):
    """A price p acts as one more coordinate, in which rows are zero and the centre is √p."""

    cdef PackedCenters plain, priced
    cdef readonly object labels
    cdef object owner
    cdef const double* loads  # NULL for ones
    cdef double* price  # as in the last scan
    cdef double lowest_price
    cdef double spread  # of the changes in price
    cdef int32_t* label
    cdef Rivals* rivals
    cdef atomic[double]* gaps  # [cluster][rival]: the least margin there; NULL for many clusters
    cdef Py_ssize_t* members  # rows, group after group; NULL where no slack is kept
    cdef Py_ssize_t n, k, size, n_groups
    cdef Group* groups
    cdef double* slack  # [group][centre]
    cdef double* tops  # of the clusters, while regrouping
    cdef Change* changes

    def __init__(self, Rows rows, Py_ssize_t k, loads):
        cdef Py_ssize_t g, n = rows.data.x.n
        self.rows, self.owner, self.n, self.k = rows, loads, n, k
        self.loads = <double*>(NULL if loads is None else address(loads))
        self.labels = empty(n, cnp.NPY_INT32)
        self.label = <int32_t*>address(self.labels)
        self.rivals = <Rivals*>self.take(n * sizeof(Rivals))
        self.size = round_up(min(2 * k, n // (4 * k) + k), BLOCK)
        self.n_groups = (n - 1) // self.size + 1
        self.groups = <Group*>self.take(self.n_groups * sizeof(Group))
        for g in range(self.n_groups):
            self.groups[g] = Group(INFINITY, 0, 0, -1, False)
        self.price = <double*>self.zeros(k * sizeof(double))
        self.changes = <Change*>self.zeros(k * sizeof(Change))
        if k * k <= n:
            self.gaps = <atomic[double]*>self.take(k * k * sizeof(double))

    def scan(self, PackedCenters plain, prices):
        """Label the rows."""
        cdef Py_ssize_t k, count = self.k
        cdef int precision = max(plain.s.precision, <int>SINGLE)
        cdef double least = INFINITY, most = -INFINITY
        cdef const double* given = <double*>address(prices)
        self.lowest_price = prices[:count].min()
        if prices.max() - self.lowest_price > LARGEST_SINGLE:
            precision = DOUBLE
        self.priced = PackedCenters(plain.rows, plain.owner, precision)
        for k in range(count):
            self.priced.s.terms[k].square += given[k] - self.lowest_price
            self.changes[k].rise, self.price[k] = given[k] - self.price[k], given[k]
            least, most = min(least, self.changes[k].rise), max(most, self.changes[k].rise)
            if self.plain is not None and self.members != NULL:
                square = exact(&self.plain.s.centers, k, &plain.s.centers, k)
                self.changes[k].drift = sqrt(square + 1e-300) * ROUND_UP
        self.spread = most - least
        self.priced.set_terms()
        for k in range(count * count if self.gaps != NULL else 0):
            self.gaps[k].store(INFINITY)
        self.plain = plain
        self.over_rows(SCAN, row_cycles(&self.priced.s, count) + count, self.size)

    def regroup(self):
        """After a scan: sort the rows by label and lead, so that neighbours rule out the same."""
        cdef Arena arena = Arena.__new__(Arena)
        cdef Py_ssize_t* places = <Py_ssize_t*>arena.zeros((self.k * LEVELS + 1) * 8)
        cdef Py_ssize_t g, i, p
        cdef Group group
        self.tops = <double*>arena.take(self.k * sizeof(double))
        for i in range(self.k):
            self.tops[i] = -INFINITY
        with nogil:
            for g in range(self.n_groups):
                group = self.groups[g]
                for p in range(g * self.size, min((g + 1) * self.size, self.n)):
                    i = self.row_at(p)
                    self.tops[self.label[i]] = max(self.tops[self.label[i]], group.top)
                    if not group.is_scored:
                        self.rivals[i] = unscored(group.lead, g)
        if self.members == NULL:
            self.members = <Py_ssize_t*>self.take(self.n * sizeof(Py_ssize_t))
            self.slack = <double*>self.take(self.n_groups * self.k * sizeof(double))
        with nogil:
            for i in range(self.n):
                places[self.level_of(i) + 1] += 1
            for p in range(self.k * LEVELS):
                places[p + 1] += places[p]
            for i in range(self.n):
                p = self.level_of(i)
                self.members[places[p]], places[p] = i, places[p] + 1
        self.over_rows(START, 16, self.size)

    cdef inline Py_ssize_t level_of(self, Py_ssize_t i) noexcept nogil:
        cdef Py_ssize_t v = self.label[i]
        cdef int32_t top = shortened(self.tops[v] - self.price[v])
        cdef int32_t level = (self.rivals[i].lead >> 19) - (top >> 19)  # from the exponents
        return v * LEVELS + min(max(level + LEVELS - 12, 0), LEVELS - 1)

    cdef void start_group(self, Py_ssize_t g) noexcept nogil:
        """Its first slacks follow from its rows' leads and their clusters' gaps."""
        cdef Py_ssize_t first = g * self.size, end = min(first + self.size, self.n), p, b, v = -1
        cdef Group group = Group(-INFINITY, 0, INFINITY, self.label[self.members[first]], True)
        cdef double* slack = self.slack + g * self.k
        cdef double lead
        for b in range(self.k):
            slack[b] = INFINITY
        for p in range(first, end):
            self.enrol(&group, self.members[p], g)
        for p in range(first, end):
            if v != self.label[self.members[p]]:
                v = self.label[self.members[p]]
                group.top = max(group.top, self.tops[v])
                for b in range(self.k):
                    lead = group.lead
                    if self.gaps != NULL:
                        lead = max(lead, self.gaps[v * self.k + b].load())
                    slack[b] = min(slack[b], lead if b != v else 0)
        self.groups[g] = group

    cdef inline void enrol(self, Group* group, Py_ssize_t i, Py_ssize_t g) noexcept nogil:
        """A row with no rival that was scored notes its group in place of one, as -1 - g."""
        group.load += self.load_of(i)
        group.lead = min(group.lead, lengthened(self.rivals[i].lead))
        if group.label != self.label[i]:
            group.label = -1
        if self.rivals[i].first < 0:
            self.rivals[i].first = -1 - g

    cdef inline Py_ssize_t row_at(self, Py_ssize_t place) noexcept nogil:
        return place if self.members == NULL else self.members[place]

    cdef inline double load_of(self, Py_ssize_t i) noexcept nogil:
        return 1 if self.loads == NULL else self.loads[i]

    cdef int work(
        self, int step, Scratch* scratch, Py_ssize_t start, Py_ssize_t stop
    ) except -1 nogil:
        cdef Tile* t = new_tile(scratch, &self.priced.s)
        cdef int32_t* listed = <int32_t*>borrow(scratch, (self.k + 1) * sizeof(int32_t))
        cdef double* slack = <double*>borrow(scratch, self.k * sizeof(double))
        cdef Group* group
        cdef Py_ssize_t first, end, p
        cdef double rest = INFINITY  # the least slack of any centre that is not listed
        for first from start <= first < stop by self.size:
            group, end = self.groups + first // self.size, min(first + self.size, stop)
            if step == START:
                self.start_group(first // self.size)
                continue
            if self.members != NULL:
                slack = self.slack + first // self.size * self.k
                t.listed, t.n_listed = listed, self.shortlist(group, slack, listed)
                rest = group.lead
            group.is_scored = t.n_listed > 1 or group.top == INFINITY or self.members == NULL
            if group.is_scored:
                self.score_group(t, group, slack, rest, first, end, stop)
            elif group.label != listed[0]:
                group.label = listed[0]
                for p in range(first, end):
                    self.label[self.members[p]] = group.label
            for p in range(t.n_listed if rest < INFINITY and self.gaps != NULL else 0):
                if slack[listed[p]] <= 0:
                    self.note_unscored(listed[p], slack, listed)
        return 0

    cdef Py_ssize_t shortlist(self, Group* group, double* slack, int32_t* listed) noexcept nogil:
        """Take the changes off the slacks, and list the centres that have little left."""
        cdef double top = group.top, rise = -INFINITY, loss, near, price
        cdef Py_ssize_t b, count = 0
        cdef Change c
        for b in range(self.k if top < INFINITY else 0):
            if slack[b] <= 0:
                c, price = self.changes[b], self.price[b] - self.changes[b].rise
                rise = max(rise, c.drift * (2 * sqrt(max(top - price, 0)) + c.drift) + c.rise)
        group.lead = INFINITY
        for b in range(self.k):
            c, price = self.changes[b], self.price[b] - self.changes[b].rise
            if top < INFINITY:
                near = 2 * c.drift * sqrt(max(top + slack[b] - price, 0))
                loss = near + 1e-14 * (abs(top) + abs(slack[b]) + abs(price) + abs(c.rise))
                slack[b] -= loss + (rise - c.rise)
                # The search that follows may take as much again.
                if slack[b] > loss + abs(rise - c.rise) + self.spread:
                    group.lead = min(group.lead, slack[b])
                    continue
            listed[count], count = b, count + 1
        listed[count], group.top = self.k, top + rise if top < INFINITY else top
        return count

    cdef int score_group(
        self, Tile* t, Group* group, double* slack, double rest, Py_ssize_t start, Py_ssize_t end,
        Py_ssize_t stop,
    ) except -1 nogil:
        cdef Priced out
        cdef Py_ssize_t p, r, first = start
        out.plain, out.price, out.lowest_price = &self.plain.s, self.price, self.lowest_price
        out.gaps, out.slack, out.rest, out.top = self.gaps, slack, rest, -INFINITY
        for p in range(t.n_listed):
            slack[t.listed[p]] = INFINITY
        while start < end:
            if self.members == NULL:
                take_range(t, start, stop)
            else:
                take_listed(t, self.members + start, stop - start)
            if t.s.precision == DOUBLE:
                price_tile(t, &out, <double>0)
            else:
                price_tile(t, &out, <float>0)
            if start == first:
                group[0] = Group(0, 0, INFINITY, t.labels[0], True)
            for r in range(t.count):
                self.label[t.rows[r]], self.rivals[t.rows[r]] = t.labels[r], out.rivals[r]
                self.enrol(group, t.rows[r], group - self.groups)
            start += t.count
        group.top = out.top
        return 0

    cdef int score_in_full(self, Tile* t, Py_ssize_t g) except -1 nogil:
        """For a search that has come to a centre which was not scored. No label changes."""
        cdef Py_ssize_t first = g * self.size, end = min(first + self.size, self.n)
        self.score_group(t, self.groups + g, self.slack + g * self.k, INFINITY, first, end, end)
        self.groups[g].label = -1
        return 0

    cdef void note_unscored(
        self, Py_ssize_t own, const double* slack, const int32_t* listed
    ) noexcept nogil:
        cdef Py_ssize_t b
        for b in range(self.k):
            if b == listed[0]:
                listed += 1
            else:
                lower_to(self.gaps + own * self.k + b, slack[b])
