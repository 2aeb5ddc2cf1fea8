/* Chooses a node's addresses: what it binds, whom it dials, and whether it must register. */
#pragma once

#include "cluster/launch.h"
#include "cluster/place.h"

/* `layout` is the launcher that knows the job's nodes, and a listed task holds `ranks_per_task`. */
void placement_choose(variables *from, const launch *layout, int ranks_per_task, cluster *out);
