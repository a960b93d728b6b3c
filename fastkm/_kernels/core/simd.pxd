from libc.stdint cimport int32_t, uint8_t, uint16_t, uint64_t


cdef extern from "simd.hpp" nogil:
    enum:
        VECTOR_BYTES
        FENCE
        FLOAT_LANES
        DOUBLE_LANES
        TILE_VECTORS
        ROW_OFFSET
        CENTER_LEVELS
        BYTE_SPEED
        NARROW_SUMS

    cdef cppclass Vector[T]:
        Vector[T] operator+(Vector[T])
        Vector[T] operator-(Vector[T])
        Vector[T] operator*(Vector[T])
        Vector[T] operator/(Vector[T])

    # One declaration a type: Cython spells out template arguments, which bypasses overloads.
    Vector[float] load(const float*)
    void store(float*, Vector[float])
    Vector[float] broadcast(float)
    Vector[float] minimum(Vector[float], Vector[float])
    Vector[float] maximum(Vector[float], Vector[float])
    Vector[float] maximum_size(Vector[float], Vector[float])
    Vector[float] multiply_add(Vector[float], Vector[float], Vector[float])
    Vector[float] root(Vector[float])
    Vector[float] if_less(Vector[float], Vector[float], Vector[float], Vector[float])
    Vector[float] if_fallen(Vector[float], Vector[float], Vector[float], Vector[float])
    uint64_t less_bits(Vector[float], Vector[float])
    uint64_t unequal_bits(Vector[float], Vector[float])
    Vector[float] zip_low(Vector[float], Vector[float], bint)
    Vector[float] zip_high(Vector[float], Vector[float], bint)
    Vector[float] even_lanes(Vector[float], Vector[float])
    Vector[float] odd_lanes(Vector[float], Vector[float])
    float total(Vector[float])
    float largest(Vector[float])
    Vector[float] pair_totals(Vector[float])

    Vector[double] load(const double*)
    void store(double*, Vector[double])
    Vector[double] broadcast(double)
    Vector[double] minimum(Vector[double], Vector[double])
    Vector[double] maximum(Vector[double], Vector[double])
    Vector[double] multiply_add(Vector[double], Vector[double], Vector[double])
    Vector[double] root(Vector[double])
    Vector[double] if_less(Vector[double], Vector[double], Vector[double], Vector[double])
    Vector[double] if_fallen(Vector[double], Vector[double], Vector[double], Vector[double])
    uint64_t less_bits(Vector[double], Vector[double])
    Vector[double] zip_low(Vector[double], Vector[double], bint)
    Vector[double] zip_high(Vector[double], Vector[double], bint)
    double total(Vector[double])
    double largest(Vector[double])

    Vector[int32_t] load(const int32_t*)
    void store(int32_t*, Vector[int32_t])
    Vector[int32_t] broadcast(int32_t)
    Vector[int32_t] minimum(Vector[int32_t], Vector[int32_t])
    uint64_t unequal_bits(Vector[int32_t], Vector[int32_t])
    Vector[float] load_unsigned "load_floats" (const uint8_t*)
    Vector[float] load_signed "load_floats" (const signed char*)
    Vector[float] load_halves(const uint16_t*)
    Vector[float] load_bfloats(const uint16_t*)
    Vector[double] load_doubles(const float*)
    Vector[double] low_doubles(Vector[float])
    Vector[float] narrow(Vector[double], Vector[double])
    Vector[float] to_floats(Vector[int32_t])
    void store_low_bytes(uint8_t*, Vector[float])
    Vector[int32_t] dot_bytes(Vector[int32_t], Vector[int32_t], Vector[int32_t])
    Vector[int32_t] masked(Vector[int32_t], int32_t)
    Vector[int32_t] pair_shorts(Vector[float], Vector[float])
    Vector[int32_t] dot_shorts(Vector[int32_t], Vector[int32_t], Vector[int32_t])
    Vector[int32_t] add_narrow(Vector[int32_t], Vector[int32_t])

    void prefetch(const void*)
    int count_bits(uint64_t)
    int lowest_bit(uint64_t)
    void fence(const void*, size_t)
