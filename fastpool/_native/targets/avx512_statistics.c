#ifdef __x86_64__
#define ISA avx512
#include "kernels/statistics_table.h"
#endif
