#define ISA scalar
#define FP_COMPACT 1
#include "kernels/statistics_table.h"
