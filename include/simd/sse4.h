/* The vector layer for SSE4.2. scalar.h documents the operations. */
#pragma once

#include "x86.h"

#define SOFT_F16

INLINE void v_store_low(void *p, vec v, int bytes) { store_up_to_16(p, v, bytes); }
INLINE vec v_load_blocks(const char *p, ptrdiff_t step) { return (void)step, v_load(p); }
INLINE void v_store_blocks(char *p, ptrdiff_t step, vec v) { (void)step, v_store(p, v); }
INLINE vec v_mul_add(fp_type t, vec a, vec b, vec c) { return v_add(t, v_mul(t, a, b), c); }
INLINE vec v_rough_rsqrt(vec a) { return (vec)_mm_rsqrt_ps((floats)a); }
INLINE vec v_in_order(vec v) { return v; }
INLINE vec v_load_f32_as_f64(const char *p) { return (vec)_mm_cvtps_pd((floats)LOAD_HALF(p)); }
INLINE void v_store_f64_as_f32(char *p, vec v) { v_store_low(p, (vec)_mm_cvtpd_ps((doubles)v), 8); }
