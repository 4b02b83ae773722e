/* A thread's floating-point state. Other libraries change its rounding, and whether it flushes subnormals, for their
 * own thread alone. It also remembers an overflow, which so costs the kernels nothing to notice. */
#include "engine/worker.h"

#if defined(__x86_64__)
#define DEFAULT_FLOAT_MODE 0x1f80
static uint64_t float_mode(void) { return __builtin_ia32_stmxcsr() & ~0x3fu; }
static void set_float_mode(uint64_t mode) { __builtin_ia32_ldmxcsr((unsigned)mode); }
static bool has_overflowed(void) { return __builtin_ia32_stmxcsr() & 8; }
static void forget_overflow(void) { __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() & ~8u); }
#elif defined(__aarch64__)
#define DEFAULT_FLOAT_MODE 0
static uint64_t float_mode(void) {
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}
static void set_float_mode(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode)); }
static uint64_t float_status(void) {
    uint64_t status;
    __asm__ volatile("mrs %0, fpsr" : "=r"(status));
    return status;
}
static bool has_overflowed(void) { return float_status() & 4; }
static void forget_overflow(void) { __asm__ volatile("msr fpsr, %0" : : "r"(float_status() & ~(uint64_t)4)); }
#else
#include <fenv.h>
#define DEFAULT_FLOAT_MODE FE_TONEAREST
static uint64_t float_mode(void) { return fegetround(); }
static void set_float_mode(uint64_t mode) { fesetround((int)mode); }
static bool has_overflowed(void) { return fetestexcept(FE_OVERFLOW); }
static void forget_overflow(void) { feclearexcept(FE_OVERFLOW); }
#endif

/* Whether a float has overflowed on this thread since it last asked. A lane that holds no result may have. */
bool take_overflow(void) {
    if (!RARELY(has_overflowed())) return false;
    forget_overflow();
    return true;
}

uint64_t fp_reset_float_mode(void) {
    const uint64_t mode = float_mode();
    if (RARELY(mode != DEFAULT_FLOAT_MODE)) set_float_mode(DEFAULT_FLOAT_MODE);
    return mode;
}

void fp_restore_float_mode(uint64_t mode) {
    if (RARELY(mode != DEFAULT_FLOAT_MODE)) set_float_mode(mode);
}
