# The range of floats: rounding outward, and refusing what does not fit.

# Bounds are float32 distances, rounded outward by far more than any rounding on their way.
cdef float ROUND_UP = 1 + 2.0 ** -20
cdef float ROUND_DOWN = 1 - 2.0 ** -20
cdef float SMALLEST_BOUND = 1e-37
cdef float LARGEST_BOUND = 1e37

# Squared norms of centres up to which no product with a row of finite norm overflows.
cdef double LARGEST_SINGLE = 1e30
cdef double LARGEST_DOUBLE = 1e290


class NotFinite(ValueError):
    """A row's distance to its nearest centre is NaN or overflows."""


cdef inline float above(double square) noexcept nogil:
    return <float>sqrt(square) * ROUND_UP + SMALLEST_BOUND


cdef inline float below(double square) noexcept nogil:
    return <float>min(sqrt(square), LARGEST_BOUND) * ROUND_DOWN if square > 0 else 0


cdef inline int require_finite(bint finite) except -1 nogil:
    if not finite:
        with gil:
            raise NotFinite()
    return 0


cdef inline int require_single(double distance) except -1 nogil:
    if distance > FLT_MAX:
        with gil:
            raise ValueError(
                f"A distance of {distance:.3g} is too large for float32: convert X to float64."
            )
    return 0
