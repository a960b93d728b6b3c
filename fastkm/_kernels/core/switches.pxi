# Shortcuts inside the kernels that a benchmark can switch off, to measure what they gain.

cdef bint use_comparisons = True
cdef bint use_horizons = True


def switch(bint comparisons=True, bint horizons=True):
    global use_comparisons, use_horizons
    use_comparisons, use_horizons = comparisons, horizons
