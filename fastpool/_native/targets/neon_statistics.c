#ifdef __aarch64__
#define ISA neon
#include "kernels/statistics_table.h"
#endif
