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
    result = empty_table(2, count, cnp.NPY_INTP)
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


def spread_out(centers, order, Py_ssize_t count, int precision):
    """A mask of the centres left after removing `count`, in `order`.

    A removed centre's nearest neighbour is spared, because its loss assumed that it stays.
    """
    cdef Screen screen = Screen(Rows(centers), centers, precision)
    cdef Tile* t = new_tile(screen, &screen.s)
    cdef const Py_ssize_t* ranked = <Py_ssize_t*>address(order)
    cdef Py_ssize_t n = screen.s.centers.n, place, k, r
    kept = np.ones(n, bool)
    cdef uint8_t* keep = <uint8_t*>address(kept)
    cdef uint8_t* spare = <uint8_t*>screen.zeros(n)
    cdef bint single = screen.s.precision == SINGLE
    with nogil:
        for place in range(n):
            k, r = ranked[place], place % t.size
            if count == 0:
                break
            if r == 0:
                take_listed(t, ranked + place, n - place)
                if single:
                    score_tile(t, <float>0)
                else:
                    score_tile(t, <double>0)
            if spare[k] and n - place > count:
                continue
            keep[k], count = False, count - 1
            if single:
                spare[best_kept(t, keep, <float*>t.scores + r)] = True
            else:
                spare[best_kept(t, keep, <double*>t.scores + r)] = True
    return kept


cdef Py_ssize_t best_kept(const Tile* t, const uint8_t* keep, floating* scores) noexcept nogil:
    """The kept centre with the lowest of one row's scores."""
    cdef Py_ssize_t k, best = 0
    cdef floating least = INFINITY
    for k in range(t.n_listed):
        if scores[k * t.size] < least and keep[k]:
            best, least = k, scores[k * t.size]
    return best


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
