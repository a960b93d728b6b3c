# Cuts a step into tasks for the threads, by its cost in cycles. The one answer to "is this small?"
#
# Uses: core/memory, core/rows

cdef enum:
    SHORTEST_TASK = 12_000  # repays handing it to a worker that is awake
    LONGEST_TASK = 200_000_000  # bounds the wait for Ctrl-C
    WAKING = 200_000  # cycles of work that repay waking a worker
    TASK_OVERHEAD = 4000  # cycles: preparing a tile, and fetching its first rows
    TASKS_PER_THREAD = 64  # at most
    MOST_PARTS = 128  # of a sum over rows
    STACK_ROOM = 1 << 15  # bytes, which spare small tasks a call to malloc

cdef double unshared = 0  # cycles since workers were last woken; a race on it does no harm

cdef struct Call:
    void* owner
    int step


cdef inline Py_ssize_t part_size(Py_ssize_t n, double cycles) noexcept nogil:
    """Rows in each part of a sum. It follows from the work alone, so that threads add alike."""
    cdef double parts = max(min(cycles / (2 * SHORTEST_TASK), MOST_PARTS), cycles / LONGEST_TASK, 1)
    return round_up((n - 1) // <Py_ssize_t>parts + 1, BLOCK)


@cython.no_gc
cdef class Divisible(Arena):
    """Has steps that threads can share, each over a range of rows or of clusters."""

    cdef Rows rows

    cdef int work(
        self, int step, Scratch* scratch, Py_ssize_t start, Py_ssize_t stop
    ) except -1 nogil:
        """Do a step for a range. Subclasses say what their steps are."""
        with gil:
            raise NotImplementedError()

    cdef Py_ssize_t threads_for(self, double cycles, bint wakes=False) except -1:
        if cycles < 2 * SHORTEST_TASK:
            return 1
        cdef Py_ssize_t threads = self.rows.threads or self.rows.hire(wakes)
        if wakes:
            self.rows.threads = threads
        return <Py_ssize_t>min(cycles / SHORTEST_TASK, threads)

    cdef share(
        self, int step, Py_ssize_t n, double cycles, Py_ssize_t unit=BLOCK, double worst=0,
        double overhead=TASK_OVERHEAD,
    ):
        """Do a step for 0..n, in multiples of `unit`. It takes about `cycles`, and at most `worst`.

        Where the cuts fall depends on the threads, so a task must not add up floats.
        """
        global unshared
        cdef Call call = Call(<void*>self, step)
        cdef Split split = Split(n, n, 1, False, max(cycles, worst) > LONGEST_TASK)
        cdef double tasks = max(cycles, worst) / LONGEST_TASK + 1
        if max(cycles, worst) < SHORTEST_TASK // 2:  # nor is it worth releasing the GIL
            run_step(&call, 0, n)
            return
        if cycles >= 2 * SHORTEST_TASK:
            unshared += cycles
            split.wakes = unshared >= WAKING
            unshared *= not split.wakes
            split.threads = self.threads_for(cycles, split.wakes)
        if split.threads > 1:
            # Threads end about a task apart. This many makes that as long as their overheads.
            each = min(sqrt(cycles / split.threads / overhead), TASKS_PER_THREAD)
            tasks = max(tasks, split.threads * <Py_ssize_t>each)
        split.size = round_up((n - 1) // <Py_ssize_t>tasks + 1, unit)
        with nogil:
            if split.size >= n:
                run_step(&call, 0, n)
            else:
                run_tasks(run_step, &call, split)

    cdef over_rows(self, int step, double row_cycles, Py_ssize_t unit=BLOCK, double worst=0):
        cdef Py_ssize_t n = self.rows.data.x.n
        self.share(step, n, n * row_cycles, unit, n * worst)

    cdef over_clusters(self, Py_ssize_t k, int step=0, double times=1):
        """For steps that cost about a cycle for each coordinate, so many `times`."""
        self.share(step, k, times * k * (self.rows.data.x.d + 16), DOUBLE_LANES)


cdef int run_step(void* call, Py_ssize_t start, Py_ssize_t stop) except -1 nogil:
    cdef char stack[STACK_ROOM + LINE]
    cdef Scratch scratch = Scratch(NULL, <char*>round_up(<size_t>stack, LINE), STACK_ROOM)
    scratch.left *= not FENCE  # fences would outlast the call
    try:
        return (<Divisible>(<Call*>call).owner).work((<Call*>call).step, &scratch, start, stop)
    finally:
        release(&scratch)


cdef added_parts(const double* parts, Py_ssize_t count, Py_ssize_t width):
    """The sum of `count` vectors, in order."""
    sums = empty(width)
    cdef double* out = <double*>memcpy(address(sums), parts, width * sizeof(double))
    cdef Py_ssize_t p, j
    for p in range(1, count):
        for j in range(width):
            out[j] += parts[p * width + j]
    return sums
