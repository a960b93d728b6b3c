// Processor features. Each is false where setup.py makes no build that needs it.
#pragma once

#if defined(__GNUC__) && defined(__x86_64__)
#include <cpuid.h>
#define HAS(feature) __builtin_cpu_supports(feature)
static bool has_avx_vnni() {  // older compilers have no name for it
    unsigned a, b, c, d;
    return __get_cpuid_count(7, 1, &a, &b, &c, &d) && a >> 4 & 1;
}
#else
#define HAS(feature) false
static bool has_avx_vnni() { return false; }
#endif
static bool has_avx2() { return HAS("avx2") && HAS("fma") && HAS("bmi2"); }
static bool has_avx512() {
    return HAS("avx512f") && HAS("avx512bw") && HAS("avx512dq") && HAS("avx512vl");
}
static bool has_avx512_vnni() { return HAS("avx512vnni"); }

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
static bool has_dotprod() { return getauxval(AT_HWCAP) & HWCAP_ASIMDDP; }
#else
static bool has_dotprod() { return false; }  // Apple's baseline has it already
#endif
