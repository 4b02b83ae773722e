#define ISA scalar
#define FP_COMPACT 1
#include "kernels/region_table.h"
