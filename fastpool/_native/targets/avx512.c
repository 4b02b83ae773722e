#ifdef __x86_64__
#define ISA avx512
#include "kernels/table.h"
#endif
