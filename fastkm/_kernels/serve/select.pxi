# From a table of lower bounds to a row's n nearest centres.
#
# The lowest few are measured exactly. Their n-th distance rules out most others, and the formula
# orders the rest. Both lists come from the minima of groups of centres, and are made without
# branches, which would be mispredicted.
#
# Uses: core/memory, core/vectors, core/range, core/matrix, core/formula, core/scaling, core/rows,
# Uses: serve/table

cdef enum:
    GROUP_DEPTH = 8  # centres in a group, at most
    BISECTIONS = 12
    RANKED = 48  # neighbours, up to which comparing all pairs beats a sort

ctypedef pair[double, int32_t] Neighbour  # a squared distance and a centre, so ties sort by index

cdef struct Selection:
    Py_ssize_t n
    bint wants_label  # of the nearest, and no distance
    const double* zeros  # where not NULL, centres are scaled to length one as they are read
    Py_ssize_t groups  # group g holds the places g, g + groups, ...
    float* minima
    float* residuals  # the largest of each group
    int32_t* listed
    int32_t* places
    Neighbour* kept
    Py_ssize_t count
    Matrix row  # in float64, which the formula reads fastest
    Matrix scaled


cdef int prepare_selection(Selection* s, Scratch* scratch, const Table* table) except -1 nogil:
    cdef Py_ssize_t most = round_up(table.width, BLOCK), line = padded(&table.x) * sizeof(double)
    s.minima = <float*>borrow(scratch, 4 * most * sizeof(float))
    s.residuals, s.listed = s.minima + most, <int32_t*>s.minima + 2 * most
    s.places = s.listed + most
    memset(s.residuals, 0, most * sizeof(float) * (not table.has_residuals))
    s.kept = <Neighbour*>borrow(scratch, max(most, s.n) * sizeof(Neighbour))
    s.row, s.scaled = as_plain(&table.x, FLOAT64), as_plain(&table.centers, table.centers.kind)
    s.row.data = <char*>borrow(scratch, 2 * line)
    s.scaled.data = s.row.data + line
    return 0


