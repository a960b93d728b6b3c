# Trial clusterings of one small table, side by side: restarts, and swaps of one centre.
#
# Uses: core/memory, core/matrix, core/cost, core/rows, core/tasks, core/random, scan/tile,
# Uses: scan/gather, methods/lanes, methods/trial

cdef enum:  # a population's steps
    COPY_ROWS
    LAY_OUT
    IMPROVE

cdef enum:
    RESTART = -1  # as a trial's parent


@cython.final
cdef class Population(Divisible):
    cdef Lanes x
    cdef Trial* trials
    cdef Trial* earlier  # those of the round before, which any thread may copy
    cdef double usual_weight
    cdef float scale
    cdef atomic[double] longest  # squared norm
    cdef Py_ssize_t count, floats  # in a trial
    cdef Py_ssize_t* parents  # the rest are for the call in progress
    cdef uint64_t seed
    cdef Pace pace
    cdef double bar

    def __init__(self, Rows rows, Py_ssize_t k, Py_ssize_t count):
        self.allocate(rows, k, count)
        self.share(COPY_ROWS, self.x.size, self.x.size * exact_cost(self.x.d))
        self.choose_scale()
        self.share(LAY_OUT, self.x.size, self.x.size * (self.x.d + 4))

    cdef void choose_scale(self) noexcept nogil:
        """It leaves centres some room to overshoot."""
        self.scale = min(0.9 * LONGEST / sqrt(self.longest.load()), 1e36)

    cdef allocate(self, Rows rows, Py_ssize_t k, Py_ssize_t count):
        cdef Lanes* x = &self.x
        cdef Py_ssize_t i
        self.rows, self.count = rows, count
        x.n, x.d, x.k = rows.data.x.n, rows.data.x.d, k
        x.size, x.width = round_up(x.n, BLOCK), round_up(x.d, FLOAT_LANES)
        x.half = (x.d + 1) // 2
        x.tiles = <float*>self.take(x.size * (x.d + x.width + 2 + x.half) * sizeof(float))
        x.rows, x.weights = x.tiles + x.size * x.d, x.tiles + x.size * (x.d + x.width)
        x.norms, x.pairs = x.weights + x.size, <int32_t*>x.weights + 2 * x.size
        for i in range(0 if rows.data.weights == NULL else x.n):
            self.usual_weight += rows.data.weights[i]
        self.usual_weight = self.usual_weight / x.n or 1
        self.floats = 2 * (k + 1) * x.width + 2 * x.size + round_up(2 * (k + 1), PADDING)
        self.trials = <Trial*>self.take(2 * count * sizeof(Trial))
        self.earlier = self.trials + count
        self.parents = <Py_ssize_t*>self.take(count * sizeof(Py_ssize_t))
        cdef float* memory = <float*>self.take(2 * count * round_up(self.floats, PADDING) * 4)
        for i in range(2 * count):
            self.trials[i].centers, self.trials[i].sums = memory, memory + (k + 1) * x.width
            self.trials[i].labels = memory + 2 * (k + 1) * x.width
            self.trials[i].squares = self.trials[i].labels + x.size
            self.trials[i].weights = <double*>(self.trials[i].squares + x.size)
            memory += round_up(self.floats, PADDING)

    def plan(
        self, parents, uint64_t seed, Py_ssize_t passes, float relaxation, float momentum=0,
        double bar=INFINITY,
    ):
        """Say what `advance` will do: so many passes for trials that may reach `bar`.

        A trial first becomes a swap away from its parent, unless it is its own, or that is -1 and
        it starts afresh.
        """
        cdef Py_ssize_t i
        for i in range(self.count):
            self.parents[i] = parents[i]
        self.seed, self.pace = seed, Pace(passes, relaxation, momentum)
        self.bar = bar / self.usual_weight

    @property
    def inertias(self):
        cdef double unit = self.usual_weight / self.scale / self.scale
        return [self.trials[i].inertia * unit for i in range(self.count)]

    cdef double round_cycles(self) noexcept:
        return (self.pace.passes + 4) * self.count * self.x.n * trial_cost(self.x.k, self.x.d)

    def centers(self, Py_ssize_t trial):
        """In float64."""
        centers = empty_table(self.x.k, self.x.d)
        cdef double* out = <double*>address(centers)
        cdef const float* values = self.trials[trial].centers
        cdef const double* origin = self.rows.data.origin
        cdef double unit = 1.0 / <double>self.scale
        cdef Py_ssize_t k, j
        for k in range(self.x.k):
            for j in range(self.x.d):
                out[k * self.x.d + j] = origin[j] + values[k * self.x.width + j] * unit
        return centers

    def start_from(self, Py_ssize_t number, centers):
        cdef Matrix c = matrix_of(centers)
        cdef Trial* trial = self.trials + number
        cdef Py_ssize_t k, j
        self.clear(trial)
        for k in range(self.x.k):
            centre_row(&c, k, &self.rows.data, trial.centers + k * self.x.width)
        for j in range(self.x.k * self.x.width):
            trial.centers[j] *= self.scale

    def is_resolved(self, Py_ssize_t number, double share):
        """Whether a trial's inertia is over a `share` of the squares. Rounding adds some 1e-15."""
        cdef const Trial* trial = self.trials + number
        cdef const float* origin = trial.centers + self.x.k * self.x.width  # the spare centre
        cdef double spread = 1e-6 * self.x.n
        cdef Py_ssize_t k
        for k in range(self.x.k):
            square = gap_between(&self.x, trial.centers + k * self.x.width, origin)
            spread += trial.weights[k] * square
        return share * spread < trial.inertia < INFINITY

    cdef int work(
        self, int step, Scratch* scratch, Py_ssize_t start, Py_ssize_t stop
    ) except -1 nogil:
        if step == COPY_ROWS:
            self.copy_rows(start, stop)
        elif step == LAY_OUT:
            self.lay_out(start, stop)
        else:
            self.run_trials(scratch, start, stop)
        return 0

    cdef int run_trials(self, Scratch* scratch, Py_ssize_t start, Py_ssize_t stop) except -1 nogil:
        cdef Py_ssize_t i, size = self.x.k * self.x.width * sizeof(float)
        cdef float* means = <float*>borrow(scratch, size)
        cdef double bar = self.bar * self.scale * self.scale
        cdef Rounded centers
        centers.pairs = <int32_t*>borrow(scratch, size)
        for i in range(start, stop):
            self.propose(self.trials + i, self.parents[i], i)
            improve(&self.x, self.trials + i, &centers, means, self.pace, bar)
        return 0

    cdef void propose(self, Trial* trial, Py_ssize_t parent, Py_ssize_t i) noexcept nogil:
        if parent == RESTART:
            self.restart(trial, random_bits(self.seed, i))
            return
        cdef const Trial* source = self.earlier + parent
        memcpy(trial.centers, source.centers, self.floats * sizeof(float))
        trial.inertia, trial.is_optimal = source.inertia, source.is_optimal
        if parent != i:
            self.swap(trial, random_bits(self.seed, i))

    cdef int advance_alone(self, Scratch* scratch) except -1 nogil:
        if not self.scale:
            self.copy_rows(0, self.x.size)
            self.choose_scale()
            self.lay_out(0, self.x.size)
        self.trials, self.earlier = self.earlier, self.trials
        return self.run_trials(scratch, 0, self.count)

    cdef void copy_rows(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef const Data* data = &self.rows.data
        cdef const Lanes* x = &self.x
        cdef double square, most = 0, seen = self.longest.load()
        cdef double per_weight = 1 / self.usual_weight
        cdef Py_ssize_t i
        for i in range(start, stop):
            if i < x.n:
                square = centre_row(&data.x, i, data, x.rows + i * x.width)
                if not 1e-30 < square < INFINITY:
                    square = wide_square(x.rows + i * x.width, x.d)
                most = max(most, square)
            else:
                memset(x.rows + i * x.width, 0, x.width * sizeof(float))
            x.weights[i] = weight_of(data, i) * per_weight if i < x.n else 0
        while seen < most and not self.longest.compare_exchange_weak(seen, most):
            pass

    cdef void lay_out(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef Lanes x = self.x
        cdef Vector[float] block[FLOAT_LANES]
        cdef Py_ssize_t i, j, r
        for i from start <= i < stop by FLOAT_LANES:
            for j from 0 <= j < x.d by FLOAT_LANES:
                for r in range(<Py_ssize_t>FLOAT_LANES):
                    block[r] = load(x.rows + (i + r) * x.width + j) * broadcast(self.scale)
                    store(x.rows + (i + r) * x.width + j, block[r])
                store_columns(block, x.tiles + (i - i % TILE) * x.d + j * TILE + i % TILE, x.d - j)
            round_rows(&x, i)

    cdef void clear(self, Trial* trial) noexcept nogil:
        cdef Py_ssize_t i
        memset(trial.centers, 0, 2 * (self.x.k + 1) * self.x.width * sizeof(float))
        memset(trial.weights, 0, (self.x.k + 1) * sizeof(double))
        trial.inertia, trial.is_optimal = INFINITY, False
        for i in range(self.x.size):
            trial.labels[i], trial.squares[i] = self.x.k, 1e15

    cdef void restart(self, Trial* trial, uint64_t seed) noexcept nogil:
        """Plain k-means++."""
        cdef const Lanes* x = &self.x
        cdef Py_ssize_t k
        self.clear(trial)
        for k in range(x.k):
            self.place(trial, k, draw_far_row(x, trial, False, uniform(seed, k)), k + 1 < x.k)

    cdef void swap(self, Trial* trial, uint64_t seed) noexcept nogil:
        """Move a centre that is little missed onto a far row, and at times a second one."""
        cdef const Lanes* x = &self.x
        cdef Py_ssize_t turn, k, other, swaps = 1 + (uniform(seed, 0) < 0.25) + x.k // 12
        for turn in range(swaps):
            seed = random_bits(seed, 1)
            k = random_bits(seed, 2) % x.k
            for other in range(x.k // 4):
                other = random_bits(seed, 5 + other) % x.k
                k = other if merging_cost(x, trial, other) < merging_cost(x, trial, k) else k
            other = draw_far_row(x, trial, uniform(seed, 3) < 0.4, uniform(seed, 4))
            self.place(trial, k, other, turn + 1 < swaps)

    cdef void place(self, Trial* trial, Py_ssize_t k, Py_ssize_t row, bint more) noexcept nogil:
        """Put centre k on a row. If `more` will follow, lower the squares that they draw by."""
        cdef const Lanes* x = &self.x
        cdef Vector[float] sums[TILE_VECTORS]
        cdef float* squares
        cdef Py_ssize_t first, v
        memcpy(trial.centers + k * x.width, x.rows + row * x.width, x.width * sizeof(float))
        trial.inertia, trial.is_optimal = INFINITY, False
        for first from 0 <= first < x.n * more by TILE:
            measure_tile(x, first, trial.centers + k * x.width, 1, sums)
            for v in range(<Py_ssize_t>TILE_VECTORS):
                squares = trial.squares + first + v * FLOAT_LANES
                store(squares, minimum(sums[v], load(squares)))


@cython.final
cdef class Populations(Divisible):
    cdef vector[void*] each

    cdef int work(
        self, int step, Scratch* scratch, Py_ssize_t start, Py_ssize_t stop
    ) except -1 nogil:
        cdef Py_ssize_t i
        for i in range(start, stop):
            (<Population>self.each[i]).advance_alone(scratch)
        return 0


def populations(Rows rows, starts, Py_ssize_t k, Py_ssize_t count):
    """One for each table of a stack. They read their rows when they first advance."""
    cdef const Py_ssize_t* start = <Py_ssize_t*>address(starts)
    cdef Population population
    found = []
    for i in range(len(starts) - 1):
        population = Population.__new__(Population)
        population.allocate(rows.part(start[i], start[i + 1]), k, count)
        found.append(population)
    return found


def advance(list populations):
    """Carry out their plans. Threads share out the populations, or the trials of a single one."""
    cdef Population population = populations[0]
    cdef Populations job = Populations.__new__(Populations)
    cdef double cycles = 0
    if len(populations) == 1 and population.scale:
        population.trials, population.earlier = population.earlier, population.trials
        population.share(IMPROVE, population.count, population.round_cycles(), 1, 0, 1)
        return
    job.rows = population.rows
    for population in populations:
        job.each.push_back(<void*>population)
        cycles += population.round_cycles()
    job.share(0, len(populations), cycles, 1)


cdef double wide_square(const float* row, Py_ssize_t d) noexcept nogil:
    """A squared norm that float32 cannot hold."""
    cdef double square = 0
    cdef Py_ssize_t j
    for j in range(d):
        square += <double>row[j] * row[j]
    return min(square, 1e80) if square >= 0 else 0


cdef double merging_cost(const Lanes* x, const Trial* trial, Py_ssize_t k) noexcept nogil:
    """The least that joining cluster k to another would add to the inertia (Ward)."""
    cdef double least = INFINITY, share
    cdef Py_ssize_t other
    for other in range(x.k):
        if other != k:
            share = trial.weights[other] / (trial.weights[other] + trial.weights[k] + 1e-9)
            share *= gap_between(x, trial.centers + k * x.width, trial.centers + other * x.width)
            least = min(least, share)
    return least * trial.weights[k]


cdef inline Vector[float] odds_at(
    const Lanes* x, const Trial* trial, Py_ssize_t i, bint steeply
) noexcept nogil:
    cdef Vector[float] odds = load(<float*>trial.squares + i) * load(<float*>x.weights + i)
    return odds * load(<float*>trial.squares + i) if steeply else odds


cdef Py_ssize_t draw_far_row(
    const Lanes* x, const Trial* trial, bint steeply, double chance
) noexcept nogil:
    """By weight times D² or, to reach single outlying rows, `steeply` by its square."""
    cdef Vector[float] sums = broadcast(<float>0)
    cdef float odds[FLOAT_LANES]
    cdef Py_ssize_t i, lane = 0
    for i from 0 <= i < x.n by FLOAT_LANES:
        sums = sums + odds_at(x, trial, i, steeply)
    cdef double left = chance * total(sums)
    store(<float*>odds, sums)
    while lane < min(<Py_ssize_t>FLOAT_LANES, x.n) - 1 and left >= odds[lane]:
        left, lane = left - odds[lane], lane + 1
    for i from lane <= i < x.n by FLOAT_LANES:
        left -= x.weights[i] * trial.squares[i] * (trial.squares[i] if steeply else 1)
        if left < 0:
            return i
    return lane
