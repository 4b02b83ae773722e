#ifdef __x86_64__
#define ISA sse4
#include "kernels/region_table.h"
#endif
