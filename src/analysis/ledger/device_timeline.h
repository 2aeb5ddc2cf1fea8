/* The work of all of a host's devices as one list, with what each piece waited for.
 *
 * A host runs ahead of its device, so its own markers do not say when a step was done. This does:
 * a moment on the host is complete once all that was launched before it has run. */
#pragma once

#include "model/host.h"
#include "model/ledger.h"

/* Times within this of each other may be cause and effect. */
#define HANDOVER_PS (50 * PS_PER_US)

typedef struct work_item {
    int64_t start_ps;
    int64_t end_ps;
    int64_t cause_ps; /* Its launch, or else its own start. */
    event_ref event;
    uint32_t waited_for; /* Work on another stream, or NO_INDEX. */
    uint16_t traits;     /* kernel_trait bits. */
    uint8_t owner;       /* time_owner */
    bool has_launch;
} work_item;

/* A zeroed one is empty. */
typedef struct device_timeline {
    const host_trace *trace;
    ARRAY_OF(work_item) work; /* A column, in order of `cause_ps`. */
    uint32_t *by_start;
    uint32_t *by_end;
    int64_t *done_ps; /* The latest end of each item and those before it. */
    bool has_kernels; /* If not, the work only says when the device had some. */
    /* Our own tracer recorded the kernels, all those between these times, and no launches. */
    bool is_of_our_tracer;
    int64_t whole_from_ps;
    int64_t whole_until_ps;
} device_timeline;

/* Release `out` in either case. */
bool device_timeline_read(device_timeline *out, const host_trace *trace, bool with_kernels,
                          bool with_queue);
void device_timeline_release(device_timeline *timeline);

/* Sets the times for which our own tracer has every kernel, if it recorded this trace. */
bool kernels_whole_between(const host_trace *trace, int64_t *from_ps, int64_t *until_ps);

int64_t device_timeline_completion(const device_timeline *timeline, int64_t host_ps);

/* The work that ended last at or before `time_ps`, or NO_INDEX. */
uint32_t device_timeline_ended_by(const device_timeline *timeline, int64_t time_ps);

static inline const track *work_track(const device_timeline *timeline, const work_item *item)
{
    return &timeline->trace->tracks.items[item->event.track];
}

/* Only for an item that has one. */
static inline event_ref work_launch(const device_timeline *timeline, const work_item *item)
{
    return work_track(timeline, item)->launch[item->event.index];
}

/* When the work before it on its stream ended, or INT64_MIN. */
static inline int64_t work_stream_free_ps(const device_timeline *timeline, const work_item *item)
{
    return item->event.index == 0 ? INT64_MIN
                                  : event_end_ps(work_track(timeline, item), item->event.index - 1);
}
