#ifdef __aarch64__
#define ISA neon
#include "kernels/rank_table.h"
#endif
