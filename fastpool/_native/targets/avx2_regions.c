#ifdef __x86_64__
#define ISA avx2
#include "kernels/region_table.h"
#endif
