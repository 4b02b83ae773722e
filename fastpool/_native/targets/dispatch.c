/* Finds the instruction sets that this CPU runs. Compiled for the baseline, so it runs on any. */
#include "kernels.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

extern const kernel_table scalar_kernels, sse4_kernels, avx2_kernels, avx512_kernels, neon_kernels;

static const kernel_table *found[5] = {&scalar_kernels};

/* Once, since a virtual machine takes microseconds to answer. */
static __attribute__((constructor)) void detect(void) {
#if defined(__x86_64__)
    unsigned a, b, c, d;
    __builtin_cpu_init();
    const bool f16c = __get_cpuid(1, &a, &b, &c, &d) && (c & bit_F16C);
    if (__builtin_cpu_supports("sse4.2") && __builtin_cpu_supports("popcnt")) found[1] = &sse4_kernels;
    const bool bmi = __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
    if (found[1] && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && f16c && bmi)
        found[2] = &avx2_kernels;
    if (found[2] && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq"))
        found[3] = &avx512_kernels;
#elif defined(__aarch64__)
    found[1] = &neon_kernels;
#endif
}

const kernel_table *available_kernels(int position) { return found[position]; }

const char *fp_isa_name(int position, int *vector_bytes) {
    return found[position] ? *vector_bytes = found[position]->vector_bytes, found[position]->name : NULL;
}
