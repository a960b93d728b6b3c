# What the search needs to know: which centres are least missed, and which single rows should move.

cdef double WATCHED = 1.25  # a row whose best move costs less than this times its gain is revisited

ctypedef pair[double, Py_ssize_t] Claim

cdef enum:
    MOST_ROUNDS = 50  # over the watched rows, lest rounding make two moves undo each other


def losses(Screen screen, Py_ssize_t start, Py_ssize_t stop):
    """For each centre, what its rows in a range would lose by going to their second nearest."""
    cdef Arena arena = Arena()
    cdef Tile* t = new_tile(arena, &screen.s)
    sums = np.zeros(screen.s.centers.n)
    cdef double* out = <double*>address(sums)
    with nogil:
        while start < stop:
            take_range(t, start, stop)
            if screen.s.precision == DOUBLE:
                add_losses(t, out, <double>0)
            else:
                add_losses(t, out, <float>0)
            start += t.count
    return sums


cdef void add_losses(Tile* t, double* sums, floating _) noexcept nogil:
    cdef Py_ssize_t r
    cdef double loss
    score_tile(t, _)
    for r in range(t.count):
        loss = (<floating*>t.second)[r] - (<floating*>t.best)[r]
        sums[<Py_ssize_t>(<floating*>t.place)[r]] += loss * weight_of(t.s.data, t.rows[r])


def share_out(errors, double exponent, labels, drawn, Py_ssize_t count):
    """Give out `count` twins, a cluster's j-th with the claim error / j^exponent.

    Return each one's cluster, and a `drawn` row to lean towards: a member where there is one.
    """
    cdef const double* error = <double*>address(errors)
    cdef const int32_t* label = <int32_t*>address(labels)
    cdef const Py_ssize_t* rows = <Py_ssize_t*>address(drawn)
    cdef Py_ssize_t n = len(errors), twin, k, p
    cdef Arena arena = Arena()
    cdef Py_ssize_t* given = <Py_ssize_t*>arena.zeros(n * sizeof(Py_ssize_t))
    cdef Py_ssize_t* member = <Py_ssize_t*>arena.zeros(n * sizeof(Py_ssize_t))  # its place, + 1
    cdef Py_ssize_t* another = <Py_ssize_t*>arena.take(len(drawn) * sizeof(Py_ssize_t))
    cdef Claim* claims = <Claim*>arena.take(n * sizeof(Claim))
    result = empty((2, count), np.intp)
    cdef Py_ssize_t* out = <Py_ssize_t*>address(result)
    for p in range(len(drawn)):
        another[p], member[label[rows[p]]] = member[label[rows[p]]], p + 1
    for k in range(n):
        claims[k] = Claim(error[k], k)
    make_heap(claims, claims + n)
    for twin in range(count):
        k = claims[0].second
        out[twin], out[count + twin] = k, rows[member[k] - 1 if member[k] else twin]
        member[k] = another[member[k] - 1] if member[k] else 0
        given[k] += 1
        pop_heap(claims, claims + n)
        claims[n - 1] = Claim(error[k] * pow(given[k] + 1, -exponent), k)
        push_heap(claims, claims + n)
    return result


def spread_out(centers, order, Py_ssize_t count):
    """A mask of the centres left after removing `count`, in `order`.

    A removed centre's nearest neighbour is spared, because its loss assumed that it stays.
    """
    left, numbers = centers.copy(), np.arange(len(centers))
    kept, spared = np.ones(len(centers), bool), np.zeros(len(centers), bool)
    cdef Matrix c = matrix_of(centers), rest = matrix_of(left)  # the last fills each gap
    cdef const Py_ssize_t* ranked = <Py_ssize_t*>address(order)
    cdef Py_ssize_t* number = <Py_ssize_t*>address(numbers)
    cdef uint8_t* keep = <uint8_t*>address(kept)
    cdef uint8_t* spare = <uint8_t*>address(spared)
    cdef Py_ssize_t place, k, gap
    with nogil:
        for place in range(c.n):
            k, gap = ranked[place], 0
            if count == 0 or (spare[k] and c.n - place > count):
                continue
            keep[k], count, rest.n = False, count - 1, rest.n - 1
            if count:
                while number[gap] != k:
                    gap += 1
                number[gap] = number[rest.n]
                memmove(<char*>rest.data + gap * c.stride, rest.data + rest.n * c.stride, c.stride)
                spare[number[nearest(&c, k, &rest)]] = True
    return kept


