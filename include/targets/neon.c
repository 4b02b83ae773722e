#ifdef __aarch64__
#include "../simd/neon.h"
#define KERNELS fp_neon_kernels
#define KERNELS_NAME "neon"
#include "../kernels/table.h"
#endif
