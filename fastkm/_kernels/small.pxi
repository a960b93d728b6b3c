# A whole pass in one call, for a table so small that a call for each step would take longer.

def start_small(Bounds bounds, Tally tally, Screen screen):
    """Label and sum all rows for the first time."""
    bounds.start(screen, 0, bounds.labels.n, tally)
    review_small(bounds.labels, tally)


def pass_small(Bounds bounds, Tally tally, before, centers, int precision):
    """Follow the centres from `before`; return how many rows moved."""
    cdef Plan plan = Plan.__new__(Plan)
    cdef Screen screen = Screen.__new__(Screen)
    cdef Py_ssize_t n = bounds.labels.n, k
    plan.load(before, centers, tally, 1)
    screen.load(tally.rows, plan.centers, precision, None)
    cdef Tile* t = new_tile(screen, &screen.s)
    with nogil:
        for k in range(tally.k):
            plan.survey_cluster(k)
        moved = bounds.scan_rows(t, plan, 0, n)
        bounds.labels.follow_rows(&tally.sums, 0, n, 0, tally.k, False)
    review_small(bounds.labels, tally)
    return moved


cdef review_small(Labels labels, Tally tally):
    while tally.review():
        labels.mark_worn(tally, 0, labels.n)
        labels.follow(tally, None, 0, labels.n, 0, tally.k)
