# Counts rows along the links between neighbouring centres, to find dips in their density.
#
# Uses: core/memory, core/vectors, core/matrix, core/formula, core/rows, core/tasks, scan/tile,
# Uses: methods/breathing


@cython.final
cdef class Tubes(Divisible):
    """Adds to `counts`, as [link][bin][power], the weights of the rows in each tube, and squares.

    A tube has a unit `axis` through its `middle`, and all lengths are in units of its `span`.
    Its radius is `spread` standard deviations beyond the mean of its two clusters' rows.
    """

    cdef Matrix axes, middles
    cdef const double* spans
    cdef const Py_ssize_t* links
    cdef double* columns  # [tile][column][row]: the values, then the weight and the label
    cdef double* counts
    cdef Py_ssize_t size, bins
    cdef double spread

    def __init__(self, Rows rows, labels, links, axes, middles, spans, double spread, counts):
        cdef const Matrix* x = &rows.data.x
        cdef const int32_t* label = <int32_t*>address(labels)
        cdef Py_ssize_t i, j
        self.rows, self.axes, self.middles = rows, matrix_of(axes), matrix_of(middles)
        self.spans, self.links = <double*>address(spans), <Py_ssize_t*>address(links)
        self.counts, self.bins, self.spread = <double*>address(counts), counts.shape[1], spread
        self.size = round_up(x.n, BLOCK)
        self.columns = <double*>self.zeros(self.size * (x.d + 2) * sizeof(double))
        for i in range(x.n):
            out = self.columns + (i - i % TILE) * (x.d + 2) + i % TILE
            for j in range(x.d):
                out[j * TILE] = (<double*>(x.data + i * x.stride))[j]
            out[x.d * TILE], out[(x.d + 1) * TILE] = weight_of(&rows.data, i), label[i]
        self.share(0, len(links), len(links) * x.n * (x.d / 2 + 4), 1)

    cdef int work(
        self, int step, Scratch* scratch, Py_ssize_t start, Py_ssize_t stop
    ) except -1 nogil:
        cdef double* along = <double*>borrow(scratch, 2 * self.size * sizeof(double))
        cdef double* across = along + self.size
        cdef Py_ssize_t link, first
        for link in range(start, stop):
            for first from 0 <= first < self.size by TILE // 2:
                self.project(link, first, along + first, across + first)
            self.count(link, along, across, self.limit(link, across))
        return 0

    cdef inline const double* column(self, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
        return self.columns + (i & -TILE) * (self.axes.d + 2) + j * TILE + (i & (TILE - 1))

    cdef inline void project(
        self, Py_ssize_t link, Py_ssize_t first, double* along, double* across
    ) noexcept nogil:
        """Places on the axis, and squared distances from it: infinite beyond the tube's ends."""
        cdef const double* axis = <double*>(self.axes.data + link * self.axes.stride)
        cdef const double* middle = <double*>(self.middles.data + link * self.middles.stride)
        cdef Vector[double] places[TILE_VECTORS]
        cdef Vector[double] squares[TILE_VECTORS]
        cdef Vector[double] gap, unit = broadcast(<double>(1 / self.spans[link]))
        cdef Py_ssize_t j, v
        for v in range(<Py_ssize_t>TILE_VECTORS):
            places[v] = squares[v] = broadcast(<double>0)
        for j in range(self.axes.d):
            for v in range(<Py_ssize_t>TILE_VECTORS):
                gap = load(self.column(first, j) + v * DOUBLE_LANES) - broadcast(<double>middle[j])
                places[v] = multiply_add(gap, broadcast(<double>axis[j]), places[v])
                squares[v] = multiply_add(gap, gap, squares[v])
        for v in range(<Py_ssize_t>TILE_VECTORS):
            store(along + v * DOUBLE_LANES, places[v] * unit)
            gap = places[v] * unit * places[v] * unit
            store(across + v * DOUBLE_LANES, if_less(
                gap, broadcast(<double>0.25), squares[v] * unit * unit - gap,
                broadcast(<double>INFINITY),
            ))

    cdef double limit(self, Py_ssize_t link, const double* across) noexcept nogil:
        """The tube's squared radius."""
        cdef Vector[double] zero = broadcast(<double>0), sums = zero, firsts = zero, seconds = zero
        cdef Vector[double] a = broadcast(<double>self.links[2 * link]), label, square, weight
        cdef Vector[double] b = broadcast(<double>self.links[2 * link + 1])
        cdef Py_ssize_t i, d = self.axes.d
        for i from 0 <= i < self.size by DOUBLE_LANES:
            label, square = load(self.column(i, d + 1)), load(across + i)
            label = (label - a) * (label - b)
            weight = if_less(zero, label * label, zero, if_known(square, load(self.column(i, d))))
            square = if_less(zero, weight, square, zero)
            sums, firsts = sums + weight, multiply_add(weight, square, firsts)
            seconds = multiply_add(weight * square, square, seconds)
        cdef double whole = max(total(sums), 1e-100), mean = total(firsts) / whole
        return mean + self.spread * sqrt(max(total(seconds) / whole - mean * mean, 0)) + 1e-9

    cdef void count(
        self, Py_ssize_t link, const double* along, const double* across, double limit
    ) noexcept nogil:
        cdef Py_ssize_t first, i, place
        cdef uint64_t inside
        for first from 0 <= first < self.size by BLOCK:
            inside = 0
            for i from 0 <= i < BLOCK by DOUBLE_LANES:
                inside |= less_bits(load(across + first + i), broadcast(limit)) << i
            while inside:
                i = first + lowest_bit(inside)
                inside &= inside - 1
                place = min(<Py_ssize_t>((along[i] + 0.5) * self.bins), self.bins - 1)
                weight = self.column(i, self.axes.d)[0]
                self.counts[2 * (link * self.bins + place)] += weight
                self.counts[2 * (link * self.bins + place) + 1] += weight * weight


def spanning_tree(centers):
    """The pairs of centres on the shortest tree through all of them (Prim's algorithm)."""
    cdef Matrix c = matrix_of(centers)
    cdef vector[Claim] reach  # from the tree, and from which centre; negative within it
    cdef Py_ssize_t link, k, newest = 0, nearest
    links = empty_table(c.n - 1, 2, cnp.NPY_INTP)
    cdef Py_ssize_t* out = <Py_ssize_t*>address(links)
    reach.resize(c.n, Claim(INFINITY, 0))
    for link in range(c.n - 1):
        PyErr_CheckSignals()
        reach[newest].first, nearest = -1, -1
        for k in range(c.n):
            if reach[k].first >= 0:
                reach[k] = min(reach[k], Claim(exact(&c, k, &c, newest), newest))
                nearest = k if nearest < 0 or reach[k].first < reach[nearest].first else nearest
        out[2 * link], out[2 * link + 1], newest = reach[nearest].second, nearest, nearest
    return links
