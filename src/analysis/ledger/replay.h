/* The pace that a host would have with some of its time taken out.
 *
 * The host's threads are one clock, which passes through the stalls and launches in their recorded
 * order. Work starts once it is launched, its stream is free and what it waited for has ended. The
 * clock stops wherever the host waited for the device. With nothing taken out, this gives the
 * recorded times back. Each replay takes linear time. */
#pragma once

#include "analysis/ledger/host_stalls.h"
#include "model/summary.h"

/* When a stream's latest work ended. */
typedef struct stream_end {
    bool has_worked;
    int64_t recorded_ps;
    double replayed_ps;
} stream_end;

typedef struct replay {
    const device_timeline *timeline;
    const stretch_list *stalls;
    const stretch_list *periods; /* The counted ones, on the host's clock. */
    uint32_t *awaited;           /* For each stall, the work that it waited for, or NO_INDEX. */
    double *end_ps;              /* For each piece of work. */
    stream_end *streams;         /* For each track. */
} replay;

/* How much of each owner's time is kept. */
typedef struct replay_factors {
    double of[OWNER_COUNT];
} replay_factors;

/* Release `out` in either case. */
bool replay_begin(replay *out, const device_timeline *timeline, const stretch_list *stalls,
                  const stretch_list *periods);
void replay_release(replay *plan);

double replay_pace_ps(const replay *plan, const replay_factors *factors);

/* The work that a stall waited for, or NO_INDEX. */
uint32_t replay_awaited(const device_timeline *timeline, const stretch *stall);
