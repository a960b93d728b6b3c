# Each cluster's running sums as a whole: their review, and the means and errors that follow.
#
# Uses: core/memory, core/vectors, core/range, core/matrix, core/formula, core/rows, core/tasks,
# Uses: state/running

cdef enum:  # what a cluster has done since `advance` was last called
    STIRRED  # its rows have changed
    CALM  # they have not, but its centre overshot
    RESTING  # its centre is on its mean

cdef enum:  # the sums' steps
    ADD
    REVIEW
    MEANS
    ADVANCE
    INERTIA
    ROUNDING

cdef double WEAR = 4096  # lower keeps more digits (12 bits go here), and sums afresh more often
cdef double MOST_ROUNDING = 2.0 ** -30  # of a mean, over the RMS gap of the rows that were summed


@cython.final
@cython.no_gc
cdef class ClusterSums(Divisible):
    """Running sums for clusters that start empty, anchored at `centers`."""

    cdef SumsView view
    cdef Py_ssize_t k, d
    cdef bint sparse
    cdef vector[vector[int32_t]] anchored
    cdef double* errors  # each cluster's weighted squared distances to its mean
    cdef double* parts  # one value a cluster, for threads to write and one thread to add
    cdef uint8_t* worn
    cdef uint8_t* states
    cdef object last_given, last_means
    cdef double* shifts  # squared, between those two; negative for a centre that was copied
    cdef bint continued  # whether the centres given are those last returned
    cdef readonly object table
    cdef public bint is_stacked  # then no cluster's sum may depend on how many other rows move
    cdef readonly Py_ssize_t n_empty
    cdef readonly double error  # of all clusters
    cdef readonly double gain  # the clusters' weights times their last squared shifts
    cdef Matrix earlier, given, moved  # the arguments of the call in progress
    cdef const Py_ssize_t* members
    cdef const double* others
    cdef Py_ssize_t n_others
    cdef double relaxation, momentum

    def __init__(self, Rows rows, centers, ClusterSums parent=None, kept=()):
        """The first clusters may take over the sums of `parent`'s clusters `kept`."""
        cdef Matrix c = matrix_of(centers)
        cdef Py_ssize_t k, seen = round_up(c.d, PARTS) * rows.data.x.has_missing
        cdef Py_ssize_t width = round_up(c.d, PARTS) + seen
        self.rows, self.k, self.d, self.sparse = rows, c.n, c.d, rows.data.x.starts != NULL
        self.table = aligned_zeros(c.n * (width + STATS))
        self.anchored.resize(c.n if self.sparse else 0)
        self.view = SumsView(
            <double*>address(self.table), NULL, width, seen, rows.data.origin, self.anchored.data()
        )
        if self.sparse:
            self.view.anchors = <double*>self.zeros(c.n * width * sizeof(double))
        else:
            self.view.anchors = <double*>self.take(c.n * width * sizeof(double))
        self.errors = <double*>self.zeros(c.n * sizeof(double))
        self.parts = <double*>self.take(2 * c.n * sizeof(double))
        self.shifts = self.parts + c.n
        self.worn = <uint8_t*>self.zeros(2 * c.n)
        self.states = self.worn + c.n
        if parent is not None:
            self.inherit(parent, kept)
        for k in range(len(kept), 0 if self.sparse else c.n):
            copy_padded(&c, k, anchor_of(&self.view, k), width - seen)

    cdef inherit(self, ClusterSums parent, kept):
        cdef const Py_ssize_t* source = <Py_ssize_t*>address(kept)
        cdef SumsView* view = &self.view
        cdef Py_ssize_t k
        for k in range(len(kept)):
            memcpy(line_of(view, k), line_of(&parent.view, source[k]), (view.width + STATS) * 8)
            if not self.sparse or parent.anchored[source[k]].size():
                self.set_anchor(k, anchor_of(&parent.view, source[k]), 0)
            self.errors[k], self.states[k] = parent.errors[source[k]], parent.states[source[k]]

    cdef void set_anchor(self, Py_ssize_t k, const double* point, double least) noexcept nogil:
        """Sparse rows take only those values of the padded `point` that exceed `least`."""
        cdef double* anchor = anchor_of(&self.view, k)
        cdef Py_ssize_t j
        if not self.sparse:
            memcpy(anchor, point, self.view.width * sizeof(double))
            return
        for j in self.anchored[k]:
            anchor[j] = 0
        self.anchored[k].clear()
        for j in range(self.d):
            if abs(point[j]) > least:
                anchor[j] = point[j]
                self.anchored[k].push_back(j)

    @property
    def anchors(self):
        """A padded copy. Set them only before any row is added."""
        anchors = empty_table(self.k, self.view.width)
        memcpy(address(anchors), self.view.anchors, anchors.nbytes)
        return anchors

    @anchors.setter
    def anchors(self, anchors):
        cdef Py_ssize_t k
        for k in range(self.k):
            self.set_anchor(k, <double*>address(anchors) + k * self.view.width, 0)

    cdef add(self, const double* tables, Py_ssize_t count):
        """Add other tables to this one, in order."""
        self.others, self.n_others = tables, count
        self.over_clusters(self.k, ADD, count / 2.0)

    cpdef Py_ssize_t review(self) except -1:
        """Bring errors and `n_empty` up to date. Clear and re-anchor the worn; return how many."""
        cdef Py_ssize_t k, n_worn = 0
        self.over_clusters(self.k, REVIEW)
        self.n_empty, self.error = 0, 0
        for k in range(self.k):
            self.error += self.errors[k]
            n_worn += self.worn[k]
            self.n_empty += is_empty(stats_of(&self.view, k)) and not self.worn[k]
        return n_worn

    def clear_rounded(self, Rows rows, members):
        """Clear the clusters whose mean may differ from a member by rounding alone; return if any.

        They are worn, and anchored at that member. So where all their rows agree, as on a zero, the
        fresh sum is exact. And if it is the heaviest, no mean is rounded out of its rows' range.
        """
        self.given, self.members = rows.data.x, <Py_ssize_t*>address(members)
        self.over_clusters(self.k, ROUNDING)
        return memchr(self.worn, True, self.k) != NULL

    cdef bint clear_if_rounded(self, Py_ssize_t k, double* member) noexcept nogil:
        cdef const double* stats = stats_of(&self.view, k)
        cdef Vector[double] zero = broadcast(<double>0), value, gap, hidden
        cdef Py_ssize_t j
        cdef uint64_t near = 0
        if is_empty(stats):
            return False
        cdef double reach = sqrt((stats[SQUARE] + 2 * stats[LEFT_SQUARE]) / stats[WEIGHT])
        cdef Vector[double] rounding = broadcast(MOST_ROUNDING * reach)
        cdef Vector[double] digits = broadcast(<double>(2.0 ** -26 * (self.given.kind != FLOAT64)))
        copy_row(&self.given, self.members[k], member)
        fill_in(&self.rows.data, member)
        for j from 0 <= j < self.d by DOUBLE_LANES:
            value = load(member + j)
            gap = mean_gap(&self.view, k, j, zero) - value
            gap = maximum(gap, zero - gap)
            hidden = maximum(value, zero - value) * digits  # by the rounding to float32 centres
            near |= less_bits(hidden, gap) & less_bits(gap, rounding)
        if near:
            self.set_anchor(k, member, 0)
            memset(line_of(&self.view, k), 0, (self.view.width + STATS) * sizeof(double))
        return near != 0

    cdef int work(
        self, int step, Scratch* scratch, Py_ssize_t start, Py_ssize_t stop
    ) except -1 nogil:
        cdef vector[double] mean
        cdef Py_ssize_t k
        mean.resize(self.view.width if step in (MEANS, ADVANCE, ROUNDING) else 0)
        for k in range(start, stop):
            if step == ADD:
                self.add_lines(k)
            elif step == REVIEW:
                self.worn[k] = self.review_cluster(k)
            elif step == ROUNDING:
                self.worn[k] = self.clear_if_rounded(k, mean.data())
            elif step == MEANS:
                self.write_center(k, self.find_mean(k, 1, mean.data()), mean.data())
            elif step == ADVANCE:
                self.shifts[k] = self.move(k, mean.data())
            else:
                self.parts[k] = self.inertia_of(k)
        return 0

    cdef void add_lines(self, Py_ssize_t k) noexcept nogil:
        cdef Py_ssize_t size = self.view.width + STATS, t, j
        cdef double* line = line_of(&self.view, k)
        cdef double* other
        for t in range(self.n_others):
            other = <double*>self.others + (t * self.k + k) * size
            if other[self.view.width + TRAFFIC]:
                for j from 0 <= j < size by DOUBLE_LANES:
                    store(line + j, load(line + j) + load(other + j))

    cdef bint review_cluster(self, Py_ssize_t k) except -1 nogil:
        cdef double* line = line_of(&self.view, k)
        cdef double* stats = stats_of(&self.view, k)
        cdef double count = stats[COUNT], weight = stats[WEIGHT], least = weight
        cdef Vector[double] zero = broadcast(<double>0), squares = zero, offset, weights
        cdef Py_ssize_t j
        if stats[TRAFFIC] == 0:
            return False
        self.errors[k], self.states[k], stats[TRAFFIC] = 0, STIRRED, 0
        if is_empty(stats):
            memset(line, 0, (self.view.width + STATS) * sizeof(double))
            stats[COUNT], stats[WEIGHTLESS] = count, count
            return False
        require_finite(stats[SQUARE] + stats[LEFT_SQUARE] < INFINITY)
        if self.view.seen and self.rows.data.weights != NULL:  # plain counts are exact
            for j in range(self.d):
                least = min(least, line[self.view.seen + j])
        if stats[LEFT_WEIGHT] < WEAR * least or stats[LEFT_WEIGHT] == 0:
            for j from 0 <= j < self.d by DOUBLE_LANES:
                weights = column_weights(&self.view, k, j)
                offset = if_less(zero, weights, load(line + j) / weights, zero)
                squares = multiply_add(offset, load(line + j), squares)
            self.errors[k] = max(stats[SQUARE] - total(squares), 0)
            if stats[SQUARE] + 2 * stats[LEFT_SQUARE] <= WEAR * self.errors[k] + 1e-300:
                return False
            for j from 0 <= j < self.d by DOUBLE_LANES:
                store(line + j, mean_gap(&self.view, k, j, zero))
            # What a sparse anchor leaves out adds at most a quarter of the wear allowed.
            self.set_anchor(k, line, sqrt(WEAR / 4 * (self.errors[k] / weight / self.d)))
        memset(line, 0, (self.view.width + STATS) * sizeof(double))
        return True

    def means(self, centers):
        """Each cluster's mean, in the type of `centers`. Without one, its centre stands."""
        means = self.prepare_move(centers)
        self.over_clusters(self.k, MEANS)
        return means

    def advance(self, centers, double relaxation, double momentum=0):
        """Move each centre to its mean; return them and the squared shift.

        Those whose rows have just changed go `relaxation` times as far, and on by `momentum` times
        their last step (Polyak, 1964). The others rest, which keeps the work where the rows move.
        Edit only a copy of the result, which is remembered.
        """
        cdef Py_ssize_t k
        cdef double shift = 0
        moved = self.prepare_move(centers)
        self.relaxation, self.continued, self.gain = relaxation, centers is self.last_means, 0
        self.last_means, self.momentum = None, momentum * self.continued
        self.earlier = matrix_of(self.last_given) if self.momentum else self.given
        self.over_clusters(self.k, ADVANCE, 2)
        self.last_given, self.last_means = centers, moved
        for k in range(self.k):
            shift += max(self.shifts[k], 0)
            self.gain += max(self.shifts[k], 0) * stats_of(&self.view, k)[WEIGHT]
        return moved, shift

    cdef prepare_move(self, centers):
        self.given = matrix_of(centers)
        moved = empty_table(self.k, self.d, FLOAT64 if self.given.kind == FLOAT64 else FLOAT32)
        self.moved = matrix_of(moved)
        return moved

    cdef double move(self, Py_ssize_t k, double* mean) noexcept nogil:
        """Write centre k's new place; return its entry in `shifts`."""
        cdef double relaxation = self.relaxation if self.states[k] == STIRRED else 1
        cdef bint stays = self.continued and self.states[k] == RESTING
        cdef bint moves = not stays and self.find_mean(k, relaxation, mean)
        self.states[k] = RESTING if relaxation == 1 else CALM
        self.write_center(k, moves, mean)
        return exact(&self.given, k, &self.moved, k) if moves else -1

    cdef void write_center(self, Py_ssize_t k, bint moves, const double* mean) noexcept nogil:
        if moves:
            write_row(&self.moved, k, mean)
        else:
            memcpy(
                <char*>self.moved.data + k * self.moved.stride,
                self.given.data + k * self.given.stride, self.d * self.given.itemsize,
            )

    cdef bint find_mean(self, Py_ssize_t k, double relaxation, double* mean) noexcept nogil:
        """Return False where there is none."""
        cdef Vector[double] point, given, beyond = broadcast(<double>(relaxation - 1))
        cdef double most = FLT_MAX if self.moved.kind == FLOAT32 else INFINITY
        cdef SumsView view = self.view
        cdef bint spherical = self.rows.data.x.factors != NULL
        cdef Py_ssize_t j
        if is_empty(stats_of(&view, k)):
            return False
        for j from 0 <= j < self.d by DOUBLE_LANES:
            store(mean + j, mean_gap(&view, k, j, broadcast(<double>0)))
        if spherical and not normalize(mean, self.d):  # a mean is shorter than a centre
            return False
        if relaxation == 1:
            return True
        for j from 0 <= j < self.d by DOUBLE_LANES:
            point, given = load(mean + j), read_doubles(&self.given, k, j)
            point = point + beyond * (point - given)
            point = point + broadcast(self.momentum) * (given - read_doubles(&self.earlier, k, j))
            point = maximum(minimum(point, broadcast(<double>most)), broadcast(<double>-most))
            store(mean + j, point)
        return not spherical or normalize(mean, self.d)

    def inertia(self, centers):
        """The weighted sum of squared distances from the rows to their clusters' centres."""
        cdef Py_ssize_t k
        cdef double inertia = 0
        self.given = matrix_of(centers)
        self.over_clusters(self.k, INERTIA)
        for k in range(self.k):
            inertia += self.parts[k]
        require_finite(inertia < INFINITY)
        return inertia

    def inertias(self, centers):
        """The same for each cluster."""
        self.inertia(centers)
        inertias = empty(self.k)
        memcpy(address(inertias), self.parts, self.k * sizeof(double))
        return inertias

    cdef double inertia_of(self, Py_ssize_t k) noexcept nogil:
        cdef Vector[double] gap, squares = broadcast(<double>0)
        cdef Py_ssize_t j
        if not is_empty(stats_of(&self.view, k)):
            for j from 0 <= j < self.d by DOUBLE_LANES:
                gap = mean_gap(&self.view, k, j, read_doubles(&self.given, k, j))
                gap = leading(gap, self.d - j)
                squares = multiply_add(gap * column_weights(&self.view, k, j), gap, squares)
        return self.errors[k] + total(squares)

    def variance(self):
        """The rows' weighted variance, summed over the columns."""
        cdef Py_ssize_t k, j, heaviest = 0
        cdef double weight = self.total_weight(), between = 0, w
        cdef Vector[double] pivot, gap, gaps, squares
        for k in range(self.k):
            if stats_of(&self.view, k)[WEIGHT] > stats_of(&self.view, heaviest)[WEIGHT]:
                heaviest = k
        for j from 0 <= j < self.d by DOUBLE_LANES:
            pivot = mean_gap(&self.view, heaviest, j, broadcast(<double>0))
            gaps = squares = broadcast(<double>0)
            for k in range(self.k):
                w = stats_of(&self.view, k)[WEIGHT] / weight
                if w > 0:
                    gap = mean_gap(&self.view, k, j, pivot)
                    gaps = gaps + gap * broadcast(w)
                    squares = squares + gap * gap * broadcast(w)
            between += total(squares - gaps * gaps)
        require_finite(self.error / weight + between < INFINITY)
        return max(self.error / weight + between, 0)

    @property
    def sizes(self):
        sizes = empty(self.k, cnp.NPY_INT64)
        cdef int64_t* size = <int64_t*>address(sizes)
        cdef Py_ssize_t k
        for k in range(self.k):
            size[k] = <int64_t>stats_of(&self.view, k)[COUNT]
        return sizes

    @property
    def weights(self):
        return self.table[self.view.width + WEIGHT::self.view.width + STATS].copy()

    @property
    def weight(self):
        return self.total_weight()

    cdef double total_weight(self) noexcept:
        cdef double weight = 0
        cdef Py_ssize_t k
        for k in range(self.k):
            weight += stats_of(&self.view, k)[WEIGHT]
        return weight

    @property
    def cluster_errors(self):
        errors = empty(self.k)
        memcpy(address(errors), self.errors, self.k * sizeof(double))
        return errors


cdef bint normalize(double* values, Py_ssize_t d) noexcept nogil:
    """Return False where the values have no direction."""
    cdef Vector[double] part, squares = broadcast(<double>0)
    cdef Py_ssize_t j
    for j from 0 <= j < d by DOUBLE_LANES:
        part = leading(load(values + j), d - j)
        squares = squares + part * part
    cdef double length = sqrt(total(squares))
    if length < 1e-100:
        return False
    for j in range(d):
        values[j] /= length
    return True
