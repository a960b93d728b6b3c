# Each cluster's range and moments in each column of a table, for summaries.
#
# Uses: core/memory

cdef struct Moments:  # of a cluster in a column, in the order that `statistics.figures` reads
    double least, most, anchor
    double stored  # values, missing ones too
    double missed, known  # weights
    double sum, square  # about the anchor


def widen_ranges(cells, places, values):
    """Take each value into the range of the cell at its place. NaN is missing."""
    cdef Moments* table = <Moments*>address(cells)
    cdef const Py_ssize_t* place = <Py_ssize_t*>address(places)
    cdef const double* value = <double*>address(values)
    cdef Py_ssize_t i, count = len(values)
    cdef Moments* cell
    with nogil:
        for i in range(count):
            if value[i] == value[i]:
                cell = table + place[i]
                cell.least = cell.least if cell.least < value[i] else value[i]
                cell.most = cell.most if cell.most > value[i] else value[i]


def add_moments(cells, places, values, weights):
    """Add each value to the sums of the cell at its place."""
    cdef Moments* table = <Moments*>address(cells)
    cdef const Py_ssize_t* place = <Py_ssize_t*>address(places)
    cdef const double* value = <double*>address(values)
    cdef const double* weight = <double*>address(weights)
    cdef Py_ssize_t i, count = len(values)
    cdef Moments* cell
    cdef double gap
    with nogil:
        for i in range(count):
            cell = table + place[i]
            gap = value[i] - cell.anchor
            cell.stored += 1
            if gap != gap:
                cell.missed += weight[i]
            else:
                cell.known += weight[i]
                cell.sum += weight[i] * gap
                cell.square += weight[i] * (gap * gap)