@cython.final
cdef class Polisher(Arena):
    """Moves single rows wherever that lowers the inertia once both means follow (Hartigan)."""

    cdef const Data* data
    cdef Matrix means
    cdef int32_t* labels
    cdef int32_t* rivals  # the cluster that each row would move to
    cdef double* weights
    cdef tuple owners

    def __init__(self, Rows rows, labels, means, weights):
        """Changes `labels`, the float64 `means` and the clusters' `weights` in place."""
        self.owners = rows, labels, means, weights
        self.data, self.means = &rows.data, matrix_of(means)
        self.labels, self.weights = <int32_t*>address(labels), <double*>address(weights)

    def run(self):
        """Try every row, then the close ones until none moves; return whether any did."""
        cdef Py_ssize_t* watched = <Py_ssize_t*>self.take(self.data.x.n * sizeof(Py_ssize_t))
        cdef Py_ssize_t i, p, count = 0, moves = 0, before = 0, rounds = 0
        cdef double ratio
        self.rivals = <int32_t*>self.take(self.data.x.n * sizeof(int32_t))
        pad(&self.means, self)
        with nogil:
            for i in range(self.data.x.n):
                ratio = self.try_row(i, 0, self.means.n)
                watched[count] = i
                count += ratio < WATCHED
                moves += ratio < 1
            while moves > before and rounds < MOST_ROUNDS:
                before, rounds = moves, rounds + 1
                for p in range(count):
                    i = watched[p]
                    moves += self.try_row(i, self.rivals[i], self.rivals[i] + 1) < 1
        memcpy(address(self.owners[2]), self.means.data, self.means.n * self.means.stride)
        return moves > 0

    cdef double try_row(self, Py_ssize_t i, Py_ssize_t low, Py_ssize_t high) noexcept nogil:
        """Make the row's best move to clusters low..high if it pays; return cost over gain."""
        cdef Py_ssize_t own = self.labels[i], best = own, k
        cdef double w = weight_of(self.data, i), rest = self.weights[own] - w
        cdef double cost, least = INFINITY
        if not (w > 0 and rest > 1e-6 * w):
            return INFINITY
        cdef double gain = exact(&self.data.x, i, &self.means, own) * self.weights[own] / rest
        for k in range(low, high):
            cost = exact(&self.data.x, i, &self.means, k) * self.weights[k] / (self.weights[k] + w)
            if cost < least and k != own:
                best, least = k, cost
        self.rivals[i] = best
        if least / gain * (1 + 1e-9) < 1:
            self.add(own, i, -w)
            self.add(best, i, w)
            self.labels[i], self.rivals[i] = best, own
        return least / gain * (1 + 1e-9)

    cdef void add(self, Py_ssize_t k, Py_ssize_t i, double weight) noexcept nogil:
        cdef double* mean = <double*>(self.means.data + k * self.means.stride)
        cdef double row[DOUBLE_LANES]
        cdef Py_ssize_t j, lane
        self.weights[k] += weight
        for j from 0 <= j < self.means.d by DOUBLE_LANES:
            store(<double*>row, read_doubles(&self.data.x, i, j))
            for lane in range(min(<Py_ssize_t>DOUBLE_LANES, self.means.d - j)):
                mean[j + lane] += (row[lane] - mean[j + lane]) * weight / self.weights[k]
