# One trial clustering of a small table, without bounds.
#
# The table lies ready in vector lanes, so a full pass costs less than keeping bounds would.
# A trial only proposes centres: the exact loop has the last word.
#
# Uses: core/memory, scan/tile, methods/lanes

# A mean square, over what rounding adds to it, from which rounded passes serve.
cdef double COARSE = 2000

cdef struct Trial:
    float* centers  # [cluster][column], padded as rows are
    float* sums
    double* weights
    float* labels
    float* squares
    double inertia
    bint is_optimal  # no row gains by moving

cdef struct Pace:
    Py_ssize_t passes
    float relaxation  # times the way to its mean that a centre goes, while many rows move
    float momentum  # times the last move of that mean, which it goes besides


def set_coarse(double coarse):
    """For a benchmark, which passes infinity to do without rounding. Return what was set before."""
    global COARSE
    before, COARSE = COARSE, coarse
    return before


cdef inline void measure_tile(
    const Lanes* x, Py_ssize_t first, const float* centers, Py_ssize_t count, Vector[float]* sums
) noexcept nogil:
    """Squared distances from a tile's rows to `count` centres, as [centre][vector]."""
    cdef Vector[float] values[TILE_VECTORS]
    cdef Vector[float] gap, center
    cdef const float* columns = x.tiles + first * x.d
    cdef Py_ssize_t a, v, j
    for a in range(count * TILE_VECTORS):
        sums[a] = broadcast(<float>0)
    for j in range(x.d):
        for v in range(<Py_ssize_t>TILE_VECTORS):
            values[v] = load(<float*>columns + j * TILE + v * FLOAT_LANES)
        for a in range(count):
            center = broadcast(<float>centers[a * x.width + j])
            for v in range(<Py_ssize_t>TILE_VECTORS):
                gap = values[v] - center
                sums[a * TILE_VECTORS + v] = multiply_add(gap, gap, sums[a * TILE_VECTORS + v])


cdef inline void rank_group(
    const Lanes* x, const Trial* trial, Py_ssize_t first, Py_ssize_t k, Py_ssize_t count,
    bint singly, Vector[float]* best, Vector[float]* where,
) noexcept nogil:
    """With `singly`, by what a row adds to a cluster whose mean follows it (Hartigan)."""
    cdef Vector[float] sums[TRIAL_GROUP * TILE_VECTORS]
    cdef Vector[float] cost, lowest, number, weight, change, gap
    cdef Py_ssize_t a, v
    measure_tile(x, first, trial.centers + k * x.width, count, sums)
    for a in range(count):
        number = broadcast(<float>(k + a))
        for v in range(<Py_ssize_t>TILE_VECTORS):
            cost = sums[a * TILE_VECTORS + v]
            if singly:
                weight = broadcast(<float>trial.weights[k + a])
                change = load(<float*>x.weights + first + v * FLOAT_LANES)
                gap = load(<float*>trial.labels + first + v * FLOAT_LANES) - number
                change = if_less(gap * gap, broadcast(<float>1), weight - change, weight + change)
                cost = cost * weight / maximum(change, broadcast(<float>1e-9))
            lowest = minimum(cost, best[v])
            where[v], best[v] = if_fallen(lowest, best[v], number, where[v]), lowest


cdef inline void nearest_in_floats(
    const Lanes* x, const Trial* trial, Py_ssize_t first, bint singly, Vector[float]* best,
    Vector[float]* where,
) noexcept nogil:
    cdef Py_ssize_t v, k = 0
    for v in range(<Py_ssize_t>TILE_VECTORS):
        best[v], where[v] = broadcast(<float>INFINITY), broadcast(<float>0)
    while k + TRIAL_GROUP <= x.k:
        rank_group(x, trial, first, k, TRIAL_GROUP, singly, best, where)
        k += TRIAL_GROUP
    if x.k - k == 3:  # constant sizes, so that each is compiled on its own
        rank_group(x, trial, first, k, 3, singly, best, where)
    elif x.k - k == 2:
        rank_group(x, trial, first, k, 2, singly, best, where)
    elif x.k - k == 1:
        rank_group(x, trial, first, k, 1, singly, best, where)


cdef Py_ssize_t plain_pass(const Lanes* x, Trial* trial, Rounded* centers) noexcept nogil:
    """A rounded pass stands only if the inertia that it finds is still coarse."""
    cdef double least = COARSE * x.n * (x.d * (ROW_STEP ** 2 + CENTER_STEP ** 2) / 12.0 + 4)
    cdef Py_ssize_t moved = 0
    if x.k <= NAMES and trial.inertia > least and round_centers(x, trial.centers, centers):
        moved = trial_pass(x[0], trial, centers, False)
        if trial.inertia > least:
            return moved
    return moved + trial_pass(x[0], trial, NULL, False)


