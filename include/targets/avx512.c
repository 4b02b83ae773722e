#ifdef __x86_64__
#include "../simd/avx512.h"
#define KERNELS fp_avx512_kernels
#define KERNELS_NAME "avx512"
#include "../kernels/table.h"
#endif
