# Random numbers that kernels can draw without the GIL, and tasks in any order: the i-th of a seed
# is a hash of the two (SplitMix64; Steele, Lea and Flood, 2014).
#
# Uses: core/memory

cdef inline uint64_t random_bits(uint64_t seed, uint64_t i) noexcept nogil:
    cdef uint64_t bits = seed + (i + 1) * 0x9E3779B97F4A7C15ULL
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL
    return bits ^ (bits >> 31)


cdef inline double uniform(uint64_t seed, uint64_t i) noexcept nogil:
    """At least zero, and below one."""
    return <int64_t>(random_bits(seed, i) >> 11) * 2.0 ** -53


@cython.final
@cython.no_gc
cdef class RandomGenerator:
    """A fit's source of randomness. Starting NumPy's would take a tenth of a small fit."""

    cdef uint64_t origin, used
    cdef object generator

    def __init__(self, seed):
        self.origin = random_bits(seed & 0xFFFFFFFFFFFFFFFF, seed >> 64 & 0xFFFFFFFFFFFFFFFF)

    cpdef uint64_t seed(self) noexcept:
        """The seed of an independent sequence."""
        self.used += 1
        return random_bits(self.origin, self.used)

    cpdef Py_ssize_t below(self, Py_ssize_t n) noexcept:
        return self.seed() % <uint64_t>n

    def random(self, Py_ssize_t count):
        """Uniform numbers, at least zero and below one."""
        values = empty(count)
        cdef double* out = <double*>address(values)
        cdef uint64_t seed = self.seed()
        cdef Py_ssize_t i
        for i in range(count):
            out[i] = uniform(seed, i)
        return values

    @property
    def numpy(self):
        """A generator, for any other distribution."""
        if self.generator is None:
            self.generator = np.random.default_rng(self.seed())
        return self.generator