cdef void divide_centers(Selection* s, const Table* table) noexcept nogil:
    """For a table that has just been filled."""
    cdef Py_ssize_t first, j
    cdef Vector[float] most
    s.groups = round_up(min(max(4 * s.n, table.count // GROUP_DEPTH), table.count), FLOAT_LANES)
    store(table.residuals + table.count, broadcast(<float>0))
    for first from 0 <= first < s.groups * table.has_residuals by FLOAT_LANES:
        most, j = load(table.residuals + first), first + s.groups
        while j < table.count:
            most, j = maximum(most, load(table.residuals + j)), j + s.groups
        store(s.residuals + first, most)


cdef int select(Selection* s, const Table* table, Py_ssize_t i) except -1 nogil:
    """Leave row i's nearest n of the table at the start of `kept`, in order."""
    cdef const float* squares = table.squares + i * table.width
    cdef float low = nth_lowest(s, squares, table.count), reach
    cdef bint may_skip = s.wants_label and table.row_squares != NULL
    if may_skip:  # |c|² <= 2 |x|² + 2 D, so D <= (L + 6 g |x|²) / (1 - 4 g), and g < 1e-5 here
        low = max(low + <float>7e-5 * table.row_squares[i], 0) * <float>1.0002 + <float>1e-30
        low += <float>5e4 * table.row_residuals[i] ** 2  # (a + 2 r)² <= 1.0001 a² + 40004 r²
    cdef Py_ssize_t j, count = list_places(s, table, squares, low, 0, False)
    s.count = 0
    if may_skip and count == 1:
        s.kept[0] = Neighbour(0, s.places[0])
        return 0
    copy_row(&table.x, table.first_row + i, <double*>s.row.data)
    measure_places(s, table, count)
    if s.count < table.count:
        reach = above(s.kept[s.n - 1].first) + table.row_residuals[i]
        measure_places(s, table, list_places(s, table, squares, low, reach, True))
    for j in range(s.count, s.n):  # the last slab may be short
        s.kept[j] = Neighbour(INFINITY, 0)
    return 0


cdef inline float nth_lowest(Selection* s, const float* values, Py_ssize_t count) noexcept nogil:
    """At least n of the values are this low, and seldom many more. Note the groups' minima."""
    cdef Vector[float] zero = broadcast(<float>0), least, beyond
    cdef Vector[float] lowest = broadcast(<float>INFINITY), top = zero
    cdef Py_ssize_t groups = s.groups, first, j, found
    cdef float low, high, middle
    for first from 0 <= first < groups by FLOAT_LANES:
        least, j = load(values + first), first + groups
        while j < count:
            least, j = minimum(least, load(values + j)), j + groups
        store(s.minima + first, least)
        lowest = minimum(lowest, least)
        top = maximum(top, least) if first < s.n else top
    low, high = -largest(zero - lowest), min(largest(top), FLT_MAX)
    for j in range(BISECTIONS if s.n > 1 else 0):
        middle, beyond = low / 2 + high / 2, zero
        for first from 0 <= first < groups by FLOAT_LANES:
            least = load(s.minima + first)
            beyond = beyond + if_less(broadcast(middle), least, broadcast(<float>1), zero)
        found = groups - <Py_ssize_t>total(beyond)
        low, high = middle if found < s.n else low, high if found < s.n else middle
        if <size_t>(found - s.n) <= <size_t>s.n // 8:
            break
    return high if s.n > 1 else low


cdef inline Py_ssize_t list_places(
    Selection* s, const Table* table, const float* squares, float low, float reach, bint others
) noexcept nogil:
    """List the centres whose bound is `low` or less, or else the `others` within `reach`."""
    cdef Vector[float] limit = broadcast(low)
    cdef Py_ssize_t first, j, p, n_listed = 0, count = 0, groups = s.groups, k = table.count
    cdef int32_t* places = s.places
    cdef uint64_t bits
    cdef float within
    for first from 0 <= first < groups by BLOCK:
        bits = 0
        for j from first <= j < min(first + BLOCK, groups) by FLOAT_LANES:
            if others:
                limit = (broadcast(reach) + load(s.residuals + j)) * broadcast(ROUND_UP)
                limit = multiply_add(limit, limit, broadcast(<float>1e-30))
            bits |= (less_bits(limit, load(s.minima + j)) ^ first_bits(FLOAT_LANES)) << (j - first)
        while bits:
            s.listed[n_listed], n_listed = first + lowest_bit(bits), n_listed + 1
            bits &= bits - 1
    for p in range(n_listed):
        for j from s.listed[p] <= j < k by groups:
            places[count] = j
            if others:
                within = (reach + table.residuals[j]) * ROUND_UP
                count += (squares[j] > low) & (not squares[j] > within * within + <float>1e-30)
            else:
                count += squares[j] <= low
    return count


cdef int measure_places(Selection* s, const Table* table, Py_ssize_t count) except -1 nogil:
    """Add so many listed centres to those kept, in order."""
    cdef Py_ssize_t p, k
    cdef double square
    for p in range(count):
        if p + 2 < count:
            prefetch_row(&table.centers, table.first + s.places[p + 2])
        k = table.first + s.places[p]
        if s.zeros != NULL:
            scale_center(&table.centers, k, <char*>s.scaled.data, s.zeros)
            square = exact(&s.row, 0, &s.scaled, 0)
        else:
            square = exact(&s.row, 0, &table.centers, k)
        require_finite(square < INFINITY)
        s.kept[s.count + p] = Neighbour(square, k)
    s.count += count
    if count and s.count > 1:
        put_in_order(s.kept, s.count)
    return 0


cdef void put_in_order(Neighbour* kept, Py_ssize_t count) noexcept nogil:
    cdef double squares[RANKED + DOUBLE_LANES]
    cdef int32_t centers[RANKED]
    cdef Vector[double] zero = broadcast(<double>0), one = broadcast(<double>1), own, lower
    cdef uint64_t taken = 0
    cdef Py_ssize_t p, j
    if count <= RANKED:
        for p in range(count):
            squares[p], centers[p] = kept[p].first, kept[p].second
        store(<double*>squares + count, broadcast(<double>INFINITY))
        for p in range(count):
            own, lower = broadcast(squares[p]), zero
            for j from 0 <= j < count by DOUBLE_LANES:
                lower = lower + if_less(load(<double*>squares + j), own, one, zero)
            j = <Py_ssize_t>total(lower)
            kept[j], taken = Neighbour(squares[p], centers[p]), taken | <uint64_t>1 << j
        if taken == first_bits(count):
            return
        for p in range(count):  # some tie
            kept[p] = Neighbour(squares[p], centers[p])
    sort(kept, kept + count)
