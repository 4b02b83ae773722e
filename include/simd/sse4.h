/* The vector layer for SSE4.2. scalar.h documents the operations. */
#include <nmmintrin.h>

#include "../types.h"

#define VECTOR_BYTES 16
typedef __m128i vec;
typedef __m128 floats;
typedef __m128d doubles;
#define X(name) _mm_##name
#define WHOLE(name) _mm_##name##_si128
#define SPLAT_64 _mm_set1_epi64x
#define BLOCKS_BEFORE(a, b) (a)
#define OUT_OF_ORDER(v) (v)
#define LOAD_HALF(p) load_up_to_16(p, 8)
#define COMPARE_FLOATS(name, predicate) BY_FLOAT(name)

#include "x86.h"
#include "x86_masks.h"

INLINE void v_store_low(void *p, vec v, int bytes) { store_up_to_16(p, v, bytes); }
INLINE vec v_load_blocks(const char *p, ptrdiff_t step) { return (void)step, v_load(p); }
INLINE void v_store_blocks(char *p, ptrdiff_t step, vec v) { (void)step, v_store(p, v); }
INLINE vec v_mul_add(fp_type t, vec a, vec b, vec c) { return v_add(t, v_mul(t, a, b), c); }
INLINE vec v_rough_rsqrt(vec a) { return (vec)_mm_rsqrt_ps((floats)a); }
INLINE vec v_in_order(vec v) { return v; }
INLINE vec v_load_f32_as_f64(const char *p) { return (vec)_mm_cvtps_pd((floats)LOAD_HALF(p)); }
INLINE void v_store_f64_as_f32(char *p, vec v) { v_store_low(p, (vec)_mm_cvtpd_ps((doubles)v), 8); }

#include "soft_f16.h"
