#ifdef __x86_64__
#define ISA avx512
#include "kernels/region_table.h"
#endif
