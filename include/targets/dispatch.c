/* Finds the instruction sets that this CPU runs. Compiled for the baseline, so it runs on any. */
#include "../kernels.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

extern const fp_kernels fp_scalar_kernels, fp_sse4_kernels, fp_avx2_kernels, fp_avx512_kernels, fp_neon_kernels;

const fp_kernels *fp_available_kernels(int position) {
    const fp_kernels *found[4] = {&fp_scalar_kernels};
#if defined(__x86_64__)
    unsigned a, b, c, d;
    const bool f16c = __get_cpuid(1, &a, &b, &c, &d) && (c & bit_F16C);
    if (__builtin_cpu_supports("sse4.2")) found[1] = &fp_sse4_kernels;
    if (found[1] && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && f16c)
        found[2] = &fp_avx2_kernels;
    if (found[2] && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq"))
        found[3] = &fp_avx512_kernels;
#elif defined(__aarch64__)
    found[1] = &fp_neon_kernels;
#endif
    return position < 4 ? found[position] : NULL;
}

const char *fp_kernels_name(const fp_kernels *kernels) { return kernels->name; }
int fp_vector_bytes(const fp_kernels *kernels) { return kernels->vector_bytes; }
