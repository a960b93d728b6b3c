# The cheapest assignment within limits on the clusters' sizes, by successive shortest paths.
#
# Every row lies where its distance plus the price is lowest. Each cluster has a quota within its
# limits, and passes that much on to one more node, number K, which takes the total. Load moves
# along a shortest path from a node with too much to one with too little, and the prices of the
# nodes that the search reached rise, so that the first sentence stays true.
#
# Only rows near a border matter. The others stand for an unknown edge, whose cost is bounded below
# by their lead, since prices only rise. A row is measured when that edge would be the next taken.
# Where dense clusters rise together, their leads prove little, but their gaps to the rest do.
#
# Uses: core/memory, core/range, scan/tile, scan/sparse, methods/rivals, methods/pricing

cdef enum:
    RIVALS = 3  # that a row adds to those from the scan, at least; each time doubles its list

ctypedef pair[double, Py_ssize_t] Entry  # a cost, negated for the heaps, and what it is for

cdef struct Share:  # of a measured row in a cluster that it lists
    Py_ssize_t row
    Py_ssize_t following  # the row's next share
    Py_ssize_t cluster
    double square
    double load
    double floor  # in a row's first: of the distance plus price of any centre that it does not list

cdef struct Path:  # how the search reached a node
    double length
    Py_ssize_t hops
    Py_ssize_t tail
    Py_ssize_t share  # that would move; none on an edge of node K
    bint is_done


