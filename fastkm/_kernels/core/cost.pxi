# Rough cycle counts. They size tasks and pick a precision, and never change a label.
#
# Uses: core/matrix

cdef enum:
    BYTES
    SINGLE
    DOUBLE

PRECISIONS = BYTES, SINGLE, DOUBLE
BYTE_SPEEDUP = BYTE_SPEED


cpdef double scoring_cost(int precision, double k, double d) noexcept nogil:
    """Fetch one row and score it against k centres."""
    cdef double width = 1.0 / max(<int>BYTE_SPEED, 1) if precision == BYTES else precision
    return 20 + d * width / 2 + k * (d * width + 6) / 32


cpdef double exact_cost(double d) noexcept nogil:
    """Fetch one row for an exact distance, or to add it to a sum."""
    return 25 + 0.6 * d


cpdef double trial_cost(double k, double d) noexcept nogil:
    """One row in a pass of a trial clustering."""
    return k * (d + 4) / 16 + 2


cdef inline double width_of(const Matrix* x) noexcept nogil:
    """Dense columns that would cost as much as a typical row."""
    return x.d << x.has_missing if x.starts == NULL else 4 * x.starts[x.n] // x.n + 1


cdef inline double exact_cycles(const Matrix* x) noexcept nogil:
    return exact_cost(width_of(x))
