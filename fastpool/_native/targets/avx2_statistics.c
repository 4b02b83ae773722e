#ifdef __x86_64__
#define ISA avx2
#include "kernels/statistics_table.h"
#endif
