#ifdef __aarch64__
#define ISA neon
#include "kernels/region_table.h"
#endif
