#ifdef __x86_64__
#include "../simd/avx2.h"
#define KERNELS fp_avx2_kernels
#define KERNELS_NAME "avx2"
#include "../kernels/table.h"
#endif
