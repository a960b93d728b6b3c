# Splits the cells of a sweep's labels: sets of rows that have shared a cluster at every K so far.
#
# Uses: core/memory

cdef struct Cell:  # those that come of one cell form a tree, searched by the bits of a label
    int32_t label
    uint16_t branches[2]  # zero for none


def split_cells(cells, labels, Py_ssize_t count):
    """Renumber the uint16 `cells`, of which there were `count`, so that each has one label.

    Return the cells' labels, and for each new cell the one that it came from.
    """
    cdef Py_ssize_t n = len(cells), i, known = count
    own, parents = empty(n, cnp.NPY_INT32), empty(n, cnp.NPY_UINT16)
    cdef int32_t* out = <int32_t*>address(own)
    cdef uint16_t* parent = <uint16_t*>address(parents)
    cdef uint16_t* cell = <uint16_t*>address(cells)
    cdef const int32_t* label = <int32_t*>address(labels)
    cdef Arena arena = Arena()
    cdef Cell* tree = <Cell*>arena.take(n * sizeof(Cell))
    cdef uint16_t* branch
    cdef int32_t bits
    with nogil:
        memset(tree, 0, count * sizeof(Cell))
        for i in range(n):
            tree[cell[i]].label = label[i]  # any one row's, and the others leave the cell
        for i in range(n):
            branch, bits = cell + i, label[i]
            while tree[branch[0]].label != label[i]:
                branch, bits = tree[branch[0]].branches + (bits & 1), bits >> 1
                if not branch[0]:
                    tree[known].label = label[i]
                    tree[known].branches[0] = tree[known].branches[1] = 0
                    branch[0], parent[known], known = known, cell[i], known + 1
            cell[i] = branch[0]
        for i in range(known):
            out[i] = tree[i].label
    return own[:known], parents[count:known].copy()
