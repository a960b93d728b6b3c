# distutils: language = c++
# cython: language_level = 3
"""Independent multiply-adds on registers: as fast as one core can do float32 arithmetic."""

from fastkm._kernels.core.simd cimport FLOAT_LANES, Vector, broadcast, multiply_add, total

cdef enum:
    CHAINS = 12  # enough to hide the latency, and few enough for 16 registers


def spin(int rounds, float factor=0.5):
    """Return the number of operations done, and a result that keeps them from being dropped."""
    cdef Vector[float] chains[CHAINS]
    cdef Vector[float] factors = broadcast(factor)
    cdef float result = 0
    cdef int _, j
    for j in range(CHAINS):
        chains[j] = broadcast(<float>j)
    for _ in range(rounds):
        for j in range(CHAINS):
            chains[j] = multiply_add(chains[j], factors, factors)
    for j in range(CHAINS):
        result += total(chains[j])
    return 2.0 * <int>FLOAT_LANES * <int>CHAINS * rounds, result