@cython.final
cdef class Transport(Arena):
    cdef Pricing pricing
    cdef Py_ssize_t k
    cdef double* price
    cdef const double* first_price
    cdef double* quota
    cdef const double* least
    cdef const double* most
    cdef double* excess
    cdef double negligible
    # Of paths that tie but for rounding, one with the fewest edges is taken (Edmonds and Karp).
    # A detour through a row's tiny share would move that much and leave it there again, for ever.
    cdef double tie, dearest
    cdef Py_ssize_t* first  # each row's first share; share zero stands for none
    cdef vector[Share] shares
    cdef vector[vector[Entry]] edges  # [tail][edge]: at most its cost, and its head
    cdef vector[vector[vector[Entry]]] heaps  # [tail][edge]: of shares
    cdef vector[vector[Entry]] unknown  # heaps of rows: [tail] unmeasured, [K + tail] measured
    cdef vector[Entry] frontier, rivals
    cdef vector[Py_ssize_t] reached
    cdef Tile* tile
    cdef Path* paths
    cdef double shortest  # of the paths so far that end the search
    cdef tuple owners

    def __init__(self, Pricing pricing, prices, quotas, least, most):
        """`prices`, with node K's last, and `quotas` change in place."""
        cdef Py_ssize_t v, k = len(quotas)
        self.owners = prices, quotas, least, most
        self.pricing, self.k = pricing, k
        self.price, self.quota = <double*>address(prices), <double*>address(quotas)
        self.least, self.most = <double*>address(least), <double*>address(most)
        self.excess = <double*>self.zeros((k + 1) * sizeof(double))
        self.first = <Py_ssize_t*>self.zeros(pricing.n * sizeof(Py_ssize_t))
        self.paths = <Path*>self.take((k + 1) * sizeof(Path))
        self.shares.resize(1)
        self.edges.resize(k)
        self.heaps.resize(k)
        self.unknown.resize(2 * k)
        self.first_price, self.tile = pricing.price, new_tile(&self.scratch, &pricing.priced.s)
        self.tie, self.dearest = 0 if pricing.loads == NULL else 1e-12, abs(prices).max()
        with nogil:
            for v in range(pricing.n_groups):
                self.enter_group(v)
            self.negligible = self.tie / 10 * -self.excess[k]
            for v in range(k + 1):
                self.paths[v] = Path(INFINITY, 0, -1, 0, False)
            for v in range(k):
                if self.price[v] == self.price[k]:  # then any quota within the limits will do
                    self.quota[v] = min(max(self.excess[v], self.least[v]), self.most[v])
                self.excess[v] -= self.quota[v]
                self.excess[k] += self.quota[v]

    cdef int enter_group(self, Py_ssize_t g) except -1 nogil:
        """One whose rows share a label enters as a whole."""
        cdef Group group = self.pricing.groups[g]
        cdef Py_ssize_t p, i, v = group.label, size = self.pricing.size
        self.excess[self.k] -= group.load
        if v >= 0:
            self.excess[v] += group.load
            return push_entry(&self.unknown[v], group.lead + self.price[v], -1 - g)
        for p in range(g * size, min((g + 1) * size, self.pricing.n)):
            i = self.pricing.row_at(p)
            self.excess[self.pricing.label[i]] += self.pricing.load_of(i)
            if self.pricing.load_of(i) > 0:
                self.await_row(i)
        return 0

    cdef int open_group(self, Py_ssize_t g) except -1 nogil:
        cdef Group* group = self.pricing.groups + g
        cdef Py_ssize_t p, i, size = self.pricing.size
        group.label = -1  # since some may leave
        for p in range(g * size, min((g + 1) * size, self.pricing.n)):
            i = self.pricing.row_at(p)
            if not group.is_scored:
                self.pricing.rivals[i] = unscored(group.lead, g)
            if self.pricing.load_of(i) > 0:
                self.await_row(i)
        return 0

    cdef int await_row(self, Py_ssize_t i) except -1 nogil:
        cdef Py_ssize_t v = self.pricing.label[i]
        cdef double lead = lengthened(self.pricing.rivals[i].lead)
        return push_entry(&self.unknown[v], lead + self.first_price[v], i)

    def solve(self):
        """Return the labels. A row that is split goes where most of it lies."""
        cdef Py_ssize_t v, target, s, count = 0
        with nogil:
            for v in range(self.k + 1):
                while self.excess[v] > self.negligible:
                    target = self.search(v)
                    if target < 0:  # only rounding is left
                        break
                    self.move_along(v, target)
                    count += 1
                    if count % 256 == 0:
                        with gil:
                            PyErr_CheckSignals()
            for s in range(1, <Py_ssize_t>self.shares.size()):
                v = self.share_in(self.shares[s].row, self.pricing.label[self.shares[s].row])
                if self.shares[s].load > self.shares[v].load:
                    self.pricing.label[self.shares[s].row] = self.shares[s].cluster
        return self.pricing.labels

    cdef Py_ssize_t share_in(self, Py_ssize_t row, Py_ssize_t cluster) noexcept nogil:
        cdef Py_ssize_t s = self.first[row]
        while s and self.shares[s].cluster != cluster:
            s = self.shares[s].following
        return s

    cdef Py_ssize_t search(self, Py_ssize_t source) except -2 nogil:
        """Dijkstra's, to the nearest node with too little. It raises the prices on the way."""
        cdef Py_ssize_t v, target = -1
        cdef double length = 0
        for v in self.reached:
            self.paths[v] = Path(INFINITY, 0, -1, 0, False)
        self.shortest = INFINITY
        self.reached.clear()
        self.frontier.clear()
        self.reach(source, 0, -1, 0)
        while not self.frontier.empty():
            length, v = -self.frontier[0].first, self.frontier[0].second
            pop(&self.frontier)
            if v < 0:
                self.look_into(-1 - v, length)
                continue
            v %= self.k + 1
            if not self.paths[v].is_done:
                if self.lacks(v):
                    target = v
                    break
                self.paths[v].is_done = True
                self.leave(v)
        for v in self.reached:
            if self.paths[v].is_done and target >= 0:
                self.price[v] += max(length - self.paths[v].length, 0)
                self.dearest = max(self.dearest, self.price[v])
        return target

    cdef inline bint lacks(self, Py_ssize_t v) noexcept nogil:
        return self.excess[v] * (self.k + 1) < -self.negligible

    cdef inline int reach(
        self, Py_ssize_t v, double cost, Py_ssize_t tail, Py_ssize_t share
    ) except -1 nogil:
        cdef Py_ssize_t hops = 0
        if tail >= 0:
            cost += self.price[v] - self.price[tail]
            cost = self.paths[tail].length + (cost if cost > self.tie * self.dearest else 0)
            hops = self.paths[tail].hops + 1
        if cost < self.paths[v].length and cost <= self.shortest and not self.paths[v].is_done:
            if self.lacks(v):
                self.shortest = cost
            if self.paths[v].length == INFINITY:
                self.reached.push_back(v)
            self.paths[v] = Path(cost, hops, tail, share, False)
            push_entry(&self.frontier, cost, v + (self.k + 1 - hops) * (self.k + 1))
        return 0

    cdef int leave(self, Py_ssize_t v) except -1 nogil:
        cdef Py_ssize_t e
        cdef vector[Entry]* heap
        cdef Entry* edge
        cdef double base
        if v == self.k:
            for e in range(self.k):
                if self.quota[e] > self.least[e]:
                    self.reach(e, 0, v, 0)
            return 0
        if self.quota[v] < self.most[v]:
            self.reach(self.k, 0, v, 0)
        base = self.paths[v].length - self.price[v] - (self.tie + 1e-15) * self.dearest
        for e in range(<Py_ssize_t>self.edges[v].size()):
            edge = &self.edges[v][e]
            length = base + edge.first + self.price[edge.second]
            if length > min(self.paths[edge.second].length, self.shortest):
                continue
            if not self.paths[edge.second].is_done:
                heap = &self.heaps[v][e]
                while not heap.empty() and self.shares[heap.front().second].load == 0:
                    pop(heap)
                edge.first = INFINITY if heap.empty() else -heap.front().first
                if not heap.empty():
                    self.reach(edge.second, edge.first, v, heap.front().second)
        self.reach_unknown(v)
        return self.reach_unknown(self.k + v)

    cdef int reach_unknown(self, Py_ssize_t heap) except -1 nogil:
        if not self.unknown[heap].empty() and self.length_by_lead(heap) <= self.shortest:
            push_entry(&self.frontier, self.length_by_lead(heap), -1 - heap)
        return 0

    cdef inline double length_by_lead(self, Py_ssize_t heap) noexcept nogil:
        cdef Py_ssize_t v = heap % self.k
        return self.paths[v].length + max(-self.unknown[heap][0].first - self.price[v], 0)

    cdef double length_by_gaps(self, Py_ssize_t v) noexcept nogil:
        """Of a path through an unmeasured row of v to a cluster that the search has yet to take."""
        cdef double lead = -self.unknown[v][0].first, least = INFINITY, gap
        cdef Py_ssize_t b
        for b in range(self.k):
            if not self.paths[b].is_done:
                gap = self.pricing.gaps[v * self.k + b].load() + self.first_price[v]
                least = min(least, max(lead, gap) + (self.price[b] - self.first_price[b]))
        return self.paths[v].length + max(least - self.price[v], 0)

    cdef int look_into(self, Py_ssize_t heap, double length) except -1 nogil:
        """The search has come to an unknown edge: put it off if it can be, or measure a row."""
        if self.unknown[heap].empty() or self.length_by_lead(heap) > length:
            return 0  # a later entry stands for it
        if heap < self.k and self.pricing.gaps != NULL:
            least = self.length_by_gaps(heap)
            if least > length:
                if least <= self.shortest and least < INFINITY:
                    push_entry(&self.frontier, least, -1 - heap)
                return 0
        self.measure_next(heap)
        return self.reach_unknown(heap)

    cdef int measure_next(self, Py_ssize_t heap) except -1 nogil:
        """List more rivals for the row with the least lead."""
        cdef Py_ssize_t i = self.unknown[heap][0].second, v = heap % self.k, s, count, own
        cdef double bound = -self.unknown[heap][0].first, floor
        cdef Rivals known
        pop(&self.unknown[heap])
        if i < 0:
            return self.open_group(-1 - i)
        if heap < self.k and self.pricing.rivals[i].first < 0 and self.pricing.members != NULL:
            self.pricing.score_in_full(self.tile, -1 - self.pricing.rivals[i].first)
        known, s = self.pricing.rivals[i], self.share_in(i, v)
        if heap >= self.k:
            known.first = -1
            if not self.shares[s].load or bound != self.floor_of(i) - self.shares[s].square:
                return 0  # it has left, or has been measured since
        elif lengthened(known.lead) + self.first_price[v] > bound:  # its group was scored since
            return self.await_row(i)
        else:
            s = self.add_share(i, v, self.pricing.load_of(i))
        own = self.first[i]
        if known.first >= 0:
            floor = self.shares[s].square + self.first_price[v] + lengthened(known.floor)
            self.add_share(i, known.first, 0)
            if known.second >= 0:
                self.add_share(i, known.second, 0)
        else:
            count = self.rank_rivals(i)
            floor = self.rivals[count].first
            for s in range(count):
                self.add_share(i, self.rivals[s].second, 0)
        self.shares[self.first[i]].floor, s = floor, own
        while s:
            if self.shares[s].load > 0:
                self.offer(s, own, True)
            s = self.shares[s].following
        return 0

    cdef inline double floor_of(self, Py_ssize_t i) noexcept nogil:
        return self.shares[self.first[i]].floor

    cdef Py_ssize_t rank_rivals(self, Py_ssize_t i) except -1 nogil:
        """Put the centres to list first, by a lower bound on their cost; return how many.

        The gaps spare measuring those that cannot be among the cheapest two.
        """
        cdef Py_ssize_t b, v = self.pricing.label[i], s = self.first[i], listed = 0, count
        cdef double own = self.shares[self.share_in(i, v)].square + self.first_price[v]
        cdef double least = INFINITY, second = INFINITY, cost
        self.rivals.resize(self.k)
        for b in range(self.k):
            self.rivals[b] = Entry(-INFINITY, b)
            if self.pricing.gaps != NULL:
                cost = own + (self.price[b] - self.first_price[b])
                self.rivals[b].first = cost + self.pricing.gaps[v * self.k + b].load()
        while s:
            self.rivals[self.shares[s].cluster].first, listed = INFINITY, listed + 1
            s = self.shares[s].following
        count = min(self.k - listed, max(<Py_ssize_t>RIVALS, listed))
        for b in range(self.k):
            if self.rivals[b].first < second:
                cost = self.rivals[b].first = distance(&self.pricing.plain.s, i, b) + self.price[b]
                least, second = min(least, cost), min(second, max(least, cost))
        partial_sort(self.rivals.begin(), self.rivals.begin() + count + 1, self.rivals.end())
        return count

    cdef Py_ssize_t add_share(self, Py_ssize_t i, Py_ssize_t b, double load) except -1 nogil:
        cdef double square = distance(&self.pricing.plain.s, i, b)
        require_finite(square < INFINITY)
        self.shares.push_back(Share(i, self.first[i], b, square, load, INFINITY))
        self.first[i] = self.shares.size() - 1
        return self.first[i]

    cdef int offer(self, Py_ssize_t s, Py_ssize_t until, bint searching) except -1 nogil:
        """Make edges from a share that has load to its row's other shares, up to `until`."""
        cdef Share own = self.shares[s]
        cdef Py_ssize_t other = self.first[own.row], a = own.cluster, b, e
        cdef double cost
        while other != until:
            b, cost, e = self.shares[other].cluster, self.shares[other].square - own.square, 0
            other = self.shares[other].following
            if b == a:
                continue
            while e < <Py_ssize_t>self.edges[a].size() and self.edges[a][e].second != b:
                e += 1
            if e == <Py_ssize_t>self.edges[a].size():
                self.edges[a].push_back(Entry(cost, b))
                self.heaps[a].resize(e + 1)
            self.edges[a][e].first = min(self.edges[a][e].first, cost)
            push_entry(&self.heaps[a][e], cost, s)
            if searching and self.paths[a].is_done:
                self.reach(b, cost, a, s)
        if self.floor_of(own.row) < INFINITY:
            push_entry(&self.unknown[self.k + a], self.floor_of(own.row) - own.square, own.row)
            if searching and self.paths[a].is_done:
                self.reach_unknown(self.k + a)
        return 0

    cdef int move_along(self, Py_ssize_t source, Py_ssize_t target) except -1 nogil:
        cdef double load = min(self.excess[source], -self.excess[target])
        cdef Py_ssize_t v = target, tail, s, to
        while v != source:
            tail, s = self.paths[v].tail, self.paths[v].share
            if s:
                load = min(load, self.shares[s].load)
            elif v == self.k:
                load = min(load, self.most[tail] - self.quota[tail])
            else:
                load = min(load, self.quota[v] - self.least[v])
            v = tail
        self.excess[source] -= load
        self.excess[target] += load
        v = target
        while v != source:
            tail, s = self.paths[v].tail, self.paths[v].share
            if s:
                to = self.share_in(self.shares[s].row, v)
                self.shares[s].load -= load
                if self.shares[to].load == 0:
                    self.offer(to, 0, False)
                self.shares[to].load += load
            elif v == self.k:
                self.quota[tail] = min(self.quota[tail] + load, self.most[tail])
            else:
                self.quota[v] = max(self.quota[v] - load, self.least[v])
            v = tail
        return 0


cdef inline int push_entry(vector[Entry]* heap, double cost, Py_ssize_t item) except -1 nogil:
    heap.push_back(Entry(-cost, item))
    push_heap(heap.begin(), heap.end())
    return 0


cdef inline void pop(vector[Entry]* heap) noexcept nogil:
    pop_heap(heap.begin(), heap.end())
    heap.pop_back()
