#ifdef __x86_64__
#define ISA avx512
#include "kernels/rank_table.h"
#endif
