/* Exports each operation of the vector layer that ISA names, as a function that maps it over arrays. */
#include "simd/vector.h"

#define V VECTOR_BYTES
/* `bytes` is the size of the widest operand, and a multiple of every vector's. `n` is the operation's own number. */
#define EXPORT(name, statement)                                                                                        \
    void run_##name(fp_type t, int n, char *out, const char *x, const char *y, const char *z, int bytes) {             \
        for (int i = 0; i < bytes; i += V) {                                                                           \
            const vec a = v_load(x + i), b = v_load(y + i), c = v_load(z + i);                                         \
            (void)t, (void)n, (void)a, (void)b, (void)c;                                                               \
            statement;                                                                                                 \
        }                                                                                                              \
    }
#define VALUE(name, ...) EXPORT(name, v_store(out + i, name(__VA_ARGS__)))
#define MASK(name, ...) EXPORT(name, v_store(out + i, v_mask_bits(t, name(__VA_ARGS__))))
#define EVERY_OTHER(name)                                                                                              \
    EXPORT(name, if (i % (2 * V)) v_store(out + (i - V) / 2, v_in_order(name(t, v_load(x + i - V), a))))

// clang-format off
EXPORT(v_splat, v_store(out + i, v_splat(t, read_bits(8, x))))
EXPORT(v_store_low, v_store_low(out + i, a, V / n))
VALUE(v_and, a, b)
VALUE(v_or, a, b)
VALUE(v_xor, a, b)
VALUE(v_and_not, a, b)
VALUE(v_shift_left, t, a, n)
VALUE(v_shift_right, t, a, n)
MASK(v_equal, t, a, b)
MASK(v_greater, t, a, b)
MASK(v_either_nan, t, a, b)
MASK(m_and, v_greater(t, a, b), v_greater(t, a, c))
MASK(m_or, v_greater(t, a, b), v_greater(t, a, c))
MASK(m_and_not, v_greater(t, a, b), v_greater(t, a, c))
MASK(m_none, )
EXPORT(m_any, out[i / 64] |= m_any(v_equal(t, a, b)))
EXPORT(m_count, out[i / 64] += m_count(t, v_greater(t, a, b)))
EXPORT(m_bits, for (int j = 0; j < V / size_of(t); j++) out[i / size_of(t) + j] = m_bits(t, v_greater(t, a, b)) >> j & 1)
VALUE(v_select, t, v_greater(t, a, b), a, c)
VALUE(v_add, t, a, b)
VALUE(v_sub, t, a, b)
VALUE(v_mul, t, a, b)
VALUE(v_mulhi_u16, a, b)
VALUE(v_div, t, a, b)
VALUE(v_mul_add, t, a, b, c)
VALUE(v_sqrt, t, a)
VALUE(v_rough_rsqrt, a)
VALUE(v_max, t, a, b)
VALUE(v_max_else_second, t, a, b)
VALUE(v_min, t, a, b)
VALUE(v_keep_nan, t, v_max(t, v_max(t, a, b), c), a, b)
EVERY_OTHER(v_evens)
EVERY_OTHER(v_odds)
EXPORT(v_zip, if (i % (2 * V)) v_store(out + i, v_zip(t, v_load(x + (i - V) / 2), v_load(y + (i - V) / 2), 1));
       else v_store(out + i, v_zip(t, v_load(x + i / 2), v_load(y + i / 2), 0)))
EXPORT(v_shift_in, v_store(out + i, v_shift_in(n, i ? v_load(x + i - V) : v_splat(t, 0), a)))
EXPORT(v_shift_out, v_store(out + i, v_shift_out(n, a, i + V < bytes ? v_load(x + i + V) : v_splat(t, 0))))
VALUE(v_look_up, a, b)
/* Blocks lie 32 bytes apart: the even ones of two vectors, and then the odd ones. */
#define BLOCKS_AT(p) p + i / (2 * V) * 2 * V + i / V % 2 * 16, 32
VALUE(v_load_blocks, BLOCKS_AT(x))
EXPORT(v_store_blocks, v_store_blocks(BLOCKS_AT(out), a))
VALUE(v_zip_blocks, t, a, b, n)
EXPORT(shuffle_16_bytes, for (int j = i; j < i + V; j += 16) shuffle_16_bytes(out + j, x + j, (const uint8_t *)y + j))
VALUE(v_load_widened, t, n, x + i * size_of(t) / n)
VALUE(v_load_f32_as_f64, x + i / 2)
EXPORT(v_store_f64_as_f32, v_store_f64_as_f32(out + i / 2, a))
VALUE(v_load_f16_as_f32, x + i / 2)
EXPORT(v_store_f32_as_f16, v_store_f32_as_f16(out + i / 2, a))
// clang-format on
