/* What a task does with its tile: see exec/outputs.c. */
#pragma once

#include "engine/tile.h"

region_visitor compute_outputs;
/* For the stage FP_REDUCE_PARTS. */
region_visitor reduce_tile_part;
