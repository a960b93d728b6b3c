# A cluster's running sums, from which its mean and its error follow without a pass.
#
# Sums are taken about an anchor near the cluster, so that they keep their digits far from the
# origin. What has passed through a cluster is remembered: once that dwarfs what remains, the
# cluster is worn, and is summed afresh about its mean. For sparse rows an anchor is zero but for
# its largest values, so that a sum still costs about as much as the row's stored values.
#
# Uses: core/vectors, core/matrix, core/entries

cdef enum:  # what follows the sums of w (x - anchor) in a cluster's line of the table
    WEIGHT
    SQUARE  # of w |x - anchor|²
    COUNT
    WEIGHTLESS  # rows of weight zero
    LEFT_WEIGHT
    LEFT_SQUARE
    TRAFFIC  # rows that came or went since the last review
    STATS = 8

cdef struct SumsView:
    double* table
    double* anchors
    Py_ssize_t width  # columns, padded alike in every build, since Dask workers may differ
    Py_ssize_t seen  # where values may be missing, the place in a line of each column's own weight
    const double* fill  # for a column that a cluster never sees
    vector[int32_t]* anchored  # for sparse rows: the columns where each anchor is not zero


cdef inline double* line_of(const SumsView* view, Py_ssize_t k) noexcept nogil:
    return view.table + k * (view.width + STATS)


cdef inline double* stats_of(const SumsView* view, Py_ssize_t k) noexcept nogil:
    return line_of(view, k) + view.width


cdef inline double* anchor_of(const SumsView* view, Py_ssize_t k) noexcept nogil:
    return view.anchors + k * view.width


cdef inline void add_row(
    const SumsView* view, Py_ssize_t k, const Matrix* x, Py_ssize_t i, Py_ssize_t coming,
    double weight, double sign,
) noexcept nogil:
    """Add row i to cluster k (sign 1), or take it out (sign -1). Prefetch row `coming`."""
    cdef double* line = line_of(view, k)
    cdef double* anchor = anchor_of(view, k)
    cdef Vector[double] w = broadcast(<double>(sign * weight)), squares = broadcast(<double>0)
    cdef Vector[double] gap, seen
    cdef Py_ssize_t j
    cdef double square
    if x.starts != NULL:
        square = weight * add_entries(
            line, x, i, Point(anchor, view.anchored[k].data(), view.anchored[k].size()),
            sign * weight,
        )
    else:
        for j from 0 <= j < x.d by DOUBLE_LANES:
            prefetch(x.data + coming * x.stride + j * x.itemsize)
            gap = read_doubles(x, i, j) - load(anchor + j)
            if x.has_missing:
                seen = leading(if_known(gap, w), x.d - j)
                store(line + view.seen + j, load(line + view.seen + j) + seen)
                gap = known(gap)
            if j + DOUBLE_LANES > x.d:
                gap = leading(gap, x.d - j)
            store(line + j, load(line + j) + w * gap)
            squares = multiply_add(gap, gap, squares)
        square = weight * total(squares)
    line += view.width
    line[WEIGHT] += sign * weight
    line[SQUARE] += sign * square
    line[COUNT] += sign
    line[TRAFFIC] += 1
    if weight == 0:
        line[WEIGHTLESS] += sign
    if sign < 0:
        line[LEFT_WEIGHT] += weight
        line[LEFT_SQUARE] += square


cdef inline bint is_empty(const double* stats) noexcept nogil:
    return stats[COUNT] == stats[WEIGHTLESS]


cdef inline Vector[double] column_weights(
    const SumsView* view, Py_ssize_t k, Py_ssize_t j
) noexcept nogil:
    """The weight of the rows that have a value."""
    if view.seen:
        return load(line_of(view, k) + view.seen + j)
    return broadcast(<double>stats_of(view, k)[WEIGHT])


cdef inline Vector[double] mean_gap(
    const SumsView* view, Py_ssize_t k, Py_ssize_t j, Vector[double] point
) noexcept nogil:
    """Cluster k's mean less `point`, from column j on, without rounding the mean first."""
    cdef Vector[double] weight = column_weights(view, k, j)
    cdef Vector[double] anchor = load(anchor_of(view, k) + j)
    cdef Vector[double] gap = anchor - point + load(line_of(view, k) + j) / weight
    if view.seen:
        return if_less(broadcast(<double>0), weight, gap, load(<double*>view.fill + j) - point)
    return gap
