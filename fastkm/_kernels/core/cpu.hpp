// Processor features. Each is false where setup.py makes no build that needs it.
#pragma once
#include <cfenv>

#if defined(__GNUC__) && defined(__x86_64__)
#include <cpuid.h>
#define HAS(feature) __builtin_cpu_supports(feature)
static inline bool cpuid_bit(int leaf, int subleaf, int word, int bit) {  // where older compilers lack a name
    unsigned r[4];
    return __get_cpuid_count(leaf, subleaf, r, r + 1, r + 2, r + 3) && r[word] >> bit & 1;
}
#else
#define HAS(feature) false
static inline bool cpuid_bit(int, int, int, int) { return false; }
#endif
static inline bool has_f16c() { return cpuid_bit(1, 0, 2, 29); }
static inline bool has_avx_vnni() { return cpuid_bit(7, 1, 0, 4); }
static inline bool has_avx2() { return HAS("avx2") && HAS("fma") && HAS("bmi") && HAS("bmi2") && has_f16c(); }
static inline bool has_avx512() {
    return has_avx2() && HAS("avx512f") && HAS("avx512bw") && HAS("avx512dq") && HAS("avx512vl");
}
static inline bool has_avx512_vnni() { return HAS("avx512vnni"); }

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
