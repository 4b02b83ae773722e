/* The vector layer of the instruction set that the includer names as ISA. */
#pragma once

#ifndef ISA
#define ISA scalar
#endif
#define QUOTED(text) #text
#define EXPANDED(text) QUOTED(text)
#include EXPANDED(ISA.h)
#define PREFIXED(isa, name) isa##_##name
#define EXPANDED_PREFIX(isa, name) PREFIXED(isa, name)
#define OF_ISA(name) EXPANDED_PREFIX(ISA, name)

/* Whether the CPU has vectors of 64 bytes, whichever this layer has. Hints take that as the sign of a recent x86. */
INLINE bool has_wide_vectors(void) {
#ifdef __x86_64__
    return __builtin_cpu_supports("avx512f");
#else
    return false;
#endif
}

#ifdef SOFT_F16 /* float16 conversions out of the other operations */
INLINE vec v_load_f16_as_f32(const char *p) {
    const vec bits = v_load_widened(FP_U16, 4, p);
    const vec magnitude = v_and(bits, v_splat(FP_U32, 0x7fff));
    const vec rebias = v_splat(FP_U32, (127 - 15) << 23), smallest_normal = v_splat(FP_U32, (127 - 14) << 23);
    const vec shifted = v_shift_left(FP_U32, magnitude, 13);
    const vec normal = v_add(FP_U32, shifted, rebias);
    const vec subnormal = v_sub(FP_F32, v_add(FP_U32, shifted, smallest_normal), smallest_normal);
    vec v = v_select(FP_I32, v_greater(FP_I32, magnitude, v_splat(FP_I32, 0x3ff)), normal, subnormal);
    v = v_select(FP_I32, v_greater(FP_I32, magnitude, v_splat(FP_I32, 0x7bff)), v_add(FP_U32, normal, rebias), v);
    return v_or(v, v_shift_left(FP_U32, v_xor(bits, magnitude), 16));
}

INLINE void v_store_f32_as_f16(char *p, vec v) {
    const vec magnitude = v_and(v, v_splat(FP_U32, 0x7fffffff));
    const vec odd = v_and(v_shift_right(FP_U32, magnitude, 13), v_splat(FP_U32, 1));
    const vec rounded = v_add(FP_U32, v_add(FP_U32, magnitude, odd), v_splat(FP_U32, 0xfff - ((127u - 15) << 23)));
    const vec normal = v_min(FP_U32, v_shift_right(FP_U32, rounded, 13), v_splat(FP_U32, 0x7c00));
    /* Beside one half, a float32's last place is float16's smallest step, so the addition rounds. */
    const vec half = v_splat(FP_U32, 126 << 23);
    const vec subnormal = v_sub(FP_U32, v_add(FP_F32, magnitude, half), half);
    vec bits = v_select(FP_I32, v_greater(FP_I32, v_splat(FP_I32, (127 - 14) << 23), magnitude), subnormal, normal);
    bits = v_select(FP_I32, v_either_nan(FP_F32, v, v), v_splat(FP_U32, 0x7e00), bits);
    bits = v_or(bits, v_shift_right(FP_U32, v_xor(v, magnitude), 16));
    v_store_low(p, v_in_order(v_evens(FP_U16, bits, bits)), VECTOR_BYTES / 2);
}
#endif
