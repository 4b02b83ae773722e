#include "../simd/scalar.h"
#define KERNELS fp_scalar_kernels
#define KERNELS_NAME "scalar"
#define FP_COMPACT 1
#include "../kernels/table.h"
