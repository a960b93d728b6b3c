// Processor features. Each is false where setup.py makes no build that needs it.
#pragma once
#include <cfenv>

#if defined(__GNUC__) && defined(__x86_64__)
#include <cpuid.h>  // not every compiler's runtime has __builtin_cpu_supports
static inline bool cpuid_bits(int leaf, int subleaf, int word, unsigned bits) {
    unsigned r[4];
    return __get_cpuid_count(leaf, subleaf, r, r + 1, r + 2, r + 3) && (r[word] & bits) == bits;
}
static inline bool system_saves(unsigned registers) {
    unsigned low = 0, high;
    if (cpuid_bits(1, 0, 2, 1u << 27)) __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return (low & registers) == registers;
}
#else
static inline bool cpuid_bits(int, int, int, unsigned) { return false; }
static inline bool system_saves(unsigned) { return false; }
#endif
static inline bool has_avx2() {  // with FMA, AVX and F16C; BMI, AVX2 and BMI2
    return system_saves(0x6) && cpuid_bits(1, 0, 2, 1u << 12 | 1u << 28 | 1u << 29) &&
           cpuid_bits(7, 0, 1, 1u << 3 | 1u << 5 | 1u << 8);
}
static inline bool has_avx512() {  // F, DQ, BW and VL
    return has_avx2() && system_saves(0xe6) && cpuid_bits(7, 0, 1, 3u << 16 | 3u << 30);
}
static inline bool has_avx_vnni() { return cpuid_bits(7, 1, 0, 1u << 4); }
static inline bool has_avx512_vnni() { return cpuid_bits(7, 0, 2, 1u << 11); }

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
static inline bool has_dotprod() { return getauxval(AT_HWCAP) & HWCAP_ASIMDDP; }
#else
static inline bool has_dotprod() { return false; }  // Apple's baseline has it already
#endif

// Libraries built with -ffast-math switch this on for the thread that loads them.
static inline bool flushes_denormals() {
    volatile float smallest = 0x1p-149f;
    return !(smallest > 0);
}

// Tells the processor that this thread only waits.
static inline void spin_hint() {
#if defined(__GNUC__) && defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__GNUC__) && defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}
