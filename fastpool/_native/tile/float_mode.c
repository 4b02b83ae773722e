/* A thread's floating-point state. Other libraries change its rounding, and whether it flushes subnormals, for their
 * own thread alone. It also remembers an overflow or underflow, which so costs the kernels nothing to notice. */
#include "engine/worker.h"

#if defined(__x86_64__)
#define DEFAULT_FLOAT_MODE 0x1f80
static uint64_t float_mode(void) { return __builtin_ia32_stmxcsr() & ~0x3fu; }
static void set_float_mode(uint64_t mode) { __builtin_ia32_ldmxcsr((unsigned)mode); }
enum { OVERFLOW_FLAG = 8, UNDERFLOW_FLAG = 16 };
static bool is_raised(unsigned flag) { return __builtin_ia32_stmxcsr() & flag; }
static void lower(unsigned flag) { __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() & ~flag); }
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
enum { OVERFLOW_FLAG = 4, UNDERFLOW_FLAG = 8 };
static bool is_raised(unsigned flag) { return float_status() & flag; }
static void lower(unsigned flag) { __asm__ volatile("msr fpsr, %0" : : "r"(float_status() & ~(uint64_t)flag)); }
#else
#include <fenv.h>
#define DEFAULT_FLOAT_MODE FE_TONEAREST
static uint64_t float_mode(void) { return fegetround(); }
static void set_float_mode(uint64_t mode) { fesetround((int)mode); }
enum { OVERFLOW_FLAG = FE_OVERFLOW, UNDERFLOW_FLAG = FE_UNDERFLOW };
static bool is_raised(unsigned flag) { return fetestexcept((int)flag); }
static void lower(unsigned flag) { feclearexcept((int)flag); }
#endif

static bool take_flag(unsigned flag) {
    if (!RARELY(is_raised(flag))) return false;
    lower(flag);
    return true;
}

/* Whether a float has overflowed on this thread since it last asked. A lane that holds no result may have. */
bool take_overflow(void) { return take_flag(OVERFLOW_FLAG); }

/* Likewise, whether one has lost digits by underflow. */
bool take_underflow(void) { return take_flag(UNDERFLOW_FLAG); }

uint64_t fp_reset_float_mode(void) {
    const uint64_t mode = float_mode();
    if (RARELY(mode != DEFAULT_FLOAT_MODE)) set_float_mode(DEFAULT_FLOAT_MODE);
    return mode;
}

void fp_restore_float_mode(uint64_t mode) {
    if (RARELY(mode != DEFAULT_FLOAT_MODE)) set_float_mode(mode);
}
