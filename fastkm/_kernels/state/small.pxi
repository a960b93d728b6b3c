# A whole pass in one call, for a table so small that a call for each step would take longer.
#
# Uses: scan/packed, scan/tile, state/sums, state/drift, state/bounds

def pass_small(Bounds bounds, ClusterSums sums, before, centers, int precision):
    """Follow the centres from `before`; return how many rows moved."""
    cdef CenterDrift drift = CenterDrift.__new__(CenterDrift)
    cdef PackedCenters packed = PackedCenters.__new__(PackedCenters)
    cdef Py_ssize_t n = bounds.labels.n, k
    drift.load(before, centers, sums, 1)
    packed.load(sums.rows, drift.centers, precision, None)
    cdef Tile* t = new_tile(packed, &packed.s)
    with nogil:
        for k in range(sums.k):
            drift.survey_cluster(k)
        moved = bounds.scan_rows(t, drift, 0, n)
        bounds.labels.follow_rows(&sums.view, 0, n, 0, sums.k, False)
    return moved