cdef inline Py_ssize_t trial_pass(
    Lanes x, Trial* given, const Rounded* rounded, bint singly
) noexcept nogil:
    """Move each row to its nearest centre, or `singly` where that pays; return how many moved."""
    cdef Trial local = given[0]  # which no store can alias
    cdef const Trial* trial = &local
    cdef Vector[float] best[TILE_VECTORS]
    cdef Vector[float] where[TILE_VECTORS]
    cdef Vector[float] before, inertia = broadcast(<float>0)
    cdef float found[BLOCK]
    cdef Py_ssize_t first, done, v, r, moved = 0
    cdef uint64_t changed = 0
    for first from 0 <= first < x.size by TILE:
        done = first & (BLOCK - 1)
        if rounded != NULL:
            nearest_rounded(&x, rounded, first, best, where)
        else:
            nearest_in_floats(&x, trial, first, singly, best, where)
        for v in range(<Py_ssize_t>TILE_VECTORS):
            r, before = v * FLOAT_LANES, load(trial.labels + first + v * FLOAT_LANES)
            changed |= unequal_bits(before, where[v]) << (done + r)
            store(<float*>found + done + r, where[v])
            if not singly:
                store(trial.squares + first + r, best[v])
                inertia = multiply_add(best[v], load(x.weights + first + r), inertia)
        while done == BLOCK - TILE and changed:  # the end of this loop is mispredicted
            r = lowest_bit(changed)
            changed &= changed - 1
            if singly:
                moved += move_if_gaining(x, given, first - done + r, <Py_ssize_t>found[r])
            else:
                move_row(&x, trial, first - done + r, <Py_ssize_t>found[r])
                moved += 1
    if not singly:
        given.inertia = total(inertia)
    return moved


cdef inline void move_row(
    const Lanes* x, const Trial* trial, Py_ssize_t i, Py_ssize_t to
) noexcept nogil:
    """Rows of no cluster have the number k."""
    cdef Py_ssize_t own = <Py_ssize_t>trial.labels[i]
    if own < x.k:
        add_to_cluster(x, trial, i, own, -x.weights[i])
    add_to_cluster(x, trial, i, to, x.weights[i])
    trial.labels[i] = to


cdef inline void add_to_cluster(
    const Lanes* x, const Trial* trial, Py_ssize_t i, Py_ssize_t k, float weight
) noexcept nogil:
    cdef float* sums = trial.sums + k * x.width
    cdef const float* row = x.rows + i * x.width
    cdef Py_ssize_t j
    store(sums, multiply_add(load(row), broadcast(weight), load(sums)))
    for j from FLOAT_LANES <= j < x.d by FLOAT_LANES:
        store(sums + j, multiply_add(load(row + j), broadcast(weight), load(sums + j)))
    trial.weights[k] += weight


cdef bint move_if_gaining(Lanes lanes, Trial* trial, Py_ssize_t i, Py_ssize_t to) noexcept nogil:
    cdef const Lanes* x = &lanes
    cdef Py_ssize_t own = <Py_ssize_t>trial.labels[i]
    cdef double w = x.weights[i], rest = trial.weights[own] - w
    cdef const float* row = x.rows + i * x.width
    if not (w > 0 and rest > 1e-4 * w):
        return False
    cdef double gain = gap_between(x, row, trial.centers + own * x.width)
    cdef double cost = gap_between(x, row, trial.centers + to * x.width)
    cost *= trial.weights[to] / (trial.weights[to] + w)
    if not 1.0001 * cost < gain * trial.weights[own] / rest:
        return False
    move_row(x, trial, i, to)
    move_center(x, trial, own)
    move_center(x, trial, to)
    return True


cdef inline float gap_between(const Lanes* x, const float* a, const float* b) noexcept nogil:
    cdef Vector[float] gap, squares = broadcast(<float>0)
    cdef Py_ssize_t j
    for j from 0 <= j < x.d by FLOAT_LANES:
        gap = load(<float*>a + j) - load(<float*>b + j)
        squares = multiply_add(gap, gap, squares)
    return total(squares)


cdef inline void move_center(
    const Lanes* x, Trial* trial, Py_ssize_t k, float* means=NULL, float step=1, float momentum=0
) noexcept nogil:
    """Go `step` times the way to the mean, which `means` keeps. An empty cluster's centre stays."""
    cdef Vector[float] mean, center
    cdef Py_ssize_t j
    if not trial.weights[k] > 1e-9:
        return
    cdef Vector[float] per_weight = broadcast(<float>(1 / trial.weights[k]))
    for j from k * x.width <= j < (k + 1) * x.width by FLOAT_LANES:
        mean = load(trial.sums + j) * per_weight
        center = multiply_add(mean - load(trial.centers + j), broadcast(<float>(step - 1)), mean)
        if means != NULL:
            center = multiply_add(mean - load(means + j), broadcast(momentum), center)
            store(means + j, mean)
        store(trial.centers + j, center)


cdef void improve(
    const Lanes* x, Trial* trial, Rounded* centers, float* means, Pace pace, double bar
) noexcept nogil:
    """Take the passes, unless no row gains by moving, or the `bar` is out of reach."""
    cdef double before
    cdef Py_ssize_t k, passes = pace.passes, moved = 1
    cdef bint overshoots
    cdef float step
    if trial.inertia == INFINITY:
        plain_pass(x, trial, centers)
    memcpy(means, trial.centers, x.k * x.width * sizeof(float))
    while passes > 0 and not trial.is_optimal:
        passes -= 1
        overshoots = passes > 0 and moved > x.k
        step = pace.relaxation if overshoots else 1
        for k in range(x.k):
            move_center(x, trial, k, means, step, pace.momentum * overshoots)
        before, moved = trial.inertia, plain_pass(x, trial, centers)
        if trial.inertia - passes * abs(before - trial.inertia) > bar:  # gains seldom grow
            return
        if not (moved or overshoots):
            moved = trial_pass(x[0], trial, NULL, True)
            trial.is_optimal = not moved
