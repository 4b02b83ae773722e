#ifdef __x86_64__
#define ISA sse4
#include "kernels/rank_table.h"
#endif
