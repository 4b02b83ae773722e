#ifdef __x86_64__
#define ISA avx2
#include "kernels/rank_table.h"
#endif
