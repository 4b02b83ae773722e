#ifdef __x86_64__
#include "../simd/sse4.h"
#define KERNELS fp_sse4_kernels
#define KERNELS_NAME "sse4"
#include "../kernels/table.h"
#endif
