# What a stream keeps of a chunk: its part in the running means, and some of its rows.

@cython.final
@cython.no_gc
cdef class Blend(Clusterwise):
    """Running means, given as `offsets` from `centers`, with a tally's rows added."""

    cdef Tally tally
    cdef Matrix centers, before
    cdef const double* weight
    cdef double* after
    cdef double* parts  # what each cluster adds to the next two
    cdef readonly double inertia  # that the rows add
    cdef readonly double lag  # the inertia that it would save to put the centres on their means
    cdef readonly object offsets

    def __init__(self, Tally tally, centers, offsets, weights):
        cdef Py_ssize_t k
        if not centers.shape == offsets.shape == (len(weights), tally.d):
            raise ValueError("cluster_centers_ no longer has the shape that the stream gave it.")
        self.tally, self.rows, self.offsets = tally, tally.rows, np.empty(offsets.shape)
        self.centers, self.before = matrix_of(centers), matrix_of(offsets)
        self.weight, self.after = <double*>address(weights), <double*>address(self.offsets)
        self.parts = <double*>self.take(2 * tally.k * sizeof(double))
        self.over_clusters(tally.k)
        for k in range(tally.k):
            self.inertia += self.parts[2 * k]
            self.lag += self.parts[2 * k + 1]

    cdef int work(self, int step, Py_ssize_t start, Py_ssize_t stop) except -1 nogil:
        cdef vector[double] offset
        cdef Py_ssize_t k, d = self.tally.d
        offset.resize(self.tally.sums.width)
        for k in range(start, stop):
            self.blend(k, offset.data())
            memcpy(self.after + k * d, offset.data(), d * sizeof(double))
        return 0

    cdef void blend(self, Py_ssize_t k, double* out) noexcept nogil:
        cdef Sums sums = self.tally.sums
        cdef Py_ssize_t j, d = self.tally.d
        cdef double added = stats_of(&sums, k)[WEIGHT], weight = self.weight[k] + added
        cdef double share = added / weight if added > 0 else 0, lag
        cdef Vector[double] gaps = broadcast(<double>0), offsets = gaps, along = gaps
        cdef Vector[double] center, offset, gap
        for j from 0 <= j < d by DOUBLE_LANES:
            center = leading(read_doubles(&self.centers, k, j), d - j)
            offset = leading(read_doubles(&self.before, k, j), d - j)
            if added > 0:
                gap = mean_gap(&sums, k, j, center) - offset
                gaps = gaps + gap * gap
                offset = offset + gap * broadcast(share)
            offsets, along = offsets + offset * offset, along + offset * center
            store(out + j, offset)
        lag = total(offsets)
        if self.rows.data.x.factors != NULL:  # only the part across a centre turns it
            lag -= total(along) * total(along)
        # Merging two groups adds their squared gap, times their weights' product over their sum.
        self.parts[2 * k] = self.tally.errors[k] + self.weight[k] * share * total(gaps)
        self.parts[2 * k + 1] = weight * lag


def keep_some(
    Labels labels, odds, Screen screen, double per_square, uint64_t seed,
    Py_ssize_t start, Py_ssize_t stop,
):
    """Draw from a range of rows; return those kept, and their weights over their odds.

    A row's odds are its weight, times its cluster's `odds` plus `per_square` times its D².
    """
    cdef const double* usual = <double*>address(odds)
    cdef const Data* data = &labels.rows.data
    cdef const int32_t* label = labels.label
    kept, weights = empty(stop - start, cnp.NPY_INTP), empty(stop - start)
    cdef Py_ssize_t* rows = <Py_ssize_t*>address(kept)
    cdef double* weight = <double*>address(weights)
    cdef Py_ssize_t i, count = 0
    cdef double chance
    with nogil:
        for i in range(start, stop):
            chance = usual[label[i]]
            if per_square:
                chance += per_square * distance(&screen.s, i, label[i])
            rows[count], weight[count] = i, chance * weight_of(data, i)
            count += uniform(seed, i) < weight[count]
        for i in range(count):
            weight[i] = weight_of(data, rows[i]) / min(weight[i], 1)
    return kept[:count], weights[:count]
