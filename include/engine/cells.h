/* The walk over a tile of groups: see windows/cells.c. */
#pragma once

#include "engine/tile.h"

/* Takes the room in which a new tile's walks count the rows of its groups. */
void start_groups(worker *w, const slice *slices);
box walk_groups(worker *w, const reduction *r, slice *slices, const destination *to, bool partial);
/* Its rows, if a walk of the whole tile has counted them; else 0. */
int64_t smallest_group(const worker *w, const slice *slices);
