# Rough cycle counts. They size tasks and pick a precision, and never change a label.
#
# Uses: core/matrix

cdef enum:
    BYTES
    SINGLE
    DOUBLE

cdef enum:
    FEWEST_BYTE_COLUMNS = 24  # below this, scaling the integer products costs what they save

PRECISIONS = BYTES, SINGLE, DOUBLE


cpdef double scoring_cost(int precision, double k, double d) noexcept nogil:
    """Fetch one row and score it against k centres."""
    cdef double width = 1.0 / max(<int>BYTE_SPEED, 1) if precision == BYTES else precision
    return 20 + d * width / 2 + k * (d * width + 6) / 32


cpdef bint suits_bytes(double d) noexcept nogil:
    return d >= FEWEST_BYTE_COLUMNS and BYTE_SPEED != 0


cpdef double saved_by_bytes(double k, double d, bint approximate) noexcept nogil:
    """On a row that is coded already. Close calls cost less where most may go either way."""
    if not suits_bytes(d):
        return -INFINITY
    return scoring_cost(SINGLE, k, d) - scoring_cost(BYTES, k, d) - (40 if approximate else 150)


cpdef double coding_cost(double d) noexcept nogil:
    """Turn one row into bytes."""
    return 40 + 0.8 * d


cdef inline int precision_once(Py_ssize_t n, Py_ssize_t k, Py_ssize_t d) noexcept nogil:
    """For one pass over a few rows. Centres cost half a cycle a column in any precision."""
    cdef double saved = n * (saved_by_bytes(k, d, False) - coding_cost(d))
    return BYTES if saved > k * (coding_cost(d) - d / 2.0) else SINGLE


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
