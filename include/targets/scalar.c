#include "../simd/scalar.h"
#define KERNELS fp_scalar_kernels
#define KERNELS_NAME "scalar"
#include "../kernels/table.h"
