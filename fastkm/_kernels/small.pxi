# A whole pass in one call, for a table so small that a call for each step would take longer.

def start_small(Bounds bounds, Tally tally, Screen screen):
    """Label and sum all rows for the first time."""
    bounds.start(screen, 0, bounds.labels.n)
    sum_small(bounds.labels, tally)


def pass_small(Bounds bounds, Tally tally, before, centers, int precision):
    """Follow the centres from `before`; return how many rows moved."""
    cdef Plan plan = Plan.__new__(Plan)
    cdef Screen screen = Screen.__new__(Screen)
    plan.load(before, centers, tally)
    plan.survey(0, tally.k)
    screen.load(tally.rows, plan.centers, precision, None)
    moved = bounds.scan(screen, plan, 0, bounds.labels.n)[0]
    sum_small(bounds.labels, tally)
    return moved


cdef sum_small(Labels labels, Tally tally):
    labels.follow(tally, None, 0, labels.n, 0, tally.k)
    while tally.review():
        labels.mark_worn(tally, 0, labels.n)
        labels.follow(tally, None, 0, labels.n, 0, tally.k)
