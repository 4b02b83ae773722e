#define ISA scalar
#define FP_COMPACT 1
#include "kernels/rank_table.h"
