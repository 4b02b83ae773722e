#ifdef __x86_64__
#define ISA sse4
#include "kernels/statistics_table.h"
#endif
