# What a stream keeps of a chunk: its part in the running means, and some of its rows.
#
# Uses: core/memory, core/vectors, core/matrix, core/rows, core/tasks, core/random, scan/packed,
# Uses: scan/sparse, state/running, state/sums, state/labels

@cython.final
@cython.no_gc
cdef class Blend(Divisible):
    """Running means, given as `offsets` from `centers`, with the sums' rows added."""

    cdef ClusterSums sums
    cdef Matrix centers, before
    cdef const double* weight
    cdef double* after
    cdef double* parts  # what each cluster adds to the next two
    cdef readonly double inertia  # that the rows add
    cdef readonly double lag  # the inertia that it would save to put the centres on their means
    cdef readonly object offsets

    def __init__(self, ClusterSums sums, centers, offsets, weights):
        cdef Py_ssize_t k
        if not centers.shape == offsets.shape == (len(weights), sums.d):
            raise ValueError("cluster_centers_ no longer has the shape that the stream gave it.")
        self.sums, self.rows, self.offsets = sums, sums.rows, np.empty(offsets.shape)
        self.centers, self.before = matrix_of(centers), matrix_of(offsets)
        self.weight, self.after = <double*>address(weights), <double*>address(self.offsets)
        self.parts = <double*>self.take(2 * sums.k * sizeof(double))
        self.over_clusters(sums.k)
        for k in range(sums.k):
            self.inertia += self.parts[2 * k]
            self.lag += self.parts[2 * k + 1]

    cdef int work(
        self, int step, Scratch* scratch, Py_ssize_t start, Py_ssize_t stop
    ) except -1 nogil:
        cdef vector[double] offset
        cdef Py_ssize_t k, d = self.sums.d
        offset.resize(self.sums.view.width)
        for k in range(start, stop):
            self.blend(k, offset.data())
            memcpy(self.after + k * d, offset.data(), d * sizeof(double))
        return 0

    cdef void blend(self, Py_ssize_t k, double* out) noexcept nogil:
        cdef SumsView view = self.sums.view
        cdef Py_ssize_t j, d = self.sums.d
        cdef double added = stats_of(&view, k)[WEIGHT], weight = self.weight[k] + added
        cdef double share = added / weight if added > 0 else 0, lag
        cdef Vector[double] gaps = broadcast(<double>0), offsets = gaps, along = gaps
        cdef Vector[double] center, offset, gap
        for j from 0 <= j < d by DOUBLE_LANES:
            center = leading(read_doubles(&self.centers, k, j), d - j)
            offset = leading(read_doubles(&self.before, k, j), d - j)
            if added > 0:
                gap = mean_gap(&view, k, j, center) - offset
                gaps = gaps + gap * gap
                offset = offset + gap * broadcast(share)
            offsets, along = offsets + offset * offset, along + offset * center
            store(out + j, offset)
        lag = total(offsets)
        if self.rows.data.x.factors != NULL:  # only the part across a centre turns it
            lag -= total(along) * total(along)
        # Merging two groups adds their squared gap, times their weights' product over their sum.
        self.parts[2 * k] = self.sums.errors[k] + self.weight[k] * share * total(gaps)
        self.parts[2 * k + 1] = weight * lag


def keep_some(
    Labels labels, odds, PackedCenters packed, double per_square, uint64_t seed,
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
                chance += per_square * distance(&packed.s, i, label[i])
            rows[count], weight[count] = i, chance * weight_of(data, i)
            count += uniform(seed, i) < weight[count]
        for i in range(count):
            weight[i] = weight_of(data, rows[i]) / min(weight[i], 1)
    return kept[:count], weights[:count]
