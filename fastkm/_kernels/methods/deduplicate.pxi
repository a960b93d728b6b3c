# Finds identical rows, such as the pixels of one colour, by hashing their bytes.
#
# Uses: core/memory, core/matrix, core/rows

cdef uint64_t GOLDEN = 0x9E3779B97F4A7C15  # 2^64 over the golden ratio: spreads near values apart

cdef enum:
    KEY_WORDS = 4
    MOST_PROBES = 32  # then a row counts as new, so that rows which collide cannot take long

cdef struct Distinct:
    uint64_t key[KEY_WORDS]
    double weight
    Py_ssize_t row

WIDEST_DEDUPLICATED = 8 * KEY_WORDS  # of the widest row that `distinct` takes


def distinct(Rows rows, Py_ssize_t start, Py_ssize_t stop):
    """The first of each set of identical rows in a range, and the set's weight."""
    cdef const Matrix* x = &rows.data.x
    cdef Py_ssize_t size = x.d * x.itemsize, shift = 63, count = 0, i, w, probes
    while <uint64_t>1 << (64 - shift) < <uint64_t>(2 * (stop - start)):
        shift -= 1
    cdef Py_ssize_t step = 8 // x.itemsize
    cdef uint64_t mask = ~<uint64_t>0 >> shift, slot
    cdef Arena arena = Arena()
    cdef uint32_t* slots = <uint32_t*>arena.take((mask + 1) * sizeof(uint32_t))  # place + 1
    cdef Distinct* found = <Distinct*>arena.take((stop - start) * sizeof(Distinct))
    cdef uint64_t key[KEY_WORDS]
    cdef uint64_t used[KEY_WORDS]
    cdef char spare[VECTOR_BYTES]
    memset(key, 0, sizeof(key))
    memset(used, 0, sizeof(used))
    memset(used, -1, min(size, <Py_ssize_t>sizeof(used)))
    with nogil:
        memset(slots, 0, (mask + 1) * sizeof(uint32_t))
        for i in range(start, stop):
            slot = 0
            for w in range(<Py_ssize_t>KEY_WORDS):
                if used[w]:
                    memcpy(key + w, locate(x, i, w * step, spare), 8)
                key[w] &= used[w]
                slot = (slot ^ key[w] ^ key[w] >> 32) * GOLDEN
            slot, probes = slot >> shift, 0
            while slots[slot] and memcmp(found[slots[slot] - 1].key, key, sizeof(key)):
                slot, probes = (slot + 1) & mask, probes + 1
                if probes == MOST_PROBES:
                    slots[slot] = 0
            if not slots[slot]:
                memcpy(found[count].key, key, sizeof(key))
                found[count].weight, found[count].row = 0, i
                count += 1
                slots[slot] = count
            found[slots[slot] - 1].weight += weight_of(&rows.data, i)
    indices, weights = empty(count, cnp.NPY_INTP), empty(count)
    cdef Py_ssize_t* index = <Py_ssize_t*>address(indices)
    cdef double* weight = <double*>address(weights)
    with nogil:
        for i in range(count):
            index[i], weight[i] = found[i].row, found[i].weight
    return indices, weights
