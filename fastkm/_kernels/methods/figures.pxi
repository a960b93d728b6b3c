# Each cluster's range and moments in each column of a table, for summaries.
#
# Uses: core/memory

cdef struct Moments:  # of a cluster and a column, in the order that `statistics.figures` reads
    double stored  # values, missing ones too
    double missed  # weight
    double known  # weight
    double least, most
    double anchor  # a finite value of its own: sums about it keep their digits
    double sum, square


def add_to_cells(cells, places, values, weights):
    """Add each value to the cell at its place. NaN is missing. Ranges start as NaN."""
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
            cell.stored += 1
            if value[i] != value[i]:
                cell.missed += weight[i]
                continue
            if cell.known == 0:  # a row without weight may lie anywhere
                cell.anchor = value[i] if abs(value[i]) < INFINITY else 0
            cell.least = cell.least if cell.least < value[i] else value[i]
            cell.most = cell.most if cell.most > value[i] else value[i]
            gap = value[i] - cell.anchor
            cell.known += weight[i]
            cell.sum += weight[i] * gap
            cell.square += weight[i] * gap * gap
