/* Writes a snapshot as an XSpace. Our lines go into the framework's own host plane,
 * where there is one, because XProf looks for steps in that plane alone. */
#pragma once

#include "agent/sources/device_xspace.h"
#include "agent/sources/framework_xspace.h"
#include "agent/sources/ring_snapshot.h"
#include "agent/sources/stack_xspace.h"

typedef struct xspace_plan {
    const tick_clock *clock;
    uint64_t start_ticks;
    uint64_t end_ticks;
    const framework_xspace *framework; /* May be NULL. */
    int64_t framework_start_unix_ns;   /* Its origin, if it has no anchor. */
    /* Steps wholly within these times are left out, since the framework marked them too. */
    uint64_t marked_from_ticks;
    uint64_t marked_until_ticks;
    const window_stacks *stacks; /* May be NULL. */
    device_work *device_work;    /* May be NULL. */
} xspace_plan;

typedef struct xspace_totals {
    int64_t events; /* Without the host's counters and Python's stacks. */
    int64_t steps;  /* Whole ones. */
} xspace_totals;

/* Reorders the snapshot's lists. May run on any thread. */
xspace_totals ring_xspace_write(ring_snapshot *source, const xspace_plan *plan, spool *reply);
