// A vector type and its primitives: the only code that differs between instruction sets.
#pragma once
#include <cmath>
#include <cstdint>
#include <cstring>

#define OP static inline __attribute__((always_inline))
#ifndef __SANITIZE_ADDRESS__
// Kernels pass tile shapes as constant arguments, which only inlining turns into registers.
#undef CYTHON_INLINE
#define CYTHON_INLINE inline __attribute__((always_inline))
#endif
#if defined(__AVX512F__)
#define X86(name) _mm512_##name
#define X86_BYTES 64
#elif defined(__AVX2__)
#define X86(name) _mm256_##name
#define X86_BYTES 32
#elif defined(__SSE2__)
#define X86(name) _mm_##name
#define X86_BYTES 16
#elif defined(__aarch64__)
#define NEON
#include <arm_neon.h>
#endif
#ifdef X86
#pragma GCC diagnostic push  // GCC 12 warns about its own intrinsics, hundreds of times
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop
#else
#define X86_BYTES 0
#endif

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

namespace {  // Builds must not share symbols.

enum {
    VECTOR_BYTES = X86_BYTES ? X86_BYTES : 16,
    FLOAT_LANES = VECTOR_BYTES / 4,
    DOUBLE_LANES = VECTOR_BYTES / 8,
#if X86_BYTES == 64 || defined(NEON)
    TILE_VECTORS = 4,  // 32 registers
#else
    TILE_VECTORS = 2,
#endif
};

template <class T> struct Vector {
    enum { lanes = VECTOR_BYTES / sizeof(T) };
    typedef T Raw __attribute__((vector_size(VECTOR_BYTES)));
    Raw v;
};
typedef Vector<float> Floats;
typedef Vector<double> Doubles;
typedef Vector<int32_t> Ints;

#define GENERIC template <class T> OP
#define EACH(V, lane) V r; for (int i = 0; i < V::lanes; i++) r.v[i] = (lane); return r

GENERIC Vector<T> load(const T* p) { Vector<T> r; std::memcpy(&r.v, p, sizeof r); return r; }
GENERIC void store(T* p, Vector<T> a) { std::memcpy(p, &a.v, sizeof a); }
GENERIC Vector<T> broadcast(T x) { Vector<T> zero = {}; return {x - zero.v}; }
GENERIC Vector<T> operator+(Vector<T> a, Vector<T> b) { return {a.v + b.v}; }
GENERIC Vector<T> operator-(Vector<T> a, Vector<T> b) { return {a.v - b.v}; }
GENERIC Vector<T> operator*(Vector<T> a, Vector<T> b) { return {a.v * b.v}; }
GENERIC Vector<T> operator/(Vector<T> a, Vector<T> b) { return {a.v / b.v}; }
OP Ints masked(Ints a, int32_t bits) { return {a.v & bits}; }
GENERIC Vector<T> if_less(Vector<T> a, Vector<T> b, Vector<T> yes, Vector<T> no) {
    return {a.v < b.v ? yes.v : no.v};
}

// Portable forms. The overloads below take their place where there is an instruction.
GENERIC Vector<T> minimum(Vector<T> a, Vector<T> b) { return if_less(a, b, a, b); }
GENERIC Vector<T> maximum(Vector<T> a, Vector<T> b) { return if_less(b, a, a, b); }
// For a running minimum's place: `later` where it fell. Places ascend, and are not negative.
GENERIC Vector<T> if_fallen(Vector<T> now, Vector<T> before, Vector<T> later, Vector<T> earlier) {
    return if_less(now, before, later, earlier);
}
GENERIC Vector<T> maximum_size(Vector<T> most, Vector<T> a) { return maximum(most, maximum(a, Vector<T>{-a.v})); }  // with |a|
GENERIC Vector<T> multiply_add(Vector<T> a, Vector<T> b, Vector<T> c) { return a * b + c; }
GENERIC Vector<T> root(Vector<T> a) { EACH(Vector<T>, std::sqrt(a.v[i])); }
GENERIC uint64_t less_bits(Vector<T> a, Vector<T> b) {
    uint64_t bits = 0;
    for (int i = 0; i < a.lanes; i++) bits |= uint64_t(a.v[i] < b.v[i]) << i;
    return bits;
}
GENERIC Floats load_floats(const T* p) { EACH(Floats, p[i]); }
GENERIC Doubles load_doubles(const T* p) { EACH(Doubles, p[i]); }
GENERIC Floats to_floats(Vector<T> a) { EACH(Floats, float(a.v[i])); }
GENERIC Doubles low_doubles(Vector<T> a) { EACH(Doubles, a.v[i]); }
GENERIC Floats narrow(Vector<T> a, Vector<T> b) {
    EACH(Floats, float(i < a.lanes ? a.v[i] : b.v[i - a.lanes]));
}
GENERIC Floats load_halves(const T* p) {  // with no denormal float, which a processor may flush
    Ints bits, sign, small;
    for (int i = 0; i < bits.lanes; i++) {
        uint32_t size = small.v[i] = p[i] & 0x7fffu;
        bits.v[i] = int32_t((size << 13) + ((size >= 0x7c00u ? 224u : 112u) << 23));
        sign.v[i] = 1 - (p[i] >> 15) * 2;
    }
    Floats size = to_floats(small), normal = load((const float*)&bits);
    return to_floats(sign) * if_less(size, broadcast(1024.f), size * broadcast(0x1p-24f), normal);
}
OP Floats load_bfloats(const uint16_t* p) {
    Ints bits;
    for (int i = 0; i < bits.lanes; i++) bits.v[i] = int32_t(uint32_t(p[i]) << 16);
    return load((const float*)&bits);
}
GENERIC void store_low_bytes(uint8_t* p, Vector<T> a) {
    Ints bits = load((const int32_t*)&a);
    for (int i = 0; i < bits.lanes; i++) p[i] = uint8_t(bits.v[i]);
}

#define OVERLOAD_BINARY(V, name, call) OP V name(V a, V b) { return {call(a.v, b.v)}; }
#ifdef X86
#define OVERLOADS(V, s) \
    OVERLOAD_BINARY(V, minimum, X86(min_##s)) \
    OVERLOAD_BINARY(V, maximum, X86(max_##s)) \
    OP V root(V a) { return {X86(sqrt_##s)(a.v)}; } \
    OP uint64_t less_bits(V a, V b) { return LESS(s, a.v, b.v); } \
    OP V multiply_add(V a, V b, V c) { return {FMA(s, a.v, b.v, c.v)}; }
#if X86_BYTES == 64
#define LESS(s, a, b) _mm512_cmp_##s##_mask(a, b, _CMP_LT_OQ)
#define HALF(name) _mm256_##name
typedef __m512i Bits;
typedef __m256i HalfBits;
#elif X86_BYTES == 32
#define LESS(s, a, b) _mm256_movemask_##s(_mm256_cmp_##s(a, b, _CMP_LT_OQ))
#define HALF(name) _mm_##name
typedef __m256i Bits;
typedef __m128i HalfBits;
#else
#define LESS(s, a, b) _mm_movemask_##s(_mm_cmplt_##s(a, b))
#define FMA(s, a, b, c) a * b + c
typedef __m128i Bits;
#endif
#if X86_BYTES > 16
#define FMA(s, a, b, c) X86(fmadd_##s)(a, b, c)
template <class R> OP R first(const void* p, int size) { R r = {}; std::memcpy(&r, p, size); return r; }
OP __m128i lane_bytes(const void* p) {
    return X86_BYTES == 64 ? _mm_loadu_si128((const __m128i*)p) : _mm_loadl_epi64((const __m128i*)p);
}
OP Floats load_floats(const uint8_t* p) { return {X86(cvtepi32_ps)(X86(cvtepu8_epi32)(lane_bytes(p)))}; }
OP Floats load_floats(const int8_t* p) { return {X86(cvtepi32_ps)(X86(cvtepi8_epi32)(lane_bytes(p)))}; }
OP Floats load_halves(const uint16_t* p) { return {X86(cvtph_ps)(first<HalfBits>(p, sizeof(HalfBits)))}; }
OP Doubles load_doubles(const float* p) { return {X86(cvtps_pd)(HALF(loadu_ps)(p))}; }
OP Doubles low_doubles(Floats a) { return load_doubles((const float*)&a); }
OP Floats maximum_size(Floats most, Floats a) {  // on the ports that floats leave free
    return {(Floats::Raw)X86(max_epi32)((Bits)most.v, (Bits)((Ints::Raw)a.v & 0x7fffffff))};
}
OP Ints minimum(Ints a, Ints b) { return {(Ints::Raw)X86(min_epi32)((Bits)a.v, (Bits)b.v)}; }
OP Floats to_floats(Ints a) { return {X86(cvtepi32_ps)((Bits)a.v)}; }
#endif
#if X86_BYTES == 64
OP Floats narrow(Doubles a, Doubles b) {
    return {_mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(a.v)), _mm512_cvtpd_ps(b.v), 1)};
}
OP void store_low_bytes(uint8_t* p, Floats a) { _mm_storeu_si128((__m128i*)p, _mm512_cvtepi32_epi8((Bits)a.v)); }
#elif X86_BYTES == 32
OP Floats if_fallen(Floats now, Floats before, Floats later, Floats earlier) {  // on the ports that floats leave free
    Bits fallen = _mm256_andnot_si256(_mm256_cmpeq_epi32((Bits)now.v, (Bits)before.v), (Bits)later.v);
    return {(Floats::Raw)_mm256_max_epi32(fallen, (Bits)earlier.v)};
}
OP Floats narrow(Doubles a, Doubles b) { return {_mm256_set_m128(_mm256_cvtpd_ps(b.v), _mm256_cvtpd_ps(a.v))}; }
OP void store_low_bytes(uint8_t* p, Floats a) {
    Bits low = _mm256_shuffle_epi8((Bits)a.v, _mm256_set1_epi32(0x0c080400));
    _mm_storel_epi64((__m128i*)p, _mm_unpacklo_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1)));
}
#endif
OVERLOADS(Floats, ps)
OVERLOADS(Doubles, pd)
#elif defined(NEON)
#define OVERLOADS(V, s) \
    OVERLOAD_BINARY(V, minimum, vminq_##s) \
    OVERLOAD_BINARY(V, maximum, vmaxq_##s) \
    OP V root(V a) { return {vsqrtq_##s(a.v)}; } \
    OP V multiply_add(V a, V b, V c) { return {vfmaq_##s(c.v, a.v, b.v)}; }
OVERLOADS(Floats, f32)
OVERLOADS(Doubles, f64)
OP uint64_t less_bits(Floats a, Floats b) { return vaddvq_u32(vcltq_f32(a.v, b.v) & uint32x4_t{1, 2, 4, 8}); }
#endif

// For labels, as integers or as floats.
GENERIC uint64_t unequal_bits(Vector<T> a, Vector<T> b) {
#if X86_BYTES == 64
    return _mm512_cmpneq_epi32_mask((Bits)a.v, (Bits)b.v);
#elif defined(X86)
    return X86(movemask_ps)((Floats::Raw)((Ints::Raw)a.v == (Ints::Raw)b.v)) ^ ((1 << a.lanes) - 1);
#else
    return less_bits(to_floats(Ints{a.v != b.v}), broadcast(0.f));
#endif
}

// dot_bytes adds the four byte products within each lane to `sum`. Row bytes are offset by
// ROW_OFFSET, centre bytes lie within +-CENTER_LEVELS, and a product costs 1/BYTE_SPEED of a float's.
// With NARROW_SUMS a lane holds two sums of 16 bits, for two products each, until add_narrow.
#if X86_BYTES > 16 && (defined(__AVX512VNNI__) || defined(__AVXVNNI__))
enum { ROW_OFFSET = 128, CENTER_LEVELS = 127, BYTE_SPEED = 4 };
#if X86_BYTES == 64  // with the intrinsics, GCC copies each accumulator out and back
#define VNNI(name, sum, a, b) asm(name " %2, %1, %0" : "+v"(sum.v) : "v"(a.v), "v"(b.v))
#else
#define VNNI(name, sum, a, b) asm("%{vex%} " name " %2, %1, %0" : "+x"(sum.v) : "x"(a.v), "x"(b.v))
#endif
OP Ints dot_bytes(Ints sum, Ints row, Ints center) {
    VNNI("vpdpbusd", sum, row, center);
    return sum;
}
#elif X86_BYTES > 16
enum { ROW_OFFSET = 128, CENTER_LEVELS = 63, BYTE_SPEED = 3 };  // maddubs saturates at 16 bits
#define NARROW_SUMS 1
OP Ints dot_bytes(Ints sum, Ints row, Ints center) {
    Ints::Raw pairs;  // one statement, or GCC multiplies far ahead and runs out of registers
    asm("vpmaddubsw %3, %2, %1; vpaddw %1, %0, %0" : "+v"(sum.v), "=&v"(pairs) : "v"(row.v), "v"(center.v));
    return sum;
}
OP Ints add_narrow(Ints sum, Ints halves) {
    return {sum.v + (Ints::Raw)X86(madd_epi16)((Bits)halves.v, X86(set1_epi16)(1))};
}
#elif defined(NEON) && defined(__ARM_FEATURE_DOTPROD)
enum { ROW_OFFSET = 0, CENTER_LEVELS = 127, BYTE_SPEED = 4 };
OP Ints dot_bytes(Ints sum, Ints row, Ints center) {
    return {vdotq_s32(sum.v, (int8x16_t)row.v, (int8x16_t)center.v)};
}
#else
enum { ROW_OFFSET = 0, CENTER_LEVELS = 127, BYTE_SPEED = 0 };  // slower than floats: not chosen
OP Ints dot_bytes(Ints sum, Ints row, Ints center) {
    for (int i = 0; i < VECTOR_BYTES; i++) sum.v[i / 4] += ((int8_t*)&row)[i] * ((int8_t*)&center)[i];
    return sum;
}
#endif
#ifndef NARROW_SUMS
#define NARROW_SUMS 0
OP Ints add_narrow(Ints, Ints whole) { return whole; }
#endif

// The low 16 bits of each lane of a and of b, side by side.
OP Ints pair_shorts(Floats a, Floats b) {
    typedef Vector<uint32_t>::Raw Words;
    return {(Ints::Raw)(((Words)a.v & 0xffff) | (Words)b.v << 16)};
}
// Adds the two products of such pairs within each lane to `sum`.
OP Ints dot_shorts(Ints sum, Ints a, Ints b) {
#ifdef VNNI
    VNNI("vpdpwssd", sum, a, b);
#elif defined(X86)
    sum.v += (Ints::Raw)X86(madd_epi16)((Bits)a.v, (Bits)b.v);
#elif defined(NEON)
    int16x8_t x = (int16x8_t)a.v, y = (int16x8_t)b.v;
    sum.v += vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y));
#else
    for (int i = 0; i < VECTOR_BYTES / 2; i++) sum.v[i / 2] += ((int16_t*)&a)[i] * ((int16_t*)&b)[i];
#endif
    return sum;
}

// Lane i is number place(i) of a and b together. `place` must be known to the compiler.
template <class T, class F> OP Vector<T> shuffle(Vector<T> a, Vector<T> b, F place) {
#ifndef __clang__
    decltype(a.v < b.v) order = {};
    for (int i = 0; i < a.lanes; i++) order[i] = place(i);
    return {__builtin_shuffle(a.v, b.v, order)};
#else
    EACH(Vector<T>, (place(i) < a.lanes ? a : b).v[place(i) % a.lanes]);
#endif
}
// Alternates the lanes of a and b, from their lower (half = 0) or upper halves.
template <int half, class T> OP Vector<T> zip(Vector<T> a, Vector<T> b) {
    return shuffle(a, b, [](int i) { return (half * Vector<T>::lanes + i) / 2 + i % 2 * Vector<T>::lanes; });
}
// The even lanes of a and then of b, or the odd ones.
OP Floats even_lanes(Floats a, Floats b) { return shuffle(a, b, [](int i) { return 2 * i; }); }
OP Floats odd_lanes(Floats a, Floats b) { return shuffle(a, b, [](int i) { return 2 * i + 1; }); }
// A step of a transposition. AVX2 zips only within halves, so its first step exchanges those.
GENERIC Vector<T> zip_low(Vector<T> a, Vector<T> b, bool) { return zip<0>(a, b); }
GENERIC Vector<T> zip_high(Vector<T> a, Vector<T> b, bool) { return zip<1>(a, b); }
#if X86_BYTES == 32
#define ZIP(V, s, name, within, halves) OP V name(V a, V b, bool is_first) { \
    return {is_first ? _mm256_permute2f128_##s(a.v, b.v, halves) : _mm256_##within##_##s(a.v, b.v)}; }
#define ZIPS(V, s) ZIP(V, s, zip_low, unpacklo, 0x20) ZIP(V, s, zip_high, unpackhi, 0x31)
ZIPS(Floats, ps)
ZIPS(Doubles, pd)
#endif

// Reductions fold the upper half onto the lower, so that vectors of any width add in one order.
template <class T, int n> struct Part { typedef T Raw __attribute__((vector_size(n * sizeof(T)))); };
template <class T, int n, class F> OP T fold(typename Part<T, n>::Raw a, F f) {
    if constexpr (n == 2) {
        return f(a[0], a[1]);
    } else {
        union { decltype(a) whole; typename Part<T, n / 2>::Raw half[2]; } u = {a};
        return fold<T, n / 2>(f(u.half[0], u.half[1]), f);
    }
}
GENERIC T total(Vector<T> a) { return fold<T, Vector<T>::lanes>(a.v, [](auto x, auto y) { return x + y; }); }
GENERIC T largest(Vector<T> a) { return fold<T, Vector<T>::lanes>(a.v, [](auto x, auto y) { return x < y ? y : x; }); }
// In each lane, the total of the even pairs of lanes if it is in one, and otherwise of the odd.
template <int span = 1> OP Floats pair_totals(Floats a) {
    a = a + shuffle(a, a, [](int i) { return i ^ span; });
    if constexpr (FLOAT_LANES > 4 && 2 * span < FLOAT_LANES) return pair_totals<span == 1 ? 4 : 2 * span>(a);
    return a;
}

OP void prefetch(const void* p) { __builtin_prefetch(p, 0, 2); }
OP int count_bits(uint64_t bits) { return __builtin_popcountll(bits); }
OP int lowest_bit(uint64_t bits) { return __builtin_ctzll(bits); }

// AddressSanitizer sees only the ends of what malloc returns, unless buffers are fenced off.
#ifdef __SANITIZE_ADDRESS__
enum { FENCE = 64 };
OP void fence(const void* p, size_t size) { __asan_poison_memory_region(p, size); }
#else
enum { FENCE = 0 };
OP void fence(const void*, size_t) {}
#endif

}  // namespace
