/* A thread's rounding, and whether it flushes subnormals. Other libraries change them, for their own thread alone. */
#include "types.h"

#if defined(__x86_64__)
#define DEFAULT_FLOAT_MODE 0x1f80
static uint64_t float_mode(void) { return __builtin_ia32_stmxcsr() & ~0x3fu; }
static void set_float_mode(uint64_t mode) { __builtin_ia32_ldmxcsr((unsigned)mode); }
#elif defined(__aarch64__)
#define DEFAULT_FLOAT_MODE 0
static uint64_t float_mode(void) {
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}
static void set_float_mode(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode)); }
#else
#include <fenv.h>
#define DEFAULT_FLOAT_MODE FE_TONEAREST
static uint64_t float_mode(void) { return fegetround(); }
static void set_float_mode(uint64_t mode) { fesetround((int)mode); }
#endif

uint64_t fp_reset_float_mode(void) {
    const uint64_t mode = float_mode();
    if (RARELY(mode != DEFAULT_FLOAT_MODE)) set_float_mode(DEFAULT_FLOAT_MODE);
    return mode;
}

void fp_restore_float_mode(uint64_t mode) {
    if (RARELY(mode != DEFAULT_FLOAT_MODE)) set_float_mode(mode);
}
