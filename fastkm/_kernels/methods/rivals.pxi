# A tile's labels by distance plus a price for each centre, and each row's nearest rivals.
#
# A margin is a lower bound on how much more a centre costs a row than its cheapest centre does.
# The least margin of any rival is the row's lead.
#
# Uses: core/range, scan/packing, scan/tile, scan/sparse, scan/nearest

ctypedef int32_t Short  # the upper half of a double: all of its range, rounded toward zero

cdef struct Rivals:  # of a row
    Short lead
    Short floor  # the least margin of all rivals but the two
    int32_t first, second  # negative for none

cdef struct Priced:  # what a tile's rows add to
    const Scoring* plain
    const double* price
    double lowest_price  # which the tile's scores leave out
    atomic[double]* gaps  # [cluster][rival]: the least margin there; may be NULL
    double* slack  # the least margin of each centre
    double rest  # the least margin of any centre that is not listed
    double top  # the highest cost of a row
    Rivals rivals[TILE]


cdef inline void lower_to(atomic[double]* least, double value) noexcept nogil:
    cdef double seen = least.load()
    while value < seen and not least.compare_exchange_weak(seen, value):
        pass


cdef inline Short shortened(double margin) noexcept nogil:
    return <Short>((<int64_t*>&margin)[0] >> 32) if margin > 0 else 0


cdef inline double lengthened(Short margin) noexcept nogil:
    cdef int64_t bits = <int64_t>margin << 32
    return (<double*>&bits)[0]


cdef int price_tile(Tile* t, Priced* out, floating _) except -1 nogil:
    """A lead of less than the estimate's error is measured, or the search would measure the row."""
    find_best(t, _)
    cdef floating* cutoffs = <floating*>t.cutoff
    cdef double* margins = <double*>t.survivors
    cdef floating least[FLOAT_LANES]
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), r, p
    cdef double cutoff, doubt, cost
    cdef bint is_clear
    cdef int32_t usual = t.labels[0]  # rows with a clear lead there are noted together
    rank_in_lanes(t, out, _)
    for r in range(t.count):
        if not (<floating*>t.floor)[r] < INFINITY:  # its scores may be NaN, and hide the others
            usual = -1
    for r in range(t.count):
        cutoff = cutoffs[r]
        doubt = cutoff - (<floating*>t.best)[r]
        cost = (<floating*>t.floor)[r] + cutoff + (out.lowest_price + doubt)
        is_clear = doubt < (<floating*>t.second)[r] - cutoff and cost < INFINITY
        if not is_clear or t.labels[r] != usual:
            for p in range(t.n_listed):
                margins[p] = (<floating*>t.scores)[p * t.size + r] - cutoff
            if not is_clear:
                cost = measure_margins(t, out, r, margins, doubt)
                out.rivals[r] = nearest_rivals(t, margins, t.labels[r], out.rest)
            note_margins(t, out, t.labels[r], margins)
            cutoffs[r] = -INFINITY
        out.top = max(out.top, cost)
    if usual < 0:
        return 0
    for r in range(t.count, t.size):
        cutoffs[r] = -INFINITY
    for p from 0 <= p < t.n_listed by lanes:
        store(<floating*>least, least_margins(t, p, cutoffs))
        for r in range(min(lanes, t.n_listed - p)):
            margins[p + r] = least[r]
    note_margins(t, out, usual, margins)
    return 0


cdef inline void note_margins(
    const Tile* t, Priced* out, int32_t label, const double* margins
) noexcept nogil:
    cdef atomic[double]* gaps = out.gaps
    cdef double* slack = out.slack
    cdef const int32_t* listed = t.listed
    cdef Py_ssize_t p, line = label * t.s.centers.n
    for p in range(t.n_listed):
        slack[listed[p]] = min(slack[listed[p]], margins[p])
        if gaps != NULL:
            lower_to(gaps + line + listed[p], margins[p])


cdef inline void rank_in_lanes(const Tile* t, Priced* out, floating _) noexcept nogil:
    """The `Rivals` of rows whose own centre alone scores below the cutoff."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(floating), r, p
    cdef Vector[floating] zero = broadcast(<floating>0), infinite = broadcast(<floating>INFINITY)
    cdef Vector[floating] cutoff, margin, lead, following, floor, first, second, center
    cdef floating found[4][TILE]
    cdef floating rest
    if floating is float:
        rest = <float>min(out.rest, 1e38) * ROUND_DOWN if out.rest > 1e-37 else 0
    else:
        rest = out.rest
    for r from 0 <= r < TILE_VECTORS * lanes by lanes:
        lead = following = floor = broadcast(rest)
        cutoff, first = load(<floating*>t.cutoff + r), broadcast(<floating>-1)
        second = first
        for p in range(t.n_listed):
            margin = load(<floating*>t.scores + p * TILE_VECTORS * lanes + r) - cutoff
            margin = if_less(zero, margin, margin, infinite)
            center = broadcast(<floating>t.listed[p])
            second = if_less(margin, lead, first, if_less(margin, following, center, second))
            first = if_less(margin, lead, center, first)
            floor = minimum(floor, maximum(following, margin))
            following, lead = minimum(following, maximum(lead, margin)), minimum(lead, margin)
        store(<floating*>found[0] + r, lead)
        store(<floating*>found[1] + r, floor)
        store(<floating*>found[2] + r, first)
        store(<floating*>found[3] + r, second)
    for r in range(t.count):
        out.rivals[r] = Rivals(
            shortened(found[0][r]), shortened(found[1][r]), <int32_t>found[2][r],
            <int32_t>found[3][r],
        )


cdef inline Rivals nearest_rivals(
    const Tile* t, const double* margins, int32_t own, double rest
) noexcept nogil:
    """The same for one row, from margins that were measured."""
    cdef double lead = rest, following = rest, floor = rest
    cdef int32_t first = -1, second = -1
    cdef Py_ssize_t p
    for p in range(t.n_listed):
        if margins[p] < floor and t.listed[p] != own:
            floor = max(following, margins[p])
            if margins[p] < lead:
                lead, following, first, second = margins[p], lead, t.listed[p], first
            elif margins[p] < following:
                following, second = margins[p], t.listed[p]
    return Rivals(shortened(lead), shortened(floor), first, second)


cdef double measure_margins(
    Tile* t, const Priced* out, Py_ssize_t r, double* margins, double doubt
) except? -1 nogil:
    """Measure row r against all centres within `doubt`; return the lowest cost."""
    cdef double* costs = margins + t.n_listed
    cdef double least = INFINITY
    cdef Py_ssize_t p, k
    for p in range(t.n_listed):
        k, costs[p] = t.listed[p], -INFINITY
        if not doubt < margins[p] < INFINITY:
            costs[p] = distance(out.plain, t.rows[r], k) + out.price[k]
            if costs[p] < least:
                least, t.labels[r] = costs[p], k
    require_finite(least < INFINITY)
    for p in range(t.n_listed):
        if costs[p] != -INFINITY:
            margins[p] = min(costs[p] - least, LARGEST_DOUBLE)
    return least
