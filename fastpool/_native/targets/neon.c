#ifdef __aarch64__
#define ISA neon
#include "kernels/table.h"
#endif
