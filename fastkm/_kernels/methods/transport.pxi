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
# Uses: core/memory, core/range, scan/packing, scan/sparse, methods/pricing

cdef enum:
    RIVALS = 3  # that a row lists when it is first measured; each later time doubles its list

ctypedef pair[double, Py_ssize_t] Entry  # a cost, negated for the heaps, and what it is for

cdef struct Share:  # of a measured row in a cluster that it lists
    Py_ssize_t row
    Py_ssize_t following  # the row's next share, or -1
    Py_ssize_t cluster
    double square
    double load

cdef struct Path:  # how the search reached a node
    double length
    Py_ssize_t hops
    Py_ssize_t tail
    Py_ssize_t share  # that would move, or -1 on an edge of node K
    bint is_done


@cython.final
cdef class Transport(Arena):
    cdef Pricing pricing
    cdef Py_ssize_t n, k
    cdef const double* loads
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
    cdef Py_ssize_t* first  # each row's first share, or -1
    cdef double* floor  # of the distance plus price of any centre that a measured row does not list
    cdef vector[Share] shares
    cdef vector[vector[Py_ssize_t]] heads  # [tail][edge]
    cdef vector[vector[vector[Entry]]] edges  # [tail][edge]: a heap of shares
    cdef vector[vector[Entry]] unknown  # heaps of rows: [tail] unmeasured, [K + tail] measured
    cdef vector[Entry] frontier, rivals
    cdef vector[Py_ssize_t] reached
    cdef Path* paths
    cdef tuple owners

    def __init__(self, Pricing pricing, loads, prices, quotas, least, most):
        """`prices`, with node K's last, and `quotas` change in place. No `loads` means ones."""
        cdef Py_ssize_t i, v, k = len(quotas)
        self.owners = loads, prices, quotas, least, most
        self.pricing, self.n, self.k = pricing, len(pricing.labels), k
        self.loads = <double*>(NULL if loads is None else address(loads))
        self.price, self.quota = <double*>address(prices), <double*>address(quotas)
        self.least, self.most = <double*>address(least), <double*>address(most)
        self.excess = <double*>self.zeros((k + 1) * sizeof(double))
        self.first = <Py_ssize_t*>self.take(self.n * sizeof(Py_ssize_t))
        self.paths = <Path*>self.take((k + 1) * sizeof(Path))
        self.floor = pricing.lead
        self.heads.resize(k)
        self.edges.resize(k)
        self.unknown.resize(2 * k)
        self.first_price = <double*>memcpy(self.take(k * 8), self.price, k * 8)
        self.negligible = 0 if loads is None else 1e-13 * loads.sum()
        self.tie, self.dearest = 0 if loads is None else 1e-12, abs(prices).max()
        with nogil:
            for i in range(self.n):
                v, self.first[i] = pricing.label[i], -1
                self.excess[v] += self.load_of(i)
                self.excess[k] -= self.load_of(i)
                if self.load_of(i) > 0:
                    self.unknown[v].push_back(Entry(-pricing.lead[i] - self.price[v], i))
            for v in range(k + 1):
                self.paths[v] = Path(INFINITY, 0, -1, -1, False)
            for v in range(k):
                make_heap(self.unknown[v].begin(), self.unknown[v].end())
                if self.price[v] == self.price[k]:  # then any quota within the limits will do
                    self.quota[v] = min(max(self.excess[v], self.least[v]), self.most[v])
                self.excess[v] -= self.quota[v]
                self.excess[k] += self.quota[v]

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
            for s in range(<Py_ssize_t>self.shares.size()):
                v = self.share_in(self.shares[s].row, self.pricing.label[self.shares[s].row])
                if self.shares[s].load > self.shares[v].load:
                    self.pricing.label[self.shares[s].row] = self.shares[s].cluster
        return self.pricing.labels

    cdef inline double load_of(self, Py_ssize_t i) noexcept nogil:
        return 1 if self.loads == NULL else self.loads[i]

    cdef Py_ssize_t share_in(self, Py_ssize_t row, Py_ssize_t cluster) noexcept nogil:
        cdef Py_ssize_t s = self.first[row]
        while s >= 0 and self.shares[s].cluster != cluster:
            s = self.shares[s].following
        return s

    cdef Py_ssize_t search(self, Py_ssize_t source) except -2 nogil:
        """Dijkstra's, to the nearest node with too little. It raises the prices on the way."""
        cdef Py_ssize_t v, target = -1
        cdef double length = 0
        for v in self.reached:
            self.paths[v] = Path(INFINITY, 0, -1, -1, False)
        self.reached.clear()
        self.frontier.clear()
        self.reach(source, 0, -1, -1)
        while not self.frontier.empty():
            length, v = -self.frontier[0].first, self.frontier[0].second
            pop(&self.frontier)
            if v < 0:
                self.look_into(-1 - v, length)
                continue
            v %= self.k + 1
            if not self.paths[v].is_done:
                if self.excess[v] < -self.negligible / (self.k + 1):
                    target = v
                    break
                self.paths[v].is_done = True
                self.leave(v)
        for v in self.reached:
            if self.paths[v].is_done and target >= 0:
                self.price[v] += max(length - self.paths[v].length, 0)
                self.dearest = max(self.dearest, self.price[v])
        return target

    cdef inline int reach(
        self, Py_ssize_t v, double cost, Py_ssize_t tail, Py_ssize_t share
    ) except -1 nogil:
        cdef Py_ssize_t hops = 0
        if tail >= 0:
            cost += self.price[v] - self.price[tail]
            cost = self.paths[tail].length + (cost if cost > self.tie * self.dearest else 0)
            hops = self.paths[tail].hops + 1
        if cost < self.paths[v].length and not self.paths[v].is_done:
            if self.paths[v].length == INFINITY:
                self.reached.push_back(v)
            self.paths[v] = Path(cost, hops, tail, share, False)
            push_entry(&self.frontier, cost, v + (self.k + 1 - hops) * (self.k + 1))
        return 0

    cdef int leave(self, Py_ssize_t v) except -1 nogil:
        cdef Py_ssize_t e
        cdef vector[Entry]* heap
        if v == self.k:
            for e in range(self.k):
                if self.quota[e] > self.least[e]:
                    self.reach(e, 0, v, -1)
            return 0
        if self.quota[v] < self.most[v]:
            self.reach(self.k, 0, v, -1)
        for e in range(<Py_ssize_t>self.heads[v].size()):
            heap = &self.edges[v][e]
            while not heap.empty() and self.shares[heap.front().second].load == 0:
                pop(heap)
            if not heap.empty():
                self.reach(self.heads[v][e], -heap.front().first, v, heap.front().second)
        self.reach_unknown(v)
        return self.reach_unknown(self.k + v)

    cdef int reach_unknown(self, Py_ssize_t heap) except -1 nogil:
        if not self.unknown[heap].empty():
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
                return push_entry(&self.frontier, least, -1 - heap) if least < INFINITY else 0
        self.measure_next(heap)
        return self.reach_unknown(heap)

    cdef int measure_next(self, Py_ssize_t heap) except -1 nogil:
        """List more rivals for the row with the least lead."""
        cdef Py_ssize_t i = self.unknown[heap][0].second, v = heap % self.k, s, b, count, own
        cdef double bound = -self.unknown[heap][0].first, square
        cdef const Scoring* scoring = &self.pricing.plain.s
        pop(&self.unknown[heap])
        if self.first[i] < 0:
            self.add_share(i, v, distance(scoring, i, v), self.load_of(i))
        else:
            s = self.share_in(i, v)
            if self.shares[s].load == 0 or bound != self.floor[i] - self.shares[s].square:
                return 0  # it has left, or has been measured since
        self.rivals.resize(self.k)
        for b in range(self.k):
            self.rivals[b] = Entry(distance(scoring, i, b) + self.price[b], b)
        s, count = self.first[i], self.k
        while s >= 0:
            self.rivals[self.shares[s].cluster].first, count = INFINITY, count - 1
            s = self.shares[s].following
        count = min(count, max(<Py_ssize_t>RIVALS, self.k - count))
        partial_sort(self.rivals.begin(), self.rivals.begin() + count + 1, self.rivals.end())
        own, self.floor[i] = self.first[i], self.rivals[count].first
        for s in range(count):
            b = self.rivals[s].second
            square = distance(scoring, i, b)
            require_finite(square < INFINITY)
            self.add_share(i, b, square, 0)
        s = own
        while s >= 0:
            if self.shares[s].load > 0:
                self.offer(s, own, True)
            s = self.shares[s].following
        return 0

    cdef int add_share(
        self, Py_ssize_t i, Py_ssize_t b, double square, double load
    ) except -1 nogil:
        self.shares.push_back(Share(i, self.first[i], b, square, load))
        self.first[i] = self.shares.size() - 1
        return 0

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
            while e < <Py_ssize_t>self.heads[a].size() and self.heads[a][e] != b:
                e += 1
            if e == <Py_ssize_t>self.heads[a].size():
                self.heads[a].push_back(b)
                self.edges[a].resize(e + 1)
            push_entry(&self.edges[a][e], cost, s)
            if searching and self.paths[a].is_done:
                self.reach(b, cost, a, s)
        if self.floor[own.row] < INFINITY:
            push_entry(&self.unknown[self.k + a], self.floor[own.row] - own.square, own.row)
            if searching and self.paths[a].is_done:
                self.reach_unknown(self.k + a)
        return 0

    cdef int move_along(self, Py_ssize_t source, Py_ssize_t target) except -1 nogil:
        cdef double load = min(self.excess[source], -self.excess[target])
        cdef Py_ssize_t v = target, tail, s, to
        while v != source:
            tail, s = self.paths[v].tail, self.paths[v].share
            if s >= 0:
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
            if s >= 0:
                to = self.share_in(self.shares[s].row, v)
                self.shares[s].load -= load
                if self.shares[to].load == 0:
                    self.offer(to, -1, False)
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
